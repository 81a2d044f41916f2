# The checkpoints after a promotion on a patched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Promotion;
use Test::More;

BulkIO::Deadlines::Promotion::run();
done_testing();
