# bulk_io.max_shutdown_time, on a disk that the shim makes slow.  That bounds its
# speed from above, so a slow machine passes.
package BulkIO::Deadlines::Shutdown;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant { PAGES => 1500, WRITE_MS => 2, LIMIT => 'bulk_io.max_shutdown_time' };

sub _standing
{
	my ($node) = @_;
	return $node->row("SELECT * FROM bulk_io_deadlines WHERE setting = '" . LIMIT . "'");
}

sub _slow_down
{
	my ($node) = @_;
	$node->disturb(write => 'delay', ms => WRITE_MS, file => 'base/*', process => 'keeper');
	return;
}

sub _wait_until_kept
{
	my ($node, $seconds) = @_;
	$node->wait_until('dirty_buffers <= ' . $seconds * 1000 / WRITE_MS . ' FROM bulk_io_backlog');
	return;
}

sub _check_values
{
	my ($node) = @_;

	for my $name (LIMIT, 'bulk_io.max_recovery_time')
	{
		like($node->messages("ALTER SYSTEM SET $name = $_"), qr/The smallest limit is 1s.*milliseconds/s, "$name = $_ is refused")
		  for 10, "'999ms'";
	}
	like($node->status('max_shutdown_time'), qr/^f\|No limit is set.*Set bulk_io.max_shutdown_time/, 'no limit is set');
	return;
}

sub _check_backlog
{
	my ($node) = @_;
	my $dirty = q{count(*) FILTER (WHERE isdirty AND relfilenode = pg_relation_filenode};

	$node->dirty($_) for qw(older newer);
	$node->reconfigure(LIMIT, '1h');
	$node->wait_until('estimated_time > 0 FROM bulk_io_deadlines LIMIT 1');
	is(_standing($node)->{buffers_written}, 0, 'a limit that is far away costs nothing');
	like($node->status('max_shutdown_time'), qr/^t\|/, 'and is being kept');

	# At the default costs this backlog would take a fraction of the limit.
	_slow_down($node);
	$node->reconfigure('bulk_io.max_write_rate' => '8kB');
	$node->reconfigure(LIMIT, '1s');
	_wait_until_kept($node, 1);
	pass('the backlog falls to what the disk writes in the limit, whatever the ceiling');
	my $left = $node->row("SELECT $dirty('older')) AS older, $dirty('newer')) AS newer FROM pg_buffercache");
	cmp_ok($left->{older}, '<=', $left->{newer} / 2, 'the oldest pages go first');
	$node->wait_until('sum(buffers_written) >= 2 * ' . PAGES . ' - 500 FROM bulk_io_deadlines');
	cmp_ok(
		$node->sql('SELECT (estimated_shutdown_time + 1) / (dirty_buffers + 1) FROM bulk_io_backlog'),
		'>', WRITE_MS / 2, 'the estimate knows the disk, without a checkpoint');

	$node->heal;
	$node->reconfigure('bulk_io.max_write_rate' => 0);
	$node->sql('CHECKPOINT');
	$node->crash;
	is($node->sql('SELECT min(n) FROM older UNION SELECT min(n) FROM newer'), 1, 'a crash loses nothing');
	return;
}

sub _check_commands
{
	my ($node) = @_;

	# The keeper must leave the pages to the commands, which would take 25 minutes.
	$node->disturb(write => 'delay', ms => 20, file => 'base/*', process => 'keeper');
	$node->reconfigure(LIMIT, '3s', 'bulk_io.max_write_rate' => '8kB');
	$node->dirty('older');
	like($node->checkpoint->{ceiling_exceeded}, qr/max_shutdown_time/, "the limit lifts the server's ceiling for CHECKPOINT");

	$node->dirty('older');
	my $row = $node->checkpoint(max_write_rate => '4MB');
	ok(!defined $row->{ceiling_exceeded} && $row->{throttle_time} > 0, "but not a session's own");

	$node->dirty('older');
	my $slow = $node->begin("SET bulk_io.max_write_rate = '8kB'; CHECKPOINT");
	$node->wait_until("limited_by = 'ceiling' FROM bulk_io_progress");
	is($node->messages('CHECKPOINT'), '', 'unless another command is waiting');
	$node->sql("SELECT pg_cancel_backend($slow->{pid})");
	$node->finish($slow);

	$node->dirty('older');
	$node->sql('SELECT time_out()');
	$node->wait_until("limited_by = 'ceiling' FROM bulk_io_progress");
	is($node->checkpoint->{cause}, 'manual', 'a throttled checkpoint does not hold up a command');
	$node->reconfigure('bulk_io.max_write_rate' => 0);
	return;
}

sub _check_alarm
{
	my ($node) = @_;

	$node->reconfigure(LIMIT, '1h');
	$node->wait_until('NOT bool_or(at_risk) FROM bulk_io_deadlines');
	$node->sql('SELECT bulk_io_reset()');
	$node->dirty($_) for qw(older newer);
	my $offset = -s $node->logfile;
	$node->reconfigure(LIMIT, '1s');
	$node->wait_until('bool_or(times_at_risk > 0) FROM bulk_io_deadlines');
	like($node->status('max_shutdown_time'), qr/^f\|The estimate is .* faster than the disk/, 'a limit that is not kept shows');
	$node->sql('SELECT pg_sleep(1)');
	is(_standing($node)->{times_at_risk}, 1, 'is counted once');
	is(scalar(() = slurp_file($node->logfile, $offset) =~ /a fast shutdown would take longer/g), 1, 'and logged once');

	$node->heal;
	$node->reconfigure(LIMIT, 0);
	ok(!_standing($node)->{at_risk}, 'without a limit the alarm goes');
	return;
}

sub _check_switch
{
	my ($node) = @_;

	# The keeper would need half a minute for these.
	$node->disturb(write => 'delay', ms => 20, file => 'base/*', process => 'keeper');
	$node->dirty($_) for qw(older newer);
	$node->reconfigure('bulk_io.elevator' => 'off', LIMIT, '1s');
	$node->wait_for('the keeper writes with no elevator', sub { $node->calls('write') > 0 });
	$node->wait_until('bool_or(estimated_time > 5 * time_limit) FROM bulk_io_deadlines');

	$node->reconfigure('bulk_io.enabled' => 'off');
	$node->wait_until(q{bool_or(detail ~ '"bulk_io.enabled" off') FROM bulk_io_deadlines});
	$node->wait_until("wait_event IN ('BulkIODeadlineKeeperMain', 'Extension') FROM pg_stat_activity WHERE backend_type = 'bulk_io worker'");
	my $writes = $node->calls('write');
	my $estimate = _standing($node)->{estimated_time};
	$node->sql('SELECT pg_sleep(1)');
	is(scalar $node->calls('write'), $writes, 'switched off, the keeper writes nothing');
	$node->sql('CHECKPOINT');
	$node->wait_until("estimated_time < $estimate / 2 FROM bulk_io_deadlines LIMIT 1");
	pass('but goes on estimating');

	$node->dirty('older');
	$node->reconfigure('bulk_io.enabled' => 'on');
	$node->wait_for('the keeper writes again', sub { $node->calls('write') > $writes });
	$node->heal;
	$node->reconfigure(LIMIT, 0, 'bulk_io.elevator' => $node->sql("SELECT boot_val FROM pg_settings WHERE name = 'bulk_io.elevator'"));
	return;
}

# Does the standby prefetch any pages for these commands?
sub _prefetches
{
	my ($node, $standby, $sql) = @_;
	my $before = $standby->sql('SELECT prefetch FROM pg_stat_recovery_prefetch');

	$node->sql($sql);
	$node->wait_for_replay_catchup($standby);
	return $standby->sql('SELECT prefetch FROM pg_stat_recovery_prefetch') - $before > 10;
}

sub _check_prefetch
{
	my ($node, %server) = @_;
	my $standby = $node->launch_standby('prefetching_standby', %server, shim => 1,
		settings => { shared_buffers => '20MB', LIMIT, 0 });

	# Each page is changed twice in a row, with an image first.  Together the tables exceed the pool.
	my $twice = q{DO $$ DECLARE c CURSOR FOR SELECT FROM older FOR UPDATE;
		BEGIN FOR r IN c LOOP UPDATE older SET n = n + 1 WHERE CURRENT OF c; END LOOP; END $$;};
	my $needless = 'CHECKPOINT;' . $twice . ($twice =~ s/older/newer/gr);

	ok(_prefetches($node, $standby, $needless), 'core prefetches pages whose images it is about to replay');

	$standby->disturb(write => 'delay', ms => 20, file => 'base/*', process => 'keeper');
	$standby->reconfigure(LIMIT, '1s');
	$standby->wait_until('bool_or(at_risk AND estimated_time > 0) FROM bulk_io_deadlines');
	$node->wait_for('prefetching ends', sub { !_prefetches($node, $standby, $needless) });
	pass('but not near the limit');
	ok(_prefetches($node, $standby, 'UPDATE older SET n = n + 1'), 'unless replay has pages to read');

	$node->wait_for('prefetching ends', sub { !_prefetches($node, $standby, $needless) });
	$standby->reconfigure('bulk_io.enabled' => 'off');
	$node->wait_for('prefetching resumes', sub { _prefetches($node, $standby, $needless) });
	pass('or the extension is switched off');
	$standby->stop('immediate');
	return;
}

sub _check_standby
{
	my ($node, %server) = @_;
	my $standby = $node->launch_standby('stopping_standby', %server, shim => 1, settings => { LIMIT, '1s' });

	_slow_down($standby);

	# Even the slowest disk would just about keep the limit with one table, and then nothing is measured.
	$node->dirty($_) for qw(older newer);
	$node->wait_for_replay_catchup($standby);
	_wait_until_kept($standby, 1);
	cmp_ok($standby->sql('SELECT estimated_shutdown_time FROM bulk_io_backlog'), '>', 0, 'a standby keeps the limit too');
	cmp_ok(
		$standby->newest_lsn_on_disk($standby->sql("SELECT pg_relation_filepath('older')")),
		'<=', $standby->sql("SELECT min_recovery_end_lsn - '0/0' FROM pg_control_recovery()"),
		'behind its minimum recovery point');
	$standby->stop;
	return;
}

# What evictions left in the kernel counts, and is drained.
sub _check_cache
{
	my ($node) = @_;

	$node->restart_with(fsync => 'on', shared_buffers => '1MB', LIMIT, '1s');
	$node->disturb(writeback => 'delay', ms => 20, file => 'base/*', process => 'keeper');
	$node->wait_for(
		'the keeper drains',
		sub {
			$node->dirty($_) for qw(older newer);
			return $node->calls('writeback') > _standing($node)->{buffers_written};
		});
	pass("the kernel's cache is drained");
	$node->heal;
	return;
}

sub _check_no_slot
{
	my ($node) = @_;

	$node->restart_with(max_worker_processes => 0);
	ok(_standing($node)->{at_risk}, 'a limit with no worker is at risk');
	return;
}

# The options choose the server, as for launch().
sub run
{
	my (%server) = @_;
	my $node = BulkIO::Cluster->launch(
		'stopping', %server,
		shim => 1,
		init => [ allows_streaming => 1 ],
		settings => { 'bulk_io.combine_limit' => 1, log_statement => 'none' });

	$node->sql('CREATE EXTENSION pg_buffercache');
	$node->create_timer;
	$node->create_paged_table($_, PAGES) for qw(older newer);
	$node->sql('CHECKPOINT');

	_check_values($node);
	_check_backlog($node);
	_check_commands($node);
	_check_alarm($node);
	_check_switch($node);
	_check_standby($node, %server);
	_check_prefetch($node, %server);
	_check_cache($node);
	_check_no_slot($node);
	$node->stop;
	return;
}

1;
