# PostgreSQL's isolation suite.
use strict;
use warnings FATAL => 'all';

use BulkIO::CoreSuites qw(run_schedule);
use Test::More;

run_schedule('isolation', 'pg_isolation_regress', 'isolation_schedule');
done_testing();
