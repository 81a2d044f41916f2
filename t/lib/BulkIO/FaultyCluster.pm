# The functions of BulkIO::Faults as methods.  New tests should use that module.
package BulkIO::FaultyCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

use BulkIO::Faults qw(COMMANDS PAGES RING_COMMAND RUN_PAGES
  launch_faulty change change_and_evict prepare_ring press_cleaner buffers stored_ok recovers_ok);

sub launch
{
	my ($class, @arguments) = @_;
	return bless launch_faulty(@arguments), $class;
}

1;
