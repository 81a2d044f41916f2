# Versions and updates of the SQL objects, on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;

do('./t/statistics/upgrade.pl') // die "t/statistics/upgrade.pl: $@$!";
