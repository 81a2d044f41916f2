# Yielding, on a disk that the shim makes slow.  What is checked is how much is in
# flight, and how many writes are waited for.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

# The controller's first depth.
use constant FEW => 4;

use constant STARTED => 'bulk-io-writeback-started';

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
	my $clients = IPC::Run::start([ qw(pgbench -n -c2 -R200 -T3600 -f), $script, $address ],
		'>' => '/dev/null');
	$server->wait_until("count(*) = 2 FROM pg_stat_activity WHERE application_name = 'pgbench'");
	return $clients;
}

sub stop_clients
{
	my ($clients) = @_;
	$clients->signal('ALRM');
	$clients->finish;
	return;
}

sub slow_down_commits
{
	my ($how, $ms) = @_;
	$node->disturb(fdatasync => $how, ms => $ms, file => 'pg_wal/*');
	return;
}

sub prepare
{
	my ($pages) = @_;
	$node->heal;
	slow_down_commits(delay => 0);
	$node->checkpoint(yield => 'off');
	$node->dirty('big', 'id < ' . ($pages // 6000));
	$node->disturb(writeback => 'watch', file => $big);
	$node->disturb(writeback_wait => 'delay', ms => 1, file => $big);
	return;
}

# On a loaded machine the clients can be absent, or slow for other reasons, and
# the controller rightly follows them.  So the code may have several tries.
sub comes_true_ok
{
	my ($name, $code) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(eval { $node->wait_for($name, $code); 1 }, $name) || die $@;
}

sub has_ended
{
	my ($session) = @_;
	return $node->sql("SELECT state = 'idle' AND query !~ 'pg_backend_pid' FROM pg_stat_activity WHERE pid = $session->{pid}") eq 't';
}

# Hold the session's checkpoint at its next write.  False if it has ended instead.
sub hold
{
	my ($session) = @_;
	my $is_held;

	$node->attach(STARTED, 'wait');
	$node->wait_for(
		'the checkpoint is held or ends',
		sub {
			$is_held = $node->sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '@{[STARTED]}'");
			return $is_held || has_ended($session);
		});
	return 1 if $is_held;
	$node->detach(STARTED);
	$node->finish($session);
	return 0;
}

# Hold a spread checkpoint that has made so many writes, at a moment when the code
# accepts the number in flight.  Returns its session, or false if none came in time.
sub hold_at_depth
{
	my ($writes, $accepts) = @_;
	my $backup = $node->begin($spread);

	$node->wait_for("$writes writes are made", sub { $node->calls('writeback') >= $writes || has_ended($backup) });
	while (hold($backup))
	{
		my $made = $node->calls('writeback');
		return $backup if $made < 4000 && $accepts->($made - $node->calls('writeback_wait'));
		$node->release(STARTED);
		$node->sql('SELECT pg_sleep(0.1)');
	}
	return 0;
}

# Let the held checkpoint end, and test that it waits for few of the 2,000 or more writes to come.
sub stops_yielding_ok
{
	my ($session, $name, $ms) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->disturb(writeback_wait => 'delay', ms => $ms // 1, file => $big);
	$node->release(STARTED);
	my $is_decided = sub { $node->calls('writeback_wait') >= 1200 || has_ended($session) };
	ok(eval { $node->wait_for('the checkpoint ends', $is_decided, 0.2); $node->calls('writeback_wait') < 1200 }, "$name: by giving up yielding")
	  or die 'the checkpoint goes on yielding';
	return is($node->finish($session), '', "$name: and the checkpoint succeeds");
}

# Begin a checkpoint that would wait so long for each of its writes, and see it yield.
sub begin_yielding
{
	my ($sql, $ms) = @_;
	my $session;

	$node->wait_for(
		'a checkpoint yields',
		sub {
			prepare();
			$node->disturb(writeback_wait => 'delay', ms => $ms, file => $big);
			$session = $node->begin($sql);
			$node->wait_for('it yields or ends', sub { $node->calls('writeback_wait') > 5 || has_ended($session) });
			return 1 if $node->calls('writeback_wait') > 5 && $node->calls('writeback') < 1000;
			$node->heal;
			$node->finish($session);
			return 0;
		});
	return $session;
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

# Small COPYs are bulk work, but their commits stand in for the clients'.
my $small_copy = "COPY commits FROM PROGRAM 'echo 1';";
my $loader = $node->background_psql('postgres');
comes_true_ok(
	'CHECKPOINT expects a stream of small COPYs to go on, and yields',
	sub {
		prepare(500);
		$loader->query_safe($small_copy x 10);
		return $node->checkpoint->{yield_time} > 0;
	});
$loader->quit;

sub is_timed
{
	my ($load, $before) = @_;

	$node->sql(($before // '') . "CHECKPOINT; $load");
	return defined $node->checkpoint->{commit_latency_before};
}

comes_true_ok("a small COPY's commit is timed", sub { is_timed($small_copy) });
ok(!is_timed(q{COPY (SELECT pg_logical_emit_message(true, '', repeat('x', 3000000))) TO '/dev/null'}), "a large one's is not");
ok(!is_timed("SET application_name = pg_restore; BEGIN; $small_copy COMMIT"), "nor is a bulk tool's");
ok(!is_timed('ANALYZE big, commits'), 'nor are the commits within a command');
comes_true_ok('nor is any beside busy clients, even in their session', sub { !is_timed($small_copy, 'INSERT INTO commits VALUES (1);' x 10) });

my $clients = start_clients($node, 'INSERT INTO commits VALUES (1)');

comes_true_ok(
	'with clients, CHECKPOINT yields',
	sub {
		prepare(500);
		$row = $node->checkpoint;
		return $node->calls('writeback_wait') > 200 && $row->{yield_time} > 0;
	});
is($row->{yield_time}, $row->{sleep_time}, 'and its row puts the sleep down to that');

prepare(500);
is($node->checkpoint(yield => 'off')->{yield_time}, 0, 'a session can turn yielding off');
is(scalar $node->calls('writeback_wait'), 0, 'and then nothing waits');

comes_true_ok(
	'bulk_io_flush() yields too',
	sub {
		prepare(500);
		$node->sql("SELECT bulk_io_flush('big')");
		return $node->calls('writeback_wait') > 200 && $node->last_flush->{yield_time} > 0;
	});

# Commits take 40 ms while we write.
my $backup;
comes_true_ok(
	'while commits suffer, a checkpoint with time to spare backs off',
	sub {
		prepare();
		slow_down_commits(contend => 40);
		return $backup = hold_at_depth(500, sub { $_[0] == 1 });
	});
$node->release(STARTED);
$node->wait_ok("limited_by = 'clients' FROM bulk_io_progress", 'and says what limits it');
$node->wait_at('BulkIOYield');

# It is overdue when it is 30 s old, at the latest, which leaves time for 1,000 waits of 30 ms.
hold($backup) or die 'the checkpoint has ended';
$node->reconfigure(checkpoint_timeout => '30s', checkpoint_completion_target => 0.03);
stops_yielding_ok($backup, 'the schedule wins over the clients', 30);
$node->reconfigure(checkpoint_timeout => '1h', checkpoint_completion_target => 0.9, max_wal_size => '160MB');

my $session = begin_yielding('CHECKPOINT', 50);
hold($session) or die 'the checkpoint has ended';
$node->advance_wal(10);
stops_yielding_ok($session, 'WAL wins over the clients');
$node->reconfigure(max_wal_size => '10GB');

# Commits are slow whatever we do.
comes_true_ok(
	'a slow disk that is not our doing does not hold it down',
	sub {
		prepare();
		slow_down_commits(delay => 10);
		return $backup = hold_at_depth(2500, sub { $_[0] > FEW });
	});
$node->reconfigure('bulk_io.yield' => 'off');
stops_yielding_ok($backup, 'a reload turns yielding off');
$node->reconfigure('bulk_io.yield' => 'on');

# This one would take 20 minutes.
$backup = begin_yielding($spread, 200);
$node->restart;
$clients->kill_kill;
$node->finish($backup);
cmp_ok(scalar $node->calls('writeback_wait'), '<', 1000, 'a shutdown does not wait for yielding');

# A checkpoint's row, with a commit of so many milliseconds before it and one during it, if any.
sub row_with_commits
{
	my ($elevator, %ms) = @_;
	my $commit = sub {
		my ($when) = @_;
		return unless $ms{$when};
		slow_down_commits(delay => $ms{$when});
		$node->sql('INSERT INTO commits VALUES (1)');
		$node->heal;
	};

	# The rollback leaves a file to sync.
	$node->sql('CHECKPOINT; BEGIN; INSERT INTO commits VALUES (1); ROLLBACK');
	$node->attach('bulk-io-before-sync', 'wait');
	$commit->('before');
	my $checkpoint = $node->begin("SET bulk_io.elevator = $elevator; CHECKPOINT");
	$node->wait_at('bulk-io-before-sync');
	$commit->('during');
	$node->release('bulk-io-before-sync');
	$node->finish($checkpoint);
	return $node->last_checkpoint;
}

$node->heal;
for my $elevator (qw(sorted off))
{
	$row = row_with_commits($elevator, before => 50);
	cmp_ok($row->{commit_latency_before}, '>=', 50, "$elevator: the row has the commits' latency before");
	is_deeply([ @$row{qw(commit_latency_during commit_latency_max)} ], [ undef, undef ], "$elevator: which is not that during it");

	$row = row_with_commits($elevator, during => 100);
	cmp_ok($row->{commit_latency_during}, '>=', 100, "$elevator: the row has the latency during it");
	cmp_ok($row->{commit_latency_max}, '>=', 100, "$elevator: and at its worst");
	is($row->{commit_latency_before}, undef, "$elevator: which is not that before it");
}

# A standby has no commits.  Its clients read, here from the disk itself.
$node->create_paged_table('cold', 12000);
my $standby = $node->launch_standby('standby', shim => 1,
	settings => { shared_buffers => '32MB', io_method => 'sync', debug_io_direct => 'data',
		allow_in_place_tablespaces => 'on', 'bulk_io.engine' => 'vectored' });
$standby->disturb(write => 'delay', ms => 2, file => $big, process => 'checkpointer');

$clients = start_clients($standby,
	"\\set n random(0, 11999)\nSELECT id FROM cold WHERE ctid = format('(%s,1)', :n)::tid");
comes_true_ok(
	'a restartpoint yields to readers',
	sub {
		$node->dirty('big', 'id < 1000');
		$node->sql('CHECKPOINT');
		$node->wait_for_replay_catchup($standby);
		$row = $standby->checkpoint;
		return $row->{kind} eq 'restartpoint' && $row->{yield_time} > 0;
	});
is($row->{commit_latency_during}, undef, 'and has no commits to time');
stop_clients($clients);

$standby->stop;

$node->append_conf('postgresql.conf', "wal_level = minimal\nmax_wal_senders = 0");
$node->restart;
ok(!is_timed($small_copy), "under wal_level = minimal, no load's commit is timed");

$node->stop_ok;
done_testing();
