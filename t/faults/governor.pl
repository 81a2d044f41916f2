# What the governor knows and shows, and the floor on a slow disk.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = launch_faulty('main', init => [ allows_streaming => 1 ], settings => { log_statement => 'none' });

$node->stop;
unlink $node->data_dir . '/pg_stat/bulk_io_elevator.costs';
$node->configure('bulk_io.combine_limit' => 1);
$node->start;

is($node->sql('SELECT count(*) FROM bulk_io_activity'), 0, 'nothing is running at first');
is($node->sql('SELECT read_latency, depth, iops, bytes_per_second FROM bulk_io_devices'), '|||', 'and nothing has been measured');

$node->create_paged_table('big', 3000);
$node->sql('CREATE TABLE commits (n int)');
$node->checkpoint(yield => 'off');
my $speed = $node->sql('SELECT iops, bytes_per_second FROM bulk_io_devices');
like($speed, qr/^[1-9]\d*\|[1-9]\d*$/, 'a checkpoint at full speed measures the device');
$node->sql('SELECT bulk_io_reset()');
is($node->sql('SELECT iops, bytes_per_second FROM bulk_io_devices'), $speed, 'which is no statistic, and so is not reset');

# As after an index build, whose pages only the fsync finds.
$node->sql("SELECT pg_logical_emit_message(false, 'index', repeat('x', 20000000))");
$node->dirty('big', 'id < 200');
$node->sql('SELECT bulk_io_flush()');
$node->dirty('big', 'id < 200');
$node->disturb(fsync => 'delay', ms => 1000, file => $node->sql("SELECT pg_relation_filepath('big')"));
$node->checkpoint(yield => 'off', engine => 'vectored');
$node->heal;
is($node->sql('SELECT iops, bytes_per_second FROM bulk_io_devices'), $speed, 'a small one that may have synced much more does not');

$node->dirty('big');
for my $signal (qw(cancel terminate))
{
	my $session = $node->begin("SET bulk_io.yield = off; SET bulk_io.max_write_rate = '16kB'; SELECT bulk_io_flush('big')");

	$node->wait_until('throttle_time > 0 FROM bulk_io_activity');
	is( $node->sql('SELECT pid, kind, relation, yield_time, limited_by, not_slowed_reason FROM bulk_io_activity'),
		"$session->{pid}|flush|big|0|ceiling|\"bulk_io.yield\" is off.", 'a flush shows what holds it back, and what does not');
	$node->sql("SELECT pg_${signal}_backend($session->{pid})");
	$node->wait_until("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $session->{pid} AND state = 'active')");
	$node->wait_until('count(*) = 0 FROM bulk_io_activity');
	pass("its row goes after pg_${signal}_backend()");
	$node->finish($session);
}

my $script = PostgreSQL::Test::Utils::tempdir() . '/script';
append_to_file($script, 'INSERT INTO commits VALUES (1)');
my $clients = IPC::Run::start([ qw(pgbench -n -c2 -R100 -T600 -f), $script, $node->connstr('postgres') ], '>' => '/dev/null');
$node->wait_until('commit_baseline > 0 AND commit_latency > 0 AND depth IS NULL FROM bulk_io_devices');
pass('the clients are watched while nothing writes');

# 150 IOPS, of which the floor's 128 pages a second would take most.
$node->checkpoint(yield => 'off');
$node->dirty('big', 'id < 1500');
$node->disturb(writeback_wait => 'delay', ms => 7, file => $node->sql("SELECT pg_relation_filepath('big')"));
my $backup = $node->begin("SELECT pg_backup_start('test', false)");
$node->wait_until('buffers_done >= 40 FROM bulk_io_progress');
cmp_ok($node->sql('SELECT buffers_done / extract(epoch FROM now() - started_at) FROM bulk_io_progress'),
	'<', 40, 'beside clients, the floor takes little of a slow disk');
is($node->sql('SELECT pid, kind, not_slowed_reason FROM bulk_io_activity'), $node->checkpointer_pid . '|checkpoint|', 'the checkpoint shows');

$clients->kill_kill;
$node->heal;
$node->checkpoint(yield => 'off');
$node->finish($backup);
is($node->sql('SELECT count(*) FROM bulk_io_activity'), 0, 'until it ends');

done_testing();
