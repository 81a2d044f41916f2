# Power losses under load, on XFS.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'xfs';
use BulkIO::PowerLoss;
use Test::More;

BulkIO::PowerLoss::run(2000);
done_testing();
