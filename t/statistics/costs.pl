# The costs that a release has learnt are still used.  The sample has 100 times
# the built-in costs; t/long/promises.pl checks that release 1.1 reads it too.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Config;
use File::Copy qw(copy);
use Test::More;

plan skip_all => 'the sample is little-endian' if $Config{byteorder} !~ /^1234/;

my $node = BulkIO::Cluster->launch('main');
$node->create_paged_table('t', 3000);

sub estimate
{
	$node->restart;
	$node->dirty('t', 'id % 2 = 0');
	return $node->sql('SELECT estimated_recovery_time FROM bulk_io_backlog');
}

my $built_in = estimate();
copy('t/data/costs-format-1.costs', $node->data_dir . '/pg_stat/bulk_io_elevator.costs') or die "could not copy: $!";
cmp_ok(estimate(), '>', 30 * $built_in, 'costs of format 1 enter the estimate');
unlike($node->log_content, qr/ignoring/, 'with no complaint');
cmp_ok(estimate(), '>', 30 * $built_in, 'and outlast another restart');

done_testing();
