# The estimate of a recovery for drops and copies, on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Deadlines::Costly;
use Test::More;

BulkIO::Deadlines::Costly::run(stock => 1);
done_testing();
