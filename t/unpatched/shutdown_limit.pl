# bulk_io.max_shutdown_time on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Shutdown;
use Test::More;

BulkIO::Deadlines::Shutdown::run(stock => 1);
done_testing();
