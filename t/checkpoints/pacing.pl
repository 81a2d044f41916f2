# Spreading, the floor and the ceilings.  A loaded machine can only lower a rate,
# and shorten the sleeps that are asked for.  A checkpoint that should give way
# would otherwise take over an hour.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('main', shim => 1, init => [ allows_streaming => 1 ],
	settings => { log_startup_progress_interval => '1ms' });
$node->create_paged_table('t', 4000);

sub dirty_pages
{
	my ($pages) = @_;
	$node->checkpoint(max_write_rate => 0, max_iops => 0);
	$node->dirty('t', "ctid < '($pages,0)'");
	return;
}

# Pages a second, over the row's writes and sleeps.
sub rate
{
	my ($row) = @_;
	return 1000 * $row->{buffers_written} / ($row->{write_time} + $row->{sleep_time});
}

# The row of the checkpoint that these commands make, with the sleep that it asked for.
sub paced_checkpoint
{
	my ($pages, $sql) = @_;

	dirty_pages($pages);
	my $asked = $node->sleep_asked_by(checkpointer => sub { $node->sql($sql) });
	return { %{ $node->last_checkpoint }, asked => $asked };
}

# Begin a CHECKPOINT that the ceilings hold back.
sub crawl
{
	my ($sql) = @_;
	dirty_pages(4000);
	my $session = $node->begin($sql);
	$node->wait_at('BulkIOThrottle');
	return $session;
}

# The floor is 128 pages a second, and no sleep follows the last write.
my $spread = "SELECT pg_backup_start('test', false)";
my $row = paced_checkpoint(200, $spread);
cmp_ok(rate($row), '<', 400, 'a spread checkpoint sleeps');
cmp_ok($row->{asked}, '<=', 1000 * $row->{buffers_written} / 128, 'but no longer than min_write_rate allows');

# Core counts from the start of the second, so a schedule of 3 s can be one of 2.
$node->reconfigure(checkpoint_timeout => '60s', checkpoint_completion_target => 0.05,
	'bulk_io.min_write_rate' => 0);
$row = paced_checkpoint(4000, $spread);
cmp_ok(rate($row), '<', 4000 / 1.7, 'without a floor it takes its time');
cmp_ok($row->{asked}, '<', 3100, 'and keeps to checkpoint_completion_target');
$node->reconfigure(checkpoint_timeout => '1h', checkpoint_completion_target => 0.9);

dirty_pages(4000);
my $backup = $node->begin($spread);
$node->wait_at('CheckpointWriteDelay');
$row = $node->row('SELECT *, estimated_finish > started_at + \'5 min\' AS far FROM bulk_io_progress');
is("@$row{qw(phase cause requested_by lateness)}", "writing request $backup->{pid} 0",
	'progress shows a spread checkpoint that is on time');
ok($row->{far}, 'and when it will end, at stock\'s ten pages a second');
$node->wait_ok("limited_by = 'schedule' FROM bulk_io_progress", 'and that its schedule limits it');
$node->checkpoint;
is($node->finish($backup), '', 'an immediate request hurries it');

# A ceiling allows an excess of 85 ms' worth.
$row = paced_checkpoint(1024, "SET bulk_io.max_write_rate = '8MB'; CHECKPOINT");
cmp_ok(rate($row), '<', 1.11 * 1024, 'max_write_rate holds back an explicit CHECKPOINT');
cmp_ok($row->{asked}, '<=', 1000 * $row->{buffers_written} / 1024, 'no more than it must');
is("@$row{qw(throttle_time yield_time)}", "$row->{sleep_time} 0", 'and the row puts the sleep down to it');
is($row->{ceiling_exceeded}, undef, 'which held');
dirty_pages(100);
cmp_ok(rate($node->checkpoint(max_iops => 100, engine => 'single')), '<', 1.11 * 100, 'so does max_iops');

dirty_pages(1024);
$node->sql("SET bulk_io.max_write_rate = '8MB'; SELECT bulk_io_flush('t')");
cmp_ok(rate($node->last_flush), '<', 1.11 * 1024, 'and the ceilings govern bulk_io_flush()');

# With an allowance for each, the three together would write at over twice the ceiling.
$node->create_paged_table($_, 600) for qw(a b c);
for my $own ('', "SET bulk_io.max_write_rate = '5MB';")
{
	$node->reconfigure('bulk_io.max_write_rate' => '6MB');
	$node->checkpoint(max_write_rate => 0);
	$node->dirty($_) for qw(a b c);
	$node->sql('SELECT bulk_io_reset()');
	$node->finish($_) for map { $node->begin("$own $_") } "SELECT bulk_io_flush('c')", "SELECT bulk_io_flush('b')", 'CHECKPOINT';
	cmp_ok(
		$node->sql(
			q{SELECT sum(buffers_written) / extract(epoch FROM max(finished_at) - min(started_at))
			FROM (SELECT buffers_written, started_at, finished_at FROM bulk_io_checkpoints
				UNION ALL SELECT buffers_written, started_at, finished_at FROM bulk_io_flushes)}),
		'<', 1.2 * 768,
		'a ceiling bounds the sum of all writers' . ($own && ', under lower ones of their own too'));
}
$node->reconfigure('bulk_io.max_write_rate' => 0);

my $session = crawl("SET bulk_io.max_write_rate = '8kB'; SELECT bulk_io_flush('t')");
is($node->messages('BEGIN; LOCK t NOWAIT; COMMIT'), '', 'a drain holds no lock');
$node->sql("SELECT pg_cancel_backend($session->{pid})");
like($node->finish($session), qr/canceling statement/, 'and can be cancelled');

$session = crawl("SET bulk_io.max_iops = 1; SET bulk_io.engine = 'single'; CHECKPOINT");
$node->reconfigure('bulk_io.max_iops' => 1000000);
my $done = $node->sql('SELECT buffers_done FROM bulk_io_progress');
$node->wait_until("buffers_done > $done + 1 FROM bulk_io_progress");
cmp_ok($node->sql('SELECT buffers_done FROM bulk_io_progress'),
	'<', 1000, 'a reload leaves alone a rate that the session chose');
is($node->sql('SELECT lateness IS NULL FROM bulk_io_progress'), 't',
	'an immediate checkpoint has no schedule to be late for');
$node->wait_ok("limited_by = 'ceiling' FROM bulk_io_progress", 'and this one is limited by a ceiling');
$node->sql("SELECT pg_cancel_backend($session->{pid})");
$node->finish($session);
$node->wait_until('NOT EXISTS (TABLE bulk_io_progress)');
is($node->last_checkpoint->{engine}, 'single', 'a cancel lifts that rate, and changes nothing else');

$node->reconfigure('bulk_io.max_write_rate' => '8kB', 'bulk_io.max_iops' => 0);
$session = crawl('CHECKPOINT');
$node->reconfigure('bulk_io.max_write_rate' => 0, 'bulk_io.elevator' => 'fifo');
is($node->finish($session), '', 'a reload lifts the server\'s ceiling');
is($node->last_checkpoint->{elevator}, 'tablespace_rr', 'but the elevator stays');

$node->reconfigure('bulk_io.max_write_rate' => '8kB', max_wal_size => '64MB');
$session = crawl('CHECKPOINT');
my $log_start = -s $node->logfile;
$node->advance_wal(5);
is($node->finish($session), '', 'the ceilings give way to WAL');
ok($node->log_contains(qr/is exceeding .*\n.*outgrow "max_wal_size"/, $log_start), 'and say so');
like($node->sql('SELECT ceiling_exceeded FROM bulk_io_checkpoints WHERE cause = \'manual\' ORDER BY id DESC LIMIT 1'),
	qr/max_wal_size/, 'in the row too');
$node->reconfigure(max_wal_size => '10GB');

$session = crawl('CHECKPOINT');
$log_start = -s $node->logfile;
$node->restart;
$node->finish($session);
ok($node->log_contains(qr/checkpoint is exceeding .*\n.*shutting down/, $log_start),
	'a running checkpoint gives way to a shutdown');

for my $case ([ 'fast', 'shutdown', 'shutting down' ],
	[ 'immediate', 'end-of-recovery', 'Recovery is ending' ])
{
	my ($mode, $kind, $reason) = @$case;

	dirty_pages(4000);
	$log_start = -s $node->logfile;
	$node->stop($mode);
	$node->start;
	is("@{ $node->last_checkpoint }{qw(kind sleep_time)}", "$kind 0", "$kind: no sleeping");
	ok($node->log_contains(qr/is exceeding .*\n.*$reason/, $log_start), "$kind: the log says why");
	ok($node->log_contains(qr/in progress \($kind\), .* buffers done: \d+ of 4\d\d\d/, $log_start),
		"$kind: and shows progress");
}

ok(!$node->log_contains(qr/is exceeding .*max_iops/, $log_start), 'a ceiling that is not set goes unnamed');

$node->reconfigure('bulk_io.max_write_rate' => 0);
dirty_pages(4000);
$log_start = -s $node->logfile;
$node->restart;
ok(!$node->log_contains(qr/is exceeding|FATAL: +terminating background/, $log_start), 'with none set, a stop logs no complaint');

my $standby = $node->launch_standby('standby', settings => { 'bulk_io.max_write_rate' => '8MB' });
dirty_pages(1024);
$node->checkpoint;
$node->wait_for_replay_catchup($standby);
cmp_ok(rate($standby->checkpoint), '<', 1.11 * 1024, 'the ceilings govern a restartpoint');

# A standby of a WAL-driven primary is nearly two checkpoints behind when it begins one.
$node->advance_wal(8);
$node->wait_for_replay_catchup($standby);
dirty_pages(1024);
$node->checkpoint;
$node->wait_for_replay_catchup($standby);
$standby->reconfigure(max_wal_size => '128MB', 'bulk_io.max_write_rate' => '8kB');
$session = $standby->begin('CHECKPOINT');
$standby->wait_at('BulkIOThrottle');
$standby->reconfigure('bulk_io.max_write_rate' => 0);
$standby->finish($session);
is($standby->sql('SELECT throttle_time > 0, ceiling_exceeded FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1'),
	't|', 'also when the last one is far behind');
$standby->reconfigure(max_wal_size => '10GB');

# Archive recovery that runs out of WAL queues its checkpoint behind a
# restartpoint.  It runs out when the gate opens.
my $gate = $standby->basedir . '/gate';
my $wal = $node->data_dir . '/pg_wal';
$standby->stop;
$node->reconfigure(wal_keep_size => '1GB');
dirty_pages(4000);
$node->checkpoint;
$node->advance_wal(1);
my $missing = $node->sql('SELECT pg_walfile_name(pg_current_wal_lsn() + 1)');
unlink $standby->data_dir . '/standby.signal';
$standby->set_recovery_mode;
$standby->configure(
	'bulk_io.max_write_rate' => '8kB',
	recovery_prefetch => 'off',
	restore_command =>
	  "if [ %f = $missing ]; then until [ -e $gate ]; do sleep 0.1; done; exit 1; fi; cp $wal/%f %p");
$standby->start;
$standby->wait_until("pg_last_wal_replay_lsn() > '"
	  . $node->sql('SELECT checkpoint_lsn FROM pg_control_checkpoint()') . "'");
$session = $standby->begin('CHECKPOINT');
$standby->wait_at('BulkIOThrottle');
mkdir $gate;
$standby->wait_until('NOT pg_is_in_recovery()');
$standby->finish($session);
ok($standby->log_contains(qr/restartpoint is exceeding .*\n.*Recovery is ending/),
	'a restartpoint gives way to the end of recovery');

done_testing();
