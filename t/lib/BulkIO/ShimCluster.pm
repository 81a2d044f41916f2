# The old name for BulkIO::Cluster's option "shim => 1", which new tests should use.
package BulkIO::ShimCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

sub _create
{
	my ($class, @arguments) = @_;
	return $class->SUPER::_create(@arguments, shim => 1);
}

1;
