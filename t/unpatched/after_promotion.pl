# The checkpoints after a promotion on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Promotion;
use Test::More;

BulkIO::Deadlines::Promotion::run(stock => 1);
done_testing();
