# An unpatched server under system call filters.
use strict;
use warnings FATAL => 'all';

use BulkIO::Confinement;
use Test::More;

BulkIO::Confinement::run(stock => 1);
done_testing();
