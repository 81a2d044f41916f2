# With more dirty relations than are followed, memory stays bounded and the
# heaviest are still exact.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $relations = $ENV{BULK_IO_LONG} ? 50_000 : 6_000;
my $node = BulkIO::Cluster->launch('main',
	settings => { shared_buffers => '1GB', log_statement => 'none' });

# The heavy table is numbered last, and so reached last.
$node->sql(
	qq{DO \$\$BEGIN FOR i IN 1..$relations LOOP
		EXECUTE format('CREATE SEQUENCE s%s', i);
		IF i % 500 = 0 THEN COMMIT; END IF;
	END LOOP; END\$\$});
$node->create_paged_table('heavy', 300);
$node->checkpoint;
$node->sql("SELECT count(nextval(oid)) FROM pg_class WHERE relkind = 'S' AND oid::int % 10 = $_") for 0 .. 9;
$node->dirty('heavy');

# Throttled, it answers a request for its memory contexts in mid-checkpoint.
my $session = $node->begin('SET bulk_io.max_iops = ' . $relations / 2 . '; CHECKPOINT');
$node->wait_until("buffers_done > 2500 FROM bulk_io_progress");
$node->sql('SELECT pg_log_backend_memory_contexts(' . $node->checkpointer_pid . ')');
$node->finish($session);
my ($bytes) = $node->log_content =~ /bulk_io checkpoint: (\d+) total/;
cmp_ok($bytes, '<', 2 * 1024 * 1024, 'the statistics take under 2 MB');

my $row = $node->last_checkpoint;
cmp_ok($row->{buffers_written}, '>=', $relations + 300, 'every relation is written');
my @kept = $node->rows("SELECT * FROM bulk_io_checkpoint_relations WHERE checkpoint_id = $row->{id} AND NOT is_remainder");
is(scalar @kept, 20, 'twenty are kept');
is_deeply([ map { $_->{buffers_written} } grep { $_->{relation} eq 'heavy' } @kept ],
	[300], 'the heavy one among them, with its exact count');

done_testing();
