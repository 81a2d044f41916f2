# bulk_io.max_recovery_time on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Recovery;
use Test::More;

BulkIO::Deadlines::Recovery::run(stock => 1);
done_testing();
