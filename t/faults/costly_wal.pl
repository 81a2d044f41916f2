# The estimate of a recovery for drops and copies, on a patched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Costly;
use Test::More;

BulkIO::Deadlines::Costly::run();
done_testing();
