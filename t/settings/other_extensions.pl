# Beside other preloaded libraries, in any order, each still does its work.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant PAGES => 200;

my $pgvector = $ENV{BULK_IO_PGVECTOR};
my $no_pgvector = 'pgvector was NOT TESTED: ' . ($ENV{BULK_IO_NO_PGVECTOR} // 'BULK_IO_PGVECTOR is not set');
my @libraries = (qw(bulk_io_elevator pg_stat_statements auto_explain pg_prewarm), $pgvector ? 'vector' : ());
diag $no_pgvector unless $pgvector;

# These put every library in every place, and every pair in both orders.
sub rotations
{
	my @items = @_;
	return map { [ @items[ $_ .. $#items, 0 .. $_ - 1 ] ] } 0 .. $#items;
}

sub permutations
{
	my @items = @_;
	return [] unless @items;
	return map {
		my ($first, @rest) = @$_;
		map { [ $first, @$_ ] } permutations(@rest)
	} rotations(@items);
}

my $node = BulkIO::Cluster->launch(
	'main',
	settings => {
		shared_preload_libraries => join(',', @libraries),
		shared_buffers => '32MB',
		'bulk_io.readahead' => 'adaptive',
		'bulk_io.cleaner' => 'on',
		$pgvector
		? (dynamic_library_path => "\$libdir:$pgvector", extension_control_path => "\$system:$pgvector")
		: ()
	});
$node->sql("CREATE EXTENSION $_") for qw(pg_stat_statements pg_prewarm pg_buffercache), $pgvector ? 'vector' : ();
$node->create_paged_table('t', PAGES);

# Nothing has read t since the restart.
sub test_pg_prewarm
{
	$node->wait_until("count(*) = @{[PAGES]} FROM pg_buffercache
		WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0");
	cmp_ok($node->sql("SELECT sum(bytes_read) / 8192 FROM bulk_io_readahead WHERE decision = 'kernel'"),
		'>=', PAGES, "autoprewarm refills the pool, with the kernel's readahead");
	return;
}

# CHECKPOINT passes through our utility hook and that of pg_stat_statements.
sub test_checkpoint
{
	$node->sql('SELECT pg_stat_statements_reset()');
	$node->dirty('t');
	my $row = $node->checkpoint(elevator => 'sorted');
	is("@$row{qw(cause elevator buffers_left_to_core)}", 'manual sorted 0', "CHECKPOINT follows its session's settings");
	is($node->sql("SELECT calls FROM pg_stat_statements WHERE query = 'CHECKPOINT'"), 1, 'pg_stat_statements counts it');
	return;
}

sub test_flush
{
	$node->dirty('t');
	my $plan = $node->messages(
		"SET auto_explain.log_min_duration = 0; SET auto_explain.log_level = notice;
		SET auto_explain.log_analyze = on; SET auto_explain.log_buffers = on;
		SELECT * FROM bulk_io_flush('t')");
	my $written = $node->last_flush->{buffers_written};

	cmp_ok($written, '>=', PAGES, 'a flush writes the table');
	like($plan, qr/Function Scan on bulk_io_flush.*\n *Buffers: shared .*written=$written\b/, 'auto_explain shows its writes');
	is($node->sql("SELECT shared_blks_written FROM pg_stat_statements WHERE query LIKE '%FROM bulk_io_flush(%'"),
		$written, 'and so does pg_stat_statements');
	return;
}

# The index is read back from what the elevator wrote.
sub test_pgvector
{
	$node->sql(
		'DROP TABLE IF EXISTS points;
		CREATE TABLE points AS SELECT g AS id, ARRAY[g, g % 7, 0]::vector(3) AS place FROM generate_series(1, 300) g;
		CREATE INDEX near ON points USING hnsw (place vector_l2_ops)');
	my $id = $node->checkpoint->{id};
	is( $node->sql(
			"SELECT buffers_written = pg_relation_size('near') / 8192 FROM bulk_io_checkpoint_relations
			WHERE checkpoint_id = $id AND relation = 'near'::regclass"),
		't', "a checkpoint writes pgvector's index");

	my $search = "SELECT id FROM points ORDER BY place <-> '[150.1,3,0]' LIMIT 3";
	like(
		$node->sql(
			"SELECT FROM pg_buffercache_evict_relation('near');
			SET enable_seqscan = off; EXPLAIN $search; $search"),
		qr/Index Scan using near .*\n150\n151\n149\z/s,
		'which then finds the nearest points');
	return;
}

for my $order ($ENV{BULK_IO_LONG} ? permutations(@libraries) : rotations(@libraries))
{
	subtest "@$order" => sub {
		$node->restart_with(shared_preload_libraries => join(',', @$order));
		test_pg_prewarm();
		test_checkpoint();
		test_flush();
	  SKIP:
		{
			skip $no_pgvector, 2 unless $pgvector;
			test_pgvector();
		}
	};
}

$node->stop;
unlike($node->log_content, qr/WARNING:|ERROR:|TRAP:/, 'no library has complained');

done_testing();
