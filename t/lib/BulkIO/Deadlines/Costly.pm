# WAL whose cost is not its size.  A scan of the pool is timed on the machine, so
# estimates are compared with one another, and a slow machine passes.
package BulkIO::Deadlines::Costly;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant { TABLES => 100, LIMIT => 'bulk_io.max_recovery_time' };

# No processor reads the 32 MB of headers of a 4 GB pool in less.
use constant SCAN_MS => 0.25;

# What is estimated for a dropped relation, its scan apart.
use constant DROP_MS => 0.1;

sub _estimate
{
	my ($node) = @_;
	return $node->sql('SELECT estimated_recovery_time FROM bulk_io_backlog');
}

# The commands for each table in turn, whose number is "#".
sub _for_each
{
	my ($commands, $count) = @_;
	return join '', map { "$commands;\n" =~ s/#/$_/gr } 1 .. $count // TABLES;
}

sub _catch_up
{
	my ($node, $standby) = @_;
	$node->sql('SELECT pg_current_xact_id()');
	$node->wait_for_replay_catchup($standby);
	return;
}

sub _checkpoint
{
	my ($node, $standby) = @_;
	$node->sql('CHECKPOINT');
	_catch_up($node, $standby);
	$standby->sql('CHECKPOINT');
	return;
}

# What the commands add to the estimates of the primary and of the standby.
sub _growth
{
	my ($node, $standby, $commands) = @_;

	_checkpoint($node, $standby);
	my @before = map { _estimate($_) } $node, $standby;
	$node->sql($commands);
	_catch_up($node, $standby);
	return map { _estimate($_) - shift @before } $node, $standby;
}

sub _check_drops
{
	my ($node, $standby) = @_;
	my $create = _for_each('CREATE TABLE IF NOT EXISTS t# (n int)');
	my @cases = (
		[ 'TRUNCATE', $create, _for_each('TRUNCATE t#') ],
		[ 'DROP TABLE', $create, _for_each('DROP TABLE t#') ],
		[ 'an abort', '', _for_each('BEGIN; CREATE TABLE t# (); ROLLBACK') ],
		[ "a subtransaction's abort", '', 'BEGIN;' . _for_each('SAVEPOINT s; CREATE TABLE t# (); ROLLBACK TO s') . 'COMMIT' ],
		[ 'COMMIT PREPARED', $create . _for_each("BEGIN; DROP TABLE t#; PREPARE TRANSACTION '#'"), _for_each("COMMIT PREPARED '#'") ],
		[ 'ROLLBACK PREPARED', _for_each("BEGIN; CREATE TABLE t# (); PREPARE TRANSACTION '#'"), _for_each("ROLLBACK PREPARED '#'") ]);

	for my $case (@cases)
	{
		my ($name, $preparation, $commands) = @$case;

		$node->sql($preparation);
		my ($on_primary, $on_standby) = _growth($node, $standby, $commands);
		cmp_ok($on_primary, '>', TABLES * (SCAN_MS + DROP_MS), "$name counts");
		cmp_ok($on_standby, '>', TABLES * (SCAN_MS + DROP_MS), 'on the standby too');
	}

	_growth($node, $standby, _for_each("BEGIN; CREATE TABLE t# (); PREPARE TRANSACTION '#'; ROLLBACK PREPARED '#'"));
	my @with_drops = map { _estimate($_) } $node, $standby;
	_checkpoint($node, $standby);
	cmp_ok(_estimate($_), '<', shift(@with_drops) - TABLES * SCAN_MS, 'a checkpoint takes them off the ' . $_->name) for $node, $standby;
	return;
}

sub _check_databases
{
	my ($node, $standby) = @_;

	$_->reconfigure(fsync => 'on') for $node, $standby;
	_checkpoint($node, $standby);
	$node->sql('CREATE DATABASE logged STRATEGY wal_log');

	# At the built-in costs, the start-up syncs 1,200 files in 0.36 s, and the closing checkpoint 300 in 0.29 s.
	$node->wait_until('estimated_recovery_time > 150 + 360 + 290 FROM bulk_io_backlog');
	pass("a new database's files count");

	_checkpoint($node, $standby);
	my $idle = _estimate($node);
	$node->disturb(fsync => 'delay', ms => 500, file => 'base/42424/*');
	$standby->disturb(fsync => 'delay', ms => 100, count => 30, file => 'base/42424/*', process => 'startup');
	my $copy = $node->begin('CREATE DATABASE copied STRATEGY file_copy OID 42424');
	$node->wait_until("estimated_recovery_time > $idle + 2000 FROM bulk_io_backlog");
	$node->heal;
	is($node->finish($copy), '', 'a copy counts on the primary while it runs');
	cmp_ok(_estimate($node), '<', $idle + 2000, 'and not after its checkpoint');
	_catch_up($node, $standby);
	cmp_ok(_estimate($standby), '>', 2000, 'on the standby it counts until a restartpoint');

	$standby->heal;
	$node->sql("DROP DATABASE $_") for qw(copied logged);
	$_->reconfigure(fsync => 'off') for $node, $standby;
	return;
}

# Each process times a scan for itself, and may find it faster than the last did.
# So no number of drops is sure to be enough.
sub _drop_until
{
	my ($node, $standby, $what, $is_enough) = @_;

	$node->wait_for(
		$what,
		sub {
			return 1 if $is_enough->();
			$node->sql(_for_each('BEGIN; CREATE TABLE t# (); ROLLBACK'));
			_catch_up($node, $standby);
			return 0;
		});
	return;
}

sub _check_limit
{
	my ($node, $standby) = @_;
	my $row = "SELECT * FROM bulk_io_deadlines WHERE setting = '" . LIMIT . "'";

	_checkpoint($node, $standby);
	_drop_until($node, $standby, 'the drops are too many', sub { _estimate($standby) > 1500 && _estimate($node) > 1500 });

	$standby->reconfigure(LIMIT, '1s');
	$standby->wait_until('bool_or(estimated_time > 0) FROM bulk_io_deadlines');
	_drop_until($node, $standby, 'the standby is over its limit', sub { $standby->row($row)->{at_risk} });
	like($standby->row($row)->{detail}, qr/s are for tables and databases that were dropped.*its primary/,
		'a standby that cannot keep the limit names the drops');

	$node->sql('SELECT bulk_io_reset()');
	$node->reconfigure(LIMIT, '1s');
	_drop_until($node, $standby, 'a checkpoint ends', sub { $node->last_checkpoint });
	is($node->last_checkpoint->{cause}, 'recovery_time', 'a primary makes a checkpoint for them');
	$node->wait_until('NOT bool_or(at_risk) FROM bulk_io_deadlines');

	# The drops since then may be few for the primary, and too many for a standby that has timed a slower scan.
	$node->sql('CHECKPOINT');
	$standby->wait_until('NOT bool_or(at_risk) FROM bulk_io_deadlines');
	$node->reconfigure(LIMIT, 0);
	return;
}

sub _cost_of_updates
{
	my ($node) = @_;

	$node->sql('CHECKPOINT');
	my $idle = _estimate($node);
	$node->dirty('ordinary');
	return _estimate($node) - $idle;
}

# However slow the machine, the updates took no longer than the rest of replay and the closing checkpoint.
sub _check_learning
{
	my ($node) = @_;
	my $delay = 6000;

	$node->create_paged_table('ordinary', 6000);
	my $before = _cost_of_updates($node);
	$node->sql('CREATE DATABASE slow STRATEGY wal_log OID 42425');
	$node->stop('immediate');

	# Replay syncs this file, once the start-up has.
	$node->configure(fsync => 'on', log_startup_progress_interval => 0);
	$node->disturb(fsync => 'delay', ms => $delay, skip => 1, count => 1, file => 'base/42425/PG_VERSION', process => 'startup');
	$node->start;
	my ($replay, $closing) = slurp_file($node->logfile) =~ /redo done .*? elapsed: ([\d.]+) s.*? total=([\d.]+) s/s;

	# A signal can cut the delay a little short.
	my $rest = 1000 * ($replay + $closing) - 0.9 * $delay;
	cmp_ok($rest, '>', 0, 'one record has held up a recovery');
	$node->reconfigure(fsync => 'off');
	cmp_ok(_cost_of_updates($node), '<', $before + 1.5 * $rest, 'and the others are not blamed');
	return;
}

# The options choose the server, as for launch().
sub run
{
	my (%server) = @_;
	my $node = BulkIO::Cluster->launch(
		'dropping', %server,
		shim => 1,
		init => [ allows_streaming => 1 ],
		settings => {
			log_statement => 'none',
			shared_buffers => '4GB',
			max_prepared_transactions => TABLES
		});
	my $standby = $node->launch_standby('dropping_standby', %server, shim => 1);

	_check_drops($node, $standby);
	_check_databases($node, $standby);
	_check_limit($node, $standby);
	$standby->stop('immediate');
	_check_learning($node);
	$node->stop('immediate');
	return;
}

1;
