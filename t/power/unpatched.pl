# Power losses under load, on each unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'ext4';
use BulkIO::PowerLoss;
use Test::More;

BulkIO::PowerLoss::run(4000, unpatched => [ map { $ENV{"BULK_IO_STOCK_$_"} // () } 15 .. 18 ]);
done_testing();
