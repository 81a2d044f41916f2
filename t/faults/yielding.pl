# Yielding, on a disk that the shim makes slow.  What is checked is how much is
# in flight, and latencies only from below, so a slow machine passes.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty);
use IPC::Run;
use List::Util qw(max min);
use PostgreSQL::Test::Utils;
use Test::More;

# The law's first depth.
use constant FEW => 4;

# A spread checkpoint has an hour, and no sleeps but for the clients.
my $node = launch_faulty(
	'main',
	init => [ allows_streaming => 1 ],
	settings => {
		shared_buffers => '128MB',
		'bulk_io.min_write_rate' => '100GB',
		'bulk_io.combine_limit' => 1,
		log_statement => 'none'
	});
my $spread = "SELECT pg_backup_start('test', false)";

$node->create_paged_table('big', 6000);
$node->sql('CREATE TABLE commits (n int); CHECKPOINT');
my $big = $node->sql("SELECT pg_relation_filepath('big')");

sub start_clients
{
	my ($server, $statement) = @_;
	my $script = PostgreSQL::Test::Utils::tempdir() . '/script';

	append_to_file($script, $statement);
	my $address = $server->connstr('postgres') . ' application_name=pgbench';
	my $clients = IPC::Run::start([ qw(pgbench -n -c2 -R200 -T600 -f), $script, $address ],
		'>' => '/dev/null');
	$server->wait_until("count(*) = 2 FROM pg_stat_activity WHERE application_name = 'pgbench'");
	$server->sql('SELECT pg_sleep(0.5)');
	return $clients;
}

sub stop_clients
{
	my ($clients) = @_;
	$clients->signal('ALRM');
	$clients->finish;
	return;
}

sub slow_down
{
	my ($server) = @_;
	$server->disturb(writeback => 'watch', file => $big);
	$server->disturb(writeback_wait => 'delay', ms => 1, file => $big);
	return;
}

sub prepare
{
	my ($pages) = @_;
	$node->heal;
	$node->checkpoint(yield => 'off');
	$node->dirty('big', 'id < ' . ($pages // 6000));
	slow_down($node);
	return;
}

# The writes in flight at some moments, once so many have been made.
sub depths_after
{
	my ($writes) = @_;
	my @depths;

	$node->wait_for("$writes writes are made", sub { $node->calls('writeback') >= $writes });
	for (1 .. 5)
	{
		$node->attach('bulk-io-writeback-started', 'wait');
		$node->wait_at('bulk-io-writeback-started');
		push @depths, $node->calls('writeback') - $node->calls('writeback_wait');
		$node->release('bulk-io-writeback-started');
		$node->sql('SELECT pg_sleep(0.1)');
	}
	return @depths;
}

like($node->status('yield'), qr/^t\|/, 'it is on by default');

prepare();
my $row = $node->checkpoint;
is(scalar $node->calls('writeback_wait'), 0, 'with no clients, a checkpoint waits for nothing');
is_deeply([ @$row{qw(yield_time throttle_time commit_latency_during commit_latency_max)} ],
	[ 0, 0, undef, undef ], 'and its row says so');

prepare();
$node->sql("UPDATE big SET n = n WHERE ctid = '(0,1)';" x 20 . 'CHECKPOINT');
is(scalar $node->calls('writeback_wait'), 0, 'the session that waits for it is no client');

my $clients = start_clients($node, 'INSERT INTO commits VALUES (1)');

prepare(500);
is($node->checkpoint(yield => 'off')->{yield_time}, 0, 'a session can turn yielding off');
is(scalar $node->calls('writeback_wait'), 0, 'and then nothing waits');

prepare(500);
$row = $node->checkpoint;
ok($row->{yield_time} > 200 && $row->{yield_time} == $row->{sleep_time}, 'with clients, CHECKPOINT yields')
  or diag explain $row;

prepare(500);
$node->sql("SELECT bulk_io_flush('big')");
cmp_ok($node->last_flush->{yield_time}, '>', 200, 'so does bulk_io_flush()');

# Commits take 40 ms while we write.
prepare();
$node->disturb(fdatasync => 'contend', ms => 40, file => 'pg_wal/*');
my $backup = $node->begin($spread);
is(min(depths_after(500)), 1, 'while commits suffer, a checkpoint with time to spare backs off');
is($node->sql('SELECT limited_by FROM bulk_io_progress'), 'clients', 'and says what limits it');
$node->wait_at('BulkIOYield');

# The shim slows each wait, and only an overdue checkpoint makes none.
$node->disturb(writeback_wait => 'delay', ms => 20, file => $big);
$node->reconfigure(checkpoint_timeout => '30s', checkpoint_completion_target => 0.03);
is($node->finish($backup), '', 'the schedule wins over the clients');
cmp_ok(scalar $node->calls('writeback_wait'), '<', 1000, 'by giving up yielding');
$node->reconfigure(checkpoint_timeout => '1h', checkpoint_completion_target => 0.9, max_wal_size => '160MB');

prepare();
$node->disturb(writeback_wait => 'delay', ms => 5, file => $big);
my $session = $node->begin('CHECKPOINT');
$node->wait_for('it yields', sub { $node->calls('writeback_wait') > 20 });
$node->advance_wal(10);
$node->finish($session);
cmp_ok(scalar $node->calls('writeback_wait'), '<', 5000, 'WAL wins over the clients');
$node->reconfigure(max_wal_size => '10GB');

# Commits are slow whatever we do.
prepare();
$node->disturb(fdatasync => 'delay', ms => 10, file => 'pg_wal/*');
$backup = $node->begin($spread);
cmp_ok(max(depths_after(2500)), '>', FEW, 'a slow disk that is not our doing does not hold it down');
$node->reconfigure('bulk_io.yield' => 'off');
$node->finish($backup);
cmp_ok(scalar $node->calls('writeback_wait'), '<', 6000, 'a reload turns yielding off');
$node->reconfigure('bulk_io.yield' => 'on');

for my $elevator (qw(sorted off))
{
	$node->disturb(fdatasync => 'delay', ms => 5, file => 'pg_wal/*');
	$node->sql('CHECKPOINT; SELECT pg_sleep(0.5)');
	$node->attach('bulk-io-before-sync', 'wait');
	$session = $node->begin("SET bulk_io.elevator = $elevator; CHECKPOINT");
	$node->wait_at('bulk-io-before-sync');
	$node->disturb(fdatasync => 'delay', ms => 300, file => 'pg_wal/*');
	$node->sql('SELECT pg_sleep(4)');
	$node->disturb(fdatasync => 'watch', file => 'pg_wal/*');
	$node->release('bulk-io-before-sync');
	$node->finish($session);

	$row = $node->last_checkpoint;
	cmp_ok($row->{commit_latency_before}, '>=', 5, "$elevator: the row has the commits' latency before");
	cmp_ok($row->{commit_latency_during}, '>', $row->{commit_latency_before}, "$elevator: during");
	cmp_ok($row->{commit_latency_max}, '>=', 300, "$elevator: and at its worst");
}

prepare();
$node->disturb(writeback_wait => 'delay', ms => 20, file => $big);
$backup = $node->begin($spread);
$node->wait_for('it yields', sub { $node->calls('writeback_wait') > 20 });
$node->restart_with;
$clients->kill_kill;
$node->finish($backup);
cmp_ok(scalar $node->calls('writeback_wait'), '<', 1000, 'a shutdown does not wait for yielding');

# A standby has no commits.  Its clients read, here from the disk itself.
$node->heal;
$node->create_paged_table('cold', 12000);
my $standby = $node->launch_standby('standby', shim => 1,
	settings => { shared_buffers => '32MB', io_method => 'sync', debug_io_direct => 'data',
		allow_in_place_tablespaces => 'on', 'bulk_io.engine' => 'vectored' });
$standby->disturb(write => 'delay', ms => 2, file => $big, process => 'checkpointer');

$clients = start_clients($standby,
	"\\set n random(0, 11999)\nSELECT id FROM cold WHERE ctid = format('(%s,1)', :n)::tid");
$node->dirty('big', 'id < 1000');
$node->sql('CHECKPOINT');
$node->wait_for_replay_catchup($standby);
$row = $standby->checkpoint;
is("$row->{kind} " . ($row->{yield_time} > 0), 'restartpoint 1', 'a restartpoint yields to readers');
is($row->{commit_latency_during}, undef, 'and has no commits to time');
stop_clients($clients);

$standby->stop;
$node->stop_ok;
done_testing();
