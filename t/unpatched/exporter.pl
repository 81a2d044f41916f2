# The example exporter on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;

do('./t/statistics/exporter.pl') // die "t/statistics/exporter.pl: $@$!";
