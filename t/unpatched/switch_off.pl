# bulk_io.enabled on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::SwitchOff;
use Test::More;

BulkIO::SwitchOff::run(stock => 1);
done_testing();
