# Who asked for a checkpoint or a flush, on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;

do('./t/statistics/requester.pl') // die "t/statistics/requester.pl: $@$!";
