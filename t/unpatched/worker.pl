# Spread checkpoints on an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main', stock => 1,
	settings => { fsync => 'on', wal_level => 'replica', 'bulk_io.min_write_rate' => '8MB' });

sub written_ok
{
	my ($row, $pages, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($row->{buffers_planned} >= $pages && $row->{buffers_written} >= 0.9 * $row->{buffers_planned}, $name)
	  || diag explain $row;
}

my $worker = $node->worker_pid;
$node->create_timer;
$node->create_tablespace('other');
$node->create_paged_table('t', 1000);
$node->create_paged_table('u', 500, tablespace => 'other');
$node->sql('CHECKPOINT');

# Left to itself, core would nap for 150 s over these.
for my $elevator (BulkIO::Cluster::ELEVATORS)
{
	$node->reconfigure('bulk_io.elevator' => $elevator);
	$node->dirty($_) for qw(t u);
	my $row = $node->timed_checkpoint;
	is("@$row{qw(kind cause elevator)}", "checkpoint time $elevator", "$elevator: the row");
	written_ok($row, 1500, "$elevator: the worker writes");
	is($row->{buffers_written} + $row->{buffers_left_to_core}, $row->{buffers_planned}, "$elevator: and core the rest");
}
$node->reconfigure('bulk_io.elevator' => 'tablespace_rr');

# With such a descriptor, it could write to the wrong file.
$node->sql('CREATE DATABASE doomed');
$node->create_paged_table('t', 200, database => 'doomed');
$node->timed_checkpoint;
my $folder = $node->sql("SELECT 'base/' || oid FROM pg_database WHERE datname = 'doomed'");
my $open_files = sub {
	return scalar grep { my $file = readlink; ($file // '') =~ m{/$folder/} } glob "/proc/$worker/fd/*";
};
$node->reconfigure('bulk_io.min_write_rate' => '16kB');
$node->sql('UPDATE t SET n = 1', 'doomed');
$node->sql('SELECT time_out()');
$node->wait_for('the worker has a file open', $open_files);
$node->freeze_worker;
my $drop = $node->begin('DROP DATABASE doomed');
$node->wait_until("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $drop->{pid} AND state = 'active' AND wait_event IS DISTINCT FROM 'ProcSignalBarrier')");
is($node->sql("SELECT state FROM pg_stat_activity WHERE pid = $drop->{pid}"), 'active', 'the worker closes the files of a dropped database first');
kill 'CONT', $worker;
$node->finish($drop);
is($open_files->(), 0, 'and then has none of them open');
$node->reconfigure('bulk_io.min_write_rate' => '8MB');

$node->dirty('t', "ctid < '(200,0)'");
my $row = $node->checkpoint_after("SELECT pg_backup_start('spread', false)");
is($row->{cause}, 'request', "a backup's checkpoint");
written_ok($row, 200, 'is written too');
$node->dirty('t');
$row = $node->checkpoint_after("SELECT pg_backup_start('fast', true)");
like("@$row{qw(elevator fallback)}", qr/^off .*core writes an immediate checkpoint/, "a fast backup's row says why core wrote");

# Here core's schedule sets the pace, and WAL moves it on.
$node->reconfigure('bulk_io.min_write_rate' => 0, max_wal_size => '640MB');
$node->dirty($_) for qw(t u);
$node->sql('SELECT time_out()');
$node->wait_until("limited_by = 'schedule' AND cause = 'time' AND buffers_total > 1400 FROM bulk_io_progress");
pass('progress is shown');
my $id = $node->last_checkpoint->{id};
$node->wait_for(
	'WAL has driven it to its end',
	sub {
		$node->sql("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal(), pg_sleep(0.25)");
		return $node->last_checkpoint->{id} > $id;
	});
written_ok($node->row("SELECT * FROM bulk_io_checkpoints WHERE id = $id + 1"), 1500, 'the worker keeps ahead of the WAL');
$node->reconfigure(max_wal_size => '10GB');
$node->sql('CHECKPOINT');

# A command overtakes it.
$node->dirty('t');
$node->sql('SELECT time_out()');
$node->wait_until("limited_by = 'schedule' FROM bulk_io_progress");
$id = $node->checkpoint->{id};
is($node->sql("SELECT string_agg(cause, ' ' ORDER BY id) FROM bulk_io_checkpoints WHERE id >= $id - 1"),
	'time manual', 'an overtaken checkpoint keeps its row');

# What evictions left in the kernel is drained, here for a ceiling's sake.
$node->restart_with(shared_buffers => '2MB', 'bulk_io.min_write_rate' => '8MB', 'bulk_io.max_write_rate' => '100MB');
$worker = $node->worker_pid;
for my $how (qw(timed_checkpoint checkpoint))
{
	my $drained = 0;

	# The kernel's own writeback may get there first.
	for (my $tries = 3; $tries > 0 && defined $drained && $drained < 1000 * 8192; $tries--)
	{
		$node->dirty($_) for qw(t u);
		$drained = $node->$how->{bytes_drained};
	}
	ok(!defined $drained || $drained >= 1000 * 8192, "$how: the cache is drained");
}

sub switches
{
	return (slurp_file("/proc/$worker/status") =~ /^voluntary_ctxt_switches:\s*(\d+)/m)[0];
}

# In so small a pool any query reads, and its session then counts as a client for three seconds.
my $written = $node->sql('SELECT buffers_written FROM bulk_io_totals');
sleep 4;
my ($start, $before) = (time, switches());
sleep 2;
cmp_ok(switches() - $before, '<=', 10 * (time - $start + 1), 'an idle worker wakes at most ten times a second');
is($node->sql('SELECT buffers_written FROM bulk_io_totals'), $written, 'and writes nothing');

# Core must finish by itself.
$node->restart_with(shared_buffers => '128MB', 'bulk_io.max_write_rate' => '8kB');
$node->sql('CHECKPOINT');
for my $signal (qw(STOP TERM))
{
	$worker = $node->worker_pid;
	$node->dirty('t', "ctid < '(20,0)'");
	my $completed = () = $node->log_content =~ /checkpoint complete/g;
	$node->sql('SELECT time_out()');
	$node->wait_until("limited_by = 'ceiling' FROM bulk_io_progress");
	$signal eq 'STOP' ? $node->freeze_worker : kill $signal, $worker;
	$node->wait_for('core is through', sub { (() = $node->log_content =~ /checkpoint complete/g) > $completed });
	kill 'CONT', $worker;
	$node->wait_until('NOT EXISTS (TABLE bulk_io_progress)');
	$row = $node->last_checkpoint;
	cmp_ok($row->{buffers_left_to_core}, '>=', 10, "core finishes after a SIG$signal to the worker");
	like($row->{ceiling_exceeded}, qr/no ceiling/, 'and the row says that the ceiling did not hold') if $signal eq 'STOP';
}

$node->restart_with('bulk_io.max_write_rate' => 0, 'bulk_io.min_write_rate' => '16kB');
$node->worker_pid;
$node->dirty('t');
$node->sql('SELECT time_out()');
$node->wait_until("limited_by = 'schedule' FROM bulk_io_progress");
$worker = $node->freeze_worker;
$id = $node->last_checkpoint->{id};
$node->sql("SELECT pg_backup_start('fast', true)");
kill 'CONT', $worker;
$node->wait_until("count(*) = 2 FROM bulk_io_checkpoints WHERE id > $id");
like($node->sql("SELECT fallback FROM bulk_io_checkpoints WHERE id > $id AND cause = 'time'"),
	qr/Core overtook/, 'a row says why core wrote most of a spread checkpoint');
is($node->sql("SELECT count(*) FROM bulk_io_checkpoints WHERE elevator = 'off' AND fallback IS NULL"), 0, 'and none lacks a reason');

$node->restart_with(max_worker_processes => 0);
like($node->status('checkpoints'), qr/^f\|.*max_worker_processes/, 'the status tells of a missing worker');
$node->dirty('t', "ctid < '(5,0)'");
cmp_ok($node->timed_checkpoint->{buffers_left_to_core}, '>=', 5, 'whose checkpoints still get rows');

done_testing();
