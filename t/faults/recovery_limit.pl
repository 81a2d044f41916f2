# bulk_io.max_recovery_time on a patched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Recovery;
use Test::More;

BulkIO::Deadlines::Recovery::run();
done_testing();
