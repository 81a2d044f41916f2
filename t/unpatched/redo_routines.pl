# Core's table of redo routines is its own, but for what a limit needs.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant { RECOVERY => 'bulk_io.max_recovery_time', SHUTDOWN => 'bulk_io.max_shutdown_time' };

my $node = BulkIO::Cluster->launch('primary', stock => 1, init => [ allows_streaming => 1 ]);
$node->restart_with(shared_preload_libraries => 'bulk_io_elevator,' . $node->library('redo_spy'));
$node->sql('CREATE TABLE t (n int)');

sub taken_after_crash
{
	my (%settings) = @_;

	$node->configure(%settings);
	$node->sql('INSERT INTO t VALUES (1)');
	unlink $node->data_dir . '/redo_spy';
	$node->crash;
	return slurp_file($node->data_dir . '/redo_spy') =~ s/^0: ?|\n//gr;
}

is(taken_after_crash(), '', 'with no limit, a crash recovery has no entry replaced');
is(taken_after_crash(SHUTDOWN, '1h'), 'start-and-end', 'the limit on shutdown wraps no routine there');
is( taken_after_crash(SHUTDOWN, 0, RECOVERY, '1h'),
	'start-and-end Transaction Storage Database Tablespace RelMap',
	'the limit on recovery wraps those with costly records');
$node->reconfigure(RECOVERY, 0);

my $standby = $node->launch_standby('standby', stock => 1);
my $turn = 0;

sub taken_after_reload
{
	my (%settings) = @_;
	my $file = $standby->data_dir . '/redo_spy';
	my $taken;

	$standby->configure(%settings);
	$standby->reconfigure('redo_spy.turn' => ++$turn);
	$standby->wait_for('the startup process reloads', sub { ($taken) = slurp_file($file) =~ /^$turn: ?(.*)\n/ });
	$node->sql("INSERT INTO t VALUES (-$turn); CREATE TABLE dropped (); DROP TABLE dropped");
	$node->wait_for_replay_catchup($standby);
	is($standby->sql('SELECT min(n) FROM t'), -$turn, 'replay goes on');
	return $taken;
}

is(taken_after_reload(), '', 'with no limit, a standby has no entry replaced');
is(taken_after_reload(RECOVERY, '1h'), 'start-and-end Transaction Database', 'a reload wraps those that drop and copy');
is(taken_after_reload(RECOVERY, 0, SHUTDOWN, '1h'), 'start-and-end Heap', 'or the one that wastes prefetches');
is(taken_after_reload(SHUTDOWN, 0), '', 'and gives them all back');

$standby->restart_with(log_min_messages => 'fatal');
is(taken_after_reload(RECOVERY, '1h'), 'start-and-end Transaction Database', 'a limit needs no log line');

$_->stop for $standby, $node;
done_testing();
