# WAL files are made before they are needed, and whatever goes wrong, core only makes its own.
use strict;
use warnings FATAL => 'all';

use BulkIO::Client qw(start_client stop_client let_worker_look);
use BulkIO::Cluster;
use BulkIO::Strace;
use BulkIO::WalFiles qw(wal_files current_file files_ahead files_made temporary_file switch_files wait_for_files);
use PostgreSQL::Test::Utils;
use Test::More;

use constant { FILE_BYTES => 4 * 1024 * 1024, FOR_EVER_MS => 3_600_000 };

# The least lead is eight such files.
my $node = BulkIO::Cluster->launch(
	'main',
	stock => 1,
	shim => 1,
	init => [ extra => ['--wal-segsize=4'] ],
	settings => { fsync => 'on', min_wal_size => '8MB', wal_level => 'replica', recovery_init_sync_method => 'syncfs' });
my $folder = $node->data_dir . '/pg_wal';
my $temporary = temporary_file($node);
my $client;

$node->sql('CREATE TABLE marks ()');

sub turn { return $node->reconfigure('bulk_io.preallocate_wal' => $_[0]) }

# Turn it off, and use up the files that it has made.
sub start_afresh
{
	turn('off');
	$node->heal;
	$node->wait_for('the worker has stopped', sub { !-e $temporary && $node->sql('TABLE bulk_io_activity') eq '' });
	switch_files($node, 1) while files_ahead($node);
	return;
}

# Turn it on, and return once the worker is stuck in an fsync of such a file.
sub hold_worker_at
{
	my ($file) = @_;

	# A signal ends the delay, so the reload comes first.
	$node->disturb(write => 'delay', ms => 50, file => 'pg_wal/xlogtemp.bulk_io');
	turn('on');
	$node->disturb(fsync => 'delay', ms => FOR_EVER_MS, count => 1, file => $file, process => 'worker');
	unlink "$node->{rules}/write";
	$node->wait_for('the worker syncs', sub { scalar $node->calls('fsync') });
	return;
}

# The signal is repeated, as it may come before the sleep.
sub release_worker
{
	my ($worker, $until) = @_;
	$node->wait_for('the worker goes on', sub { kill 'HUP', $worker; $until->() });
	return;
}

$node->restart_with('bulk_io.preallocate_wal' => 'on');
let_worker_look();
is(files_made($node), 0, 'with no clients, no file is made');

# Wait for the code to return true, unless a file is replaced first.
my (%inodes, @replaced);

sub watch_files_until
{
	my ($test) = @_;
	$node->wait_for(
		'files are made',
		sub {
			push @replaced, grep { my $inode = (stat "$folder/$_")[1]; ($inodes{$_} //= $inode) != $inode } wal_files($node);
			return @replaced || $test->();
		});
	return;
}

start_afresh();
turn('on');
$client = start_client($node);
watch_files_until(sub { files_ahead($node) >= 8 });
my $made = files_made($node);
$node->disturb(write => 'watch', file => 'pg_wal/xlogtemp.[0-9]*');
switch_files($node, 3);
watch_files_until(sub { files_made($node) > $made + 1 });
is_deeply(\@replaced, [], 'no file is ever replaced');
is(scalar $node->calls('write'), 0, 'core uses them, and makes none');
$node->wait_ok("sum(writes) > 0 FROM pg_stat_io WHERE backend_type = 'background worker' AND context = 'init'", 'pg_stat_io counts the work')
  if $node->major >= 18;
stop_client($node, $client);

{
	my $strace = BulkIO::Strace->start($node, qw(fsync pwrite64 pwritev /^rename));
	my $worker = $node->worker_pid;

	start_afresh();
	turn('on');
	$client = start_client($node);
	wait_for_files($node, 2);
	my @calls = map { /^$worker +(pwrite|fsync|rename).*?pg_wal\/?(xlogtemp|0|)/ ? "$1 $2" : () } split /\n/, slurp_file($strace->{file});
	like(
		join(',', @calls),
		qr/^(pwrite xlogtemp,){4,}fsync xlogtemp,rename xlogtemp,fsync 0,fsync (,|$)/,
		'it is written in pieces; the file, its name and its folder are synced in turn');
	is_deeply([ grep { slurp_file("$folder/$_") ne "\0" x FILE_BYTES } files_ahead($node) ], [], 'each is whole, and all zeroes');
	is((stat "$folder/" . (files_ahead($node))[0])[2], (stat "$folder/" . current_file($node))[2], "and has the mode of core's");
	stop_client($node, $client);
	$strace->stop;
}

$node->start;
$client = start_client($node);
for my $case ([ write => 'ENOSPC' ], [ write => 'short' ], [ writeback_wait => 'EIO' ], [ fsync => 'EIO' ])
{
	my ($call, $fault) = @$case;

	start_afresh();
	$node->disturb($call => $fault, file => 'pg_wal/xlogtemp.bulk_io');
	turn('on');
	$node->wait_for('the attempt ends', sub { files_ahead($node) || ($node->calls($call) && !-e $temporary) });
	is(scalar files_ahead($node), 0, "$call fails: the file gets no name ($fault)");
	$node->wait_ok("state = 'problem' AND detail ~ 'Could not .* new WAL file' FROM bulk_io_status() WHERE feature = 'preallocate_wal'",
		"$call fails: the status says so ($fault)");
}
like($node->log_content, qr/LOG: +bulk_io could not write a new WAL file: No space/, 'so does the log');

start_afresh();
my $worker = $node->worker_pid;
hold_worker_at('pg_wal/xlogtemp.bulk_io');
switch_files($node, 24);
$node->sql('SET bulk_io.elevator = off; CHECKPOINT');
my $oldest = (wal_files($node))[0];
release_worker($worker, sub { files_ahead($node) >= 4 || (wal_files($node))[0] lt $oldest });
is((wal_files($node))[0], $oldest, 'overtaken: it gets no name behind the insert position');

start_afresh();
hold_worker_at('pg_wal/xlogtemp.bulk_io');
my $checkpointer = $node->checkpointer_pid;
$node->disturb(fsync => 'delay', ms => FOR_EVER_MS, count => 1, file => 'pg_control', process => 'checkpointer');
my $checkpoint = $node->begin('SET bulk_io.elevator = off; CHECKPOINT');
$node->wait_for('the checkpointer holds the lock', sub { scalar $node->calls('fsync') });
release_worker($worker, sub { $node->sql("SELECT wait_event FROM pg_stat_activity WHERE pid = $worker") eq 'ControlFile' });
is(scalar files_ahead($node), 0, "it is named only under core's lock");
$node->wait_for('the checkpointer goes on', sub { kill 'HUP', $checkpointer; files_ahead($node) });
$node->finish($checkpoint);

start_afresh();
hold_worker_at('pg_wal/0*');
my $rows = $node->sql('INSERT INTO marks DEFAULT VALUES; SELECT count(*) FROM marks');
pass('while its name is being synced, commits go on');
my $inode = (stat "$folder/" . (files_ahead($node))[0])[1];
my $writer = $node->begin('SELECT pg_switch_wal(); INSERT INTO marks DEFAULT VALUES');
my $has_committed = sub { $node->sql('SELECT count(*) FROM marks') > $rows };
my $waits = sub { slurp_file('/proc/locks') =~ /BREAKING.*:$inode / };
$node->wait_for('WAL reaches the file', sub { $waits->() || $has_committed->() });
ok($waits->(), 'no commit goes into a file whose name is not durable');
release_worker($worker, sub { !$waits->() });
$node->finish($writer);
ok($has_committed->(), 'until it is');
is($node->worker_pid, $worker, 'the worker has survived all that');

for my $mode (qw(fast immediate))
{
	start_afresh();
	$node->disturb(write => 'delay', ms => 500, file => 'pg_wal/xlogtemp.bulk_io');
	turn('on');
	$node->wait_for('a file is half made', sub { -e $temporary });
	$rows = $node->sql('SELECT count(*) FROM marks');
	stop_client($node, $client);
	$node->configure('bulk_io.preallocate_wal' => 'off');
	$node->stop($mode);
	$node->start;
	ok(!-e $temporary, "a half-made file does not outlast a $mode stop");
	is($node->sql('SELECT count(*) FROM marks'), $rows, 'and every commit does');
	$client = start_client($node);
}

for my $setting (qw(wal_init_zero wal_recycle bulk_io.enabled))
{
	start_afresh();
	$node->reconfigure($setting => 'off', 'bulk_io.preallocate_wal' => 'on');
	let_worker_look();
	is(scalar files_ahead($node), 0, "none is made with $setting off");
	like($node->status('preallocate_wal'), qr/^f\|.*$setting/, 'and the status says why');
	$node->reconfigure($setting => 'on', 'bulk_io.preallocate_wal' => 'off');
}

# The last checkpoint began in the current file, which leaves room for four more.
$node->reconfigure(max_wal_size => '20MB', wal_recycle => 'off');
$node->sql('CHECKPOINT');
$node->reconfigure(wal_recycle => 'on', 'bulk_io.preallocate_wal' => 'on');
wait_for_files($node, 4);
let_worker_look();
is(scalar files_ahead($node), 4, 'max_wal_size bounds the files');

stop_client($node, $client);
$node->stop_ok;
done_testing();
