# Power losses under load, on ext4.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'ext4';
use BulkIO::PowerLoss;
use Test::More;

BulkIO::PowerLoss::run(1000);
done_testing();
