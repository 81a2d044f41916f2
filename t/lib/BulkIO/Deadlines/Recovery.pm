# bulk_io.max_recovery_time, and the estimate.  The shim's delays put a floor under
# what the server learns, and an estimate is held below nothing but another.
package BulkIO::Deadlines::Recovery;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant { PAGES => 3000, LIMIT => 'bulk_io.max_recovery_time' };

sub _estimate
{
	my ($node) = @_;
	return $node->sql('SELECT estimated_recovery_time FROM bulk_io_backlog');
}

sub _costs_file
{
	my ($node) = @_;
	return $node->data_dir . '/pg_stat/bulk_io_elevator.costs';
}

# Every other page, so 1,500 requests.
sub _scatter
{
	my ($node) = @_;
	$node->sql("CHECKPOINT; SELECT count(*) FROM (SELECT FROM t WHERE id % 2 = 0 FOR UPDATE) locked");
	return;
}

# Returns the estimate for _scatter() at the built-in costs.
sub _check_estimate
{
	my ($node) = @_;

	$node->sql('CHECKPOINT');
	my $idle = _estimate($node);
	_scatter($node);
	my $by_default = _estimate($node) - $idle;
	cmp_ok($by_default, '>', 200, 'with no limit, the estimate grows with the WAL');

	$node->sql('SELECT pg_switch_wal()');
	cmp_ok(_estimate($node) - $idle, '<', 1.5 * $by_default, "but not with a segment's padding");

	# From 17 on, this logs its pages 32 to a record.
	$node->sql('CHECKPOINT; CREATE INDEX wide ON t (id) INCLUDE (pad, n) WITH (fillfactor = 10)');
	cmp_ok(_estimate($node) - $idle, '>', 40, 'long records count');
	$node->sql('DROP INDEX wide');
	_scatter($node);

	# The closing checkpoint then takes at least 3 s.
	$node->disturb(write => 'delay', ms => 2, file => $node->sql("SELECT pg_relation_filepath('t')"));
	$node->crash;
	$node->heal;
	_scatter($node);
	cmp_ok(_estimate($node), '>', 1500, 'a real recovery corrects it');

	$node->restart_with;
	_scatter($node);
	cmp_ok(_estimate($node), '>', 1500, 'and a restart keeps that');
	return $idle + $by_default;
}

sub _check_limit
{
	my ($node) = @_;
	my $before = _estimate($node);

	# Left alone, that checkpoint would take 25 minutes.
	$node->disturb(write => 'delay', ms => 2, file => 'base/*', process => 'keeper');
	$node->configure('bulk_io.max_write_rate' => '8kB', LIMIT, '1500ms');
	my $row = $node->checkpoint_after('SELECT pg_reload_conf()');
	is($row->{cause}, 'recovery_time', 'the limit starts a checkpoint');
	ok($node->log_contains(qr/requesting a checkpoint to keep "bulk_io.max_recovery_time"\n.*would take [\d.]+ s, and the limit is 1.5 s/),
		'and the log says why');
	like($row->{ceiling_exceeded}, qr/max_recovery_time/, 'which overrules the ceiling');
	cmp_ok(_estimate($node), '<', $before / 2, 'and brings the estimate down');
	is($node->sql("SELECT checkpoints, buffers_written > 1000 FROM bulk_io_deadlines WHERE setting ~ 'recovery'"),
		'1|t', 'its price shows');

	# All the WAL is from while a checkpoint ran, so core takes the server to be idle.
	$node->reconfigure(LIMIT, 0);
	$node->sql('UPDATE t SET n = n + 1; SELECT time_out()');
	$node->wait_until("limited_by IN ('ceiling', 'schedule') FROM bulk_io_progress");
	$node->dirty('t', 'id % 2 = 0');
	$node->reconfigure('bulk_io.max_write_rate' => 0, 'bulk_io.min_write_rate' => '1GB');
	$node->wait_until('count(*) = 0 FROM bulk_io_progress');
	$node->configure(LIMIT, '1s');
	is($node->checkpoint_after('SELECT pg_reload_conf()')->{cause}, 'recovery_time', 'an idle server gets its checkpoint too');
	$node->heal;
	$node->reconfigure(LIMIT, 0);
	return;
}

sub _standing
{
	my ($node) = @_;
	return $node->row("SELECT * FROM bulk_io_deadlines WHERE setting = '" . LIMIT . "'");
}

sub _check_switch
{
	my ($node) = @_;

	$node->disturb(write => 'delay', ms => 2, file => 'base/*', process => 'keeper');
	$node->reconfigure('bulk_io.enabled' => 'off');
	_scatter($node);
	$node->dirty('t') until _estimate($node) > 1500;
	$node->sql('SELECT bulk_io_reset()');
	my $redo = $node->sql('SELECT redo_lsn FROM pg_control_checkpoint()');
	my $offset = -s $node->logfile;
	$node->reconfigure(LIMIT, '1s');

	$node->wait_until('bool_or(estimated_time > 0) FROM bulk_io_deadlines');
	my $row = _standing($node);
	ok($row->{estimated_time} > 1000 && $row->{at_risk}, 'switched off, the keeper estimates, and at_risk agrees at once');
	like($row->{detail}, qr/"bulk_io.enabled" off/, 'the switch is the cause');
	$node->wait_until('bool_or(times_at_risk > 0) FROM bulk_io_deadlines');
	ok(!$node->log_contains(qr/checkpoint starting|requesting a/, $offset), 'no checkpoint is requested');
	is(_standing($node)->{buffers_written}, 0, 'and the disk is not probed');

	# Core would spread these checkpoints over most of an hour.
	$node->reconfigure('bulk_io.enabled' => 'on', 'bulk_io.elevator' => 'off');
	$node->wait_until("redo_lsn > '$redo' FROM pg_control_checkpoint()");
	$node->wait_until('bool_or(estimated_time < time_limit) FROM bulk_io_deadlines');
	ok(!_standing($node)->{at_risk}, 'with no elevator the limit is kept, and at_risk agrees at once');

	$node->reconfigure(LIMIT, 0);
	_scatter($node);
	$node->sql('SELECT time_out()');
	$node->wait_at('CheckpointWriteDelay');
	$redo = $node->sql('SELECT redo_lsn FROM pg_control_checkpoint()');
	$node->dirty('t') until _estimate($node) > 1000;
	$node->reconfigure(LIMIT, '1s');
	$node->wait_until("redo_lsn > '$redo' FROM pg_control_checkpoint()");
	pass("also if one of core's checkpoints is running");
	$node->heal;
	$node->reconfigure(LIMIT, 0, 'bulk_io.elevator' => $node->sql("SELECT boot_val FROM pg_settings WHERE name = 'bulk_io.elevator'"));
	return;
}

sub _check_start_up_sync
{
	my ($node) = @_;

	# About a thousand files.
	$node->restart_with(fsync => 'on');
	$node->disturb(fsync => 'delay', ms => 2, file => '*', process => 'startup');
	$node->crash;
	$node->heal;
	my $id = $node->last_checkpoint->{id} // 0;
	$node->reconfigure(LIMIT, '1s');
	$node->wait_until('bool_or(times_at_risk > 0) FROM bulk_io_deadlines');
	like($node->status('max_recovery_time'), qr/^f\|.*Syncing the \d+ files.*syncfs/, 'a slow start-up sync is named');
	cmp_ok($node->last_checkpoint->{id} // 0, '<=', $id + 1, 'and leads to no run of checkpoints');

	my $with_fsync = _estimate($node);
	$node->reconfigure(recovery_init_sync_method => 'syncfs');
	cmp_ok(_estimate($node), '<', $with_fsync - 1000, 'syncfs takes it away');
	$node->reconfigure(LIMIT, 0);
	return;
}

sub _check_damage
{
	my ($node, $built_in) = @_;

	$node->stop;
	truncate _costs_file($node), 50 or die "could not truncate: $!";
	$node->configure(fsync => 'off');
	$node->start;
	ok($node->log_contains('ignoring unreadable file'), 'damaged costs are reported');
	_scatter($node);
	cmp_ok(_estimate($node), '<', 1.3 * $built_in, 'and the defaults return');
	return;
}

sub _check_standby
{
	my ($node, %server) = @_;

	unlink _costs_file($node);
	my $standby = $node->launch_standby('recovering_standby', %server, shim => 1,
		settings => { shared_buffers => '1MB' });

	# Replay evicts a page for each of the 3,000 that it takes in.
	$standby->disturb(write => 'delay', ms => 1, file => 'base/*', process => 'startup');
	$node->sql("CHECKPOINT; UPDATE t SET n = n + 1; UPDATE t SET n = n + 1");
	$node->wait_for_replay_catchup($standby);
	$standby->heal;
	cmp_ok(_estimate($standby), '>', 1000, 'a standby learns from its replay');

	$standby->reconfigure(LIMIT, '1s');
	$node->sql('CHECKPOINT');
	$standby->wait_until("count(*) > 0 FROM bulk_io_checkpoints");
	is($standby->sql('SELECT kind, cause FROM bulk_io_checkpoints ORDER BY id LIMIT 1'),
		'restartpoint|recovery_time', 'and starts restartpoints');
	$standby->stop;
	return;
}

# The options choose the server, as for launch().
sub run
{
	my (%server) = @_;
	my $node = BulkIO::Cluster->launch(
		'recovering', %server,
		shim => 1,
		init => [ allows_streaming => 1 ],
		settings => { log_statement => 'none' });

	$node->create_paged_table('t', PAGES);
	$node->sql('VACUUM FREEZE t');
	$node->create_timer;
	my $built_in = _check_estimate($node);
	_check_limit($node);
	_check_switch($node);
	_check_start_up_sync($node);
	_check_damage($node, $built_in);
	_check_standby($node, %server);
	$node->stop;
	return;
}

1;
