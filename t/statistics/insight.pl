# The views that say what a checkpoint did, is doing, and would do.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('main', settings => { fsync => 'on' });
my $last = '(SELECT max(id) FROM bulk_io_checkpoints)';

is($node->sql('SELECT estimated_shutdown_time IS NULL FROM bulk_io_backlog'),
	't', 'there is no estimate before a measurement');

$node->create_tablespace('"Far away"');
$node->sql('CREATE DATABASE other');
$node->create_paged_table('"<b>big"', 5000);
$node->create_paged_table('small', 700, tablespace => '"Far away"');
$node->create_paged_table('foreign_one', 400, database => 'other');
$node->create_paged_table('unlogged_one', 100, unlogged => 1);
$node->sql('SELECT bulk_io_flush(); CHECKPOINT');

sub dirty_all
{
	$node->dirty($_) for '"<b>big"', 'small', 'unlogged_one';
	$node->sql('UPDATE foreign_one SET n = n + 1', 'other');
	return;
}

dirty_all();
$node->sql('CREATE EXTENSION pg_buffercache');
my $backlog_query = q{SELECT *, (SELECT buffers_dirty FROM pg_buffercache_summary()) FROM bulk_io_backlog};
$node->row($backlog_query);
my $backlog = $node->row($backlog_query);
is($backlog->{dirty_bytes}, $backlog->{buffers_dirty} * 8192, 'the backlog is what is dirty');
is($backlog->{unlogged_bytes}, 100 * 8192, 'of which a part waits for the shutdown');
$node->checkpoint;
dirty_all();
is( $node->sql(
		q{SELECT estimated_shutdown_time AS unlimited FROM bulk_io_backlog \gset
		SET bulk_io.max_write_rate = '1kB';
		SELECT estimated_checkpoint_time >= (dirty_bytes - unlogged_bytes) / 1.024 - 1,
			estimated_shutdown_time BETWEEN 0.001 AND 10 * :unlimited
		FROM bulk_io_backlog}),
	't|t', 'a ceiling lengthens the estimate for a checkpoint, but not for a shutdown');

is($node->sql('SELECT count(*) FROM bulk_io_plan(); SELECT dirty_buffers > 6100 FROM bulk_io_backlog'),
	"4\nt", 'a plan writes nothing');

for my $case ([ 'bulk-io-checkpoint-planned', 'writing', 0 ], [ 'bulk-io-before-sync', 'syncing', 1 ])
{
	my ($point, $phase, $fraction) = @$case;

	dirty_all();
	$node->attach($point, 'wait');
	my $session = $node->begin("SET bulk_io.elevator = 'sorted'; CHECKPOINT");
	$node->wait_at($point);
	my $progress = $node->row('TABLE bulk_io_progress');
	$node->release($point);
	$node->finish($session);

	my $total = $node->last_checkpoint->{buffers_planned};
	is("@$progress{qw(kind requested_by elevator phase buffers_total buffers_done)}",
		"checkpoint $session->{pid} sorted $phase $total " . $total * $fraction, "progress while $phase");
}
is($node->sql('TABLE bulk_io_progress'), '', 'and none afterwards');

$node->reconfigure(checkpoint_completion_target => 0);
dirty_all();
$node->attach('bulk-io-run-written', 'wait');
$node->reconfigure(max_wal_size => '32MB');
$node->sql("SELECT pg_logical_emit_message(false, '', repeat('x', 40000000))");
$node->wait_at('bulk-io-run-written');
$node->wait_until("cause = 'wal' AND lateness > 500 FROM bulk_io_progress");
pass('lateness grows while the checkpointer is stuck');
$node->reconfigure(max_wal_size => '10GB');
$node->release('bulk-io-run-written');

$node->checkpoint for 1 .. 2;
my $wal = q{SELECT wal_fpi, redo_lsn - '0/0' AS redo FROM pg_stat_wal, pg_control_checkpoint()};
$node->row($wal);
$node->checkpoint;
my $before = $node->row($wal);
dirty_all();
$node->wait_until("wal_fpi >= $before->{wal_fpi} + 6100 FROM pg_stat_wal");
my $row = $node->checkpoint(engine => 'single');
is($row->{wal_bytes}, $node->row($wal)->{redo} - $before->{redo}, 'WAL bytes since the checkpoint before');
ok($row->{wal_fpi} >= 6100 && $row->{wal_fpi} < 6200, 'and its full-page images')
  or diag $row->{wal_fpi};

for my $what (qw(write sync))
{
	my @times = @$row{ map { "${what}_latency_$_" } qw(p50 p95 p99 max) };
	ok($times[3] > 0 && $times[3] <= $row->{"${what}_time"}, "$what latency is within the phase");
	is_deeply([ sort { $a <=> $b } @times ], \@times, 'and its percentiles rise');
}
ok(-f $node->data_dir . "/$row->{slowest_file}", 'the slowest file is named');

is( $node->sql(
		"SELECT tablespace, database, relation, buffers_written, files_synced, sync_time > 0
		FROM bulk_io_checkpoint_relations WHERE checkpoint_id = $last LIMIT 3"),
	qq{pg_default|postgres|"<b>big"|5000|1|t\nFar away|postgres|small|700|1|t\npg_default|other||400|1|t},
	'the heaviest relations, named where this database can');
is( $node->sql(
		"SELECT sum(buffers_written), sum(buffers_written) FILTER (WHERE tablespace = 'Far away')
		FROM bulk_io_checkpoint_tablespaces WHERE checkpoint_id = $last"),
	"$row->{buffers_written}|700", 'the tablespaces add up');
is( $node->sql(
		'SELECT count(*), min(write_number), bool_and(write_number % 2 = 1) FROM bulk_io_last_writes'),
	int(($row->{writes} + 1) / 2) . '|1|t', 'the sample of writes is thinned evenly');

$node->sql('ALTER TABLE small RENAME TO renamed; DROP TABLE "<b>big"');
is($node->sql("SELECT relation IS NULL, relation FROM bulk_io_checkpoint_relations WHERE checkpoint_id = $last LIMIT 2"),
	"t|\nf|renamed", 'names are looked up at query time');

# A transaction reports its WAL when it ends, so its images are in no interval's count.
$node->create_paged_table('long_running', 1000);
$node->checkpoint;
my $writer = $node->background_psql('postgres');
$writer->query_safe('BEGIN; UPDATE long_running SET n = 1, pad = repeat(md5(id::text), 20)');
is($node->checkpoint->{wal_fpi}, undef, "images that a transaction has yet to report are unknown, not 0");
$writer->query_safe('COMMIT; SELECT pg_stat_force_next_flush()');
$writer->quit;
is($node->checkpoint->{wal_fpi}, undef, 'nor do they count towards a later checkpoint');
$node->advance_wal(2);
ok(defined $node->checkpoint->{wal_fpi}, 'what a switch of segments leaves empty is no obstacle');

$node->sql("SELECT pg_stat_reset_shared('wal')");
is($node->checkpoint->{wal_fpi}, undef, 'images across a reset of pg_stat_wal are unknown');
$node->sql("SELECT pg_stat_reset_shared('io')");
is($node->checkpoint->{backend_writes}, undef, "and so are the backends' writes across one of pg_stat_io");
ok(defined $node->checkpoint->{backend_writes}, 'but only that once');

# Readers that come and go, and are cancelled, beside a stream of checkpoints.
my $reader = $node->begin(
	q{DO $$BEGIN LOOP
		ASSERT NOT EXISTS (SELECT FROM bulk_io_checkpoints WHERE finished_at < started_at);
		PERFORM FROM bulk_io_progress; PERFORM FROM bulk_io_last_writes; PERFORM FROM bulk_io_plan();
	END LOOP; END$$});

# A process frozen with one of core's locks stalls any server.  So the one to
# freeze is well into a single statement, which reads only our shared memory.
my $frozen = $node->begin(
	q{SELECT count(*) FROM (SELECT bulk_io_checkpoints(), bulk_io_progress()
		FROM (SELECT generate_series(1, 1000000000)) turns) reads});
$node->wait_for('it has had half a second of CPU time',
	sub { (split ' ', PostgreSQL::Test::Utils::slurp_file("/proc/$frozen->{pid}/stat"))[13] >= 50 });
for (1 .. 10)
{
	kill 'STOP', $frozen->{pid};
	$node->sql('CHECKPOINT');
	kill 'CONT', $frozen->{pid};
	$node->dirty('renamed');
}
$node->sql("SELECT pg_cancel_backend($_->{pid})") for $reader, $frozen;
like($node->finish($reader), qr/canceling statement/, 'a reader does not stall the checkpointer');
like($node->finish($frozen), qr/canceling statement/, 'even if it is frozen');

done_testing();
