# A power loss can come after any step, so the model that judges it must be
# right after each one, from a cluster's very first.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Workload;
use Test::More;

my $node = BulkIO::Cluster->launch('main');
my $workload = BulkIO::Workload->new($node, steps => 1);

for my $step (1 .. 12)
{
	$workload->start;
	is_deeply([ $workload->finish, $workload->differences ], [], "the model is right after step $step");
}
is($workload->commits, 12 * 5, 'each of the five clients took every step');

done_testing();
