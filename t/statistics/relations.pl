# The relations of a checkpoint: partitions under their root, and parts that sum to the whole.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant PARTITIONS => 1000;

my $node = BulkIO::Cluster->launch('main', settings => { fsync => 'on', max_locks_per_transaction => 512, log_statement => 'none' });

$node->sql('CREATE DATABASE other');
$node->create_paged_table('far', 40, database => 'other');
$node->create_paged_table('plain', 100);
$node->sql(
	q{CREATE TABLE events (id int, n int) PARTITION BY RANGE (id);
	CREATE TABLE recent PARTITION OF events FOR VALUES FROM (500) TO (MAXVALUE) PARTITION BY RANGE (id);
	SELECT format('CREATE TABLE p%s PARTITION OF %s FOR VALUES FROM (%1$s) TO (%1$s + 1)', g, CASE WHEN g < 500 THEN 'events' ELSE 'recent' END)
	FROM generate_series(0, } . (PARTITIONS - 1) . q{) g \gexec
	CHECKPOINT});

$node->sql('INSERT INTO events SELECT generate_series(0, ' . (PARTITIONS - 1) . '), 0');
$node->dirty('plain');
$node->sql('UPDATE far SET n = 1', 'other');
$node->sql(join '', map { "CREATE TABLE minor$_ AS SELECT 1;" } 1 .. 30);
my $id = $node->checkpoint->{id};

my $view = "bulk_io_checkpoint_relations WHERE checkpoint_id = $id";
my $sums = 'sum(buffers_written), sum(writes), sum(files_synced)';
my $whole = $node->sql("SELECT $sums FROM bulk_io_checkpoints WHERE id = $id");

is($node->sql("SELECT relation, partitions, buffers_written, relfilenode FROM $view LIMIT 1"),
	join('|', 'events', PARTITIONS, PARTITIONS, ''), 'partitions of any depth are one row, under their root');
is($node->sql("SELECT partitions, buffers_written FROM $view AND relation = 'plain'::regclass"), '|100', 'a plain table stands alone');
is($node->sql("SELECT count(*), count(*) FILTER (WHERE is_remainder) FROM $view"), '21|1', 'twenty rows are followed by the remainder');
is($node->sql("SELECT $sums FROM $view"), $whole, 'the parts sum to the whole');

my $file = $node->sql("SELECT tablespace_oid || ', ' || relfilenode FROM $view AND database = 'other' AND buffers_written = 40");
is($node->sql("SELECT pg_filenode_relation($file)", 'other'), 'far', "another database's relation can be looked up there");

$node->restart;
is($node->sql("SELECT $sums FROM $view"), $whole, 'after a restart, the parts still sum to the whole');
cmp_ok($node->sql("SELECT buffers_written FROM $view AND is_remainder"), '>', PARTITIONS - 20, 'with the light ones in the remainder');

# Later checkpoints push the details out.
$id = $node->checkpoint_after('UPDATE events SET n = 1; CHECKPOINT')->{id};
$view = "bulk_io_checkpoint_relations WHERE checkpoint_id = $id";
$node->configure(fsync => 'off');
$node->reload;
$node->sql('UPDATE events SET n = 1; CHECKPOINT;' x 35);
is($node->sql("SELECT sum(buffers_written), max(partitions) <= 20 FROM $view"),
	$node->sql("SELECT buffers_written, true FROM bulk_io_checkpoints WHERE id = $id"), 'so they do for an old checkpoint');

done_testing();
