# Power losses under load, with staggered checkpoints.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'ext4';
use BulkIO::PowerLoss;
use Test::More;

BulkIO::PowerLoss::run(3000, staggered => 1);
done_testing();
