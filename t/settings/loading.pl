# Loading and configuring: what each mistake is told, and which engine runs.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('unloaded', settings => { shared_preload_libraries => '' });
like($node->messages('DROP EXTENSION bulk_io_elevator; CREATE EXTENSION bulk_io_elevator'),
	qr/WARNING: .*shared_preload_libraries/, 'without the preload, CREATE EXTENSION warns');
like($node->status('core_hook'), qr/^f\|Add bulk_io_elevator to/, 'the status names the cure');
like($node->messages("SELECT * FROM $_->{proname}($_->{arguments})"), qr/ERROR: .*must be loaded via.*\nHINT/, "so does $_->{proname}()")
  for $node->rows("SELECT proname, CASE proname WHEN 'bulk_io_compare' THEN '''empty'', ''empty''' ELSE '' END AS arguments
	FROM pg_proc WHERE proname ~ '^bulk_io_(?!status)'");

$node->configure(shared_preload_libraries => 'bulk_io_elevator', 'bulk_io.elevator' => 'paternoster',
	'bulk_io.partitions' => 65);
$node->restart;
ok($node->log_contains(qr/"bulk_io.elevator": "paternoster"\n.*\n.*Available values: fifo, sorted/),
	'an unknown elevator in the file is reported at start-up');
ok($node->log_contains(qr/65 is outside the valid range/), 'like a value out of range');
is($node->sql('SHOW bulk_io.elevator') . ' ' . $node->checkpoint->{elevator},
	'tablespace_rr tablespace_rr', 'the default is shown, and used');
$node->reconfigure('bulk_io.elevator' => 'fifo');
$node->reconfigure('bulk_io.elevator' => 'escalator');
ok($node->log_contains(qr/"bulk_io.elevator": "escalator"/), 'a reload reports one too');
is($node->checkpoint->{elevator}, 'fifo', 'and keeps the last good one');

my $row = $node->checkpoint(engine => 'libaio');
like("@$row{qw(engine fallback)}", qr/^vectored .*debug_io_direct/, 'libaio on buffered files falls back');
like($node->status('libaio'), qr/^t\|It overlaps fsyncs/, 'and the status says what it still does');
$node->configure(debug_io_direct => 'data', fsync => 'on');
$node->restart;
$node->create_paged_table('t', 10);
is("@{ $node->checkpoint }{qw(engine sync_engine)}", 'libaio libaio', 'on direct files auto picks it');
like($node->status('libaio'), qr/^t\|.*write asynchronously/, 'as the status says');

for my $is_stock (0, 1)
{
	my $healthy = BulkIO::Cluster->launch("healthy$is_stock", stock => $is_stock, settings => { fsync => 'on' });

	$healthy->worker_pid;
	is($healthy->sql("SELECT feature FROM bulk_io_status() WHERE state = 'problem' OR (state = 'working') <> active"),
		'', 'a default server has no problem');
	unlike($healthy->sql('SELECT detail FROM bulk_io_status()'), qr/stagger|debug_io|Build|install/, 'and is urged to nothing');

	# With one slot, there is none for a second worker.
	my $workers = "FROM pg_stat_activity WHERE backend_type ~ '^bulk_io'";
	my $needy = "FROM bulk_io_status() WHERE feature IN ('worker', 'cleaner', 'max_shutdown_time', 'max_recovery_time')";
	$healthy->restart_with(
		max_worker_processes => 1, max_logical_replication_workers => 0,
		'bulk_io.cleaner' => 'on', 'bulk_io.max_shutdown_time' => '1min', 'bulk_io.max_recovery_time' => '1min');
	$healthy->wait_until("bool_and(active) $needy");
	$healthy->wait_until('count(estimated_time) = 2 FROM bulk_io_deadlines');
	is($healthy->sql("SELECT backend_type $workers"), 'bulk_io worker', 'one worker serves all that is turned on');
	$healthy->wait_at($_) for qw(BulkIOCleanerMain BulkIODeadlineKeeperMain), $is_stock ? 'BulkIOCheckpointWriterMain' : ();

	# In one statement, as the postmaster starts another five seconds later.
	my $pid = $healthy->worker_pid;
	is( $healthy->sql(
			"SELECT string_agg(DISTINCT state, ' '), (SELECT count(estimated_time) FROM bulk_io_deadlines) $needy
			AND (SELECT pg_terminate_backend($pid, 60000))"),
		'problem|0', 'without it, the status names all that is missing');
	isnt($healthy->worker_pid, $pid, 'and another takes its place');

	$healthy->restart_with(max_worker_processes => 0);
	is($healthy->sql("SELECT DISTINCT state $needy"), 'problem', 'the status does the same with no slot');
	like($healthy->status('worker'), qr/^f\|.*max_worker_processes.*as safe as ever/, 'with the cure and the cost');
	$healthy->create_paged_table('t', 10);
	$healthy->sql('CHECKPOINT');
	ok($healthy->newest_lsn_on_disk($healthy->sql("SELECT pg_relation_filepath('t')")), 'a checkpoint needs no worker');
	$healthy->stop;
}

done_testing();
