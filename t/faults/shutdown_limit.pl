# bulk_io.max_shutdown_time on a patched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Shutdown;
use Test::More;

BulkIO::Deadlines::Shutdown::run();
done_testing();
