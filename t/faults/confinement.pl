# A patched server under system call filters.
use strict;
use warnings FATAL => 'all';

use BulkIO::Confinement;
use Test::More;

BulkIO::Confinement::run();
done_testing();
