# PostgreSQL's regression suite.
use strict;
use warnings FATAL => 'all';

use BulkIO::CoreSuites qw(run_schedule);
use Test::More;

run_schedule('regress', 'pg_regress', 'parallel_schedule');
done_testing();
