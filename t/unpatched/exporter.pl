# The example exporter on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;

do('./t/exporter.pl') // die "t/exporter.pl: $@$!";
