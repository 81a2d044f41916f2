# An unpatched server's early writeback.
use strict;
use warnings FATAL => 'all';

use BulkIO::EarlyWriteback;
use Test::More;

BulkIO::EarlyWriteback::run(stock => 1);
done_testing();
