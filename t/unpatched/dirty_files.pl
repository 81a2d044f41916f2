# The list of dirty files has the files that changed, and its cost follows them.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Strace;
use File::Find qw(find);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

# The files that this test makes have numbers that no relation reaches.
use constant { FIRST => 900_000_000, IDLE => 5000, CAPACITY => 65_536 };

my $node = BulkIO::Cluster->launch(
	'primary',
	stock => 1,
	shim => 1,
	init => [ allows_streaming => 1 ],
	settings => { fsync => 'on', log_statement => 'none', recovery_init_sync_method => 'syncfs' });
my $standby = $node->launch_standby('standby', stock => 1);
my $folder = 'base/' . $node->sql("SELECT oid FROM pg_database WHERE datname = 'postgres'");
my $next = FIRST;
my $strace;

sub change
{
	append_to_file($node->data_dir . "/$_", 'x' x 8192) for @_;
	return @_;
}

sub unused { return map { "$folder/" . $next++ } 1 .. $_[0] }

# A session's walk gives up after a while, so it gets files that it comes to first.
sub unused_global { return map { 'global/' . $next++ } 1 .. $_[0] }

# Links are cheap, and share a modification time that is long past.
sub add_idle_files
{
	my ($cluster) = @_;
	my $original = $cluster->basedir . '/idle';

	append_to_file($original, '');
	utime 1, 1, $original or die "could not age a file: $!";
	link $original, $cluster->data_dir . "/$folder/" . (FIRST - $_) or die "could not link: $!" for 1 .. IDLE;
	return;
}

sub is_idle { return $_[0] =~ m{/(\d+)$} && $1 < FIRST && $1 >= FIRST - IDLE }

sub count_files
{
	my ($cluster) = @_;
	my $files = 0;

	find({ follow_fast => 1, no_chdir => 1, wanted => sub { $files++ if m{/\d+(_[a-z]+)?(\.\d+)?$} && -f } },
		map { $cluster->data_dir . "/$_" } qw(base global pg_tblspc));
	return $files;
}

sub await_status
{
	my ($cluster, $pattern, $name) = @_;
	my $status;

	eval { $cluster->wait_for($name, sub { ($status = $cluster->status('dirty_files')) =~ $pattern }, 0.2); 1 } or note $@;
	like($status, $pattern, $name);
	return;
}

sub await_count
{
	my ($cluster, $name) = @_;
	my $files = count_files($cluster);
	return await_status($cluster, qr/^t\|The worker watches $files files, [^.]*\.$/, $name);
}

sub changed { return ($_[0]->status('dirty_files') =~ /of which (\d+)/)[0] }

# Checkpoint until nothing is left of what has been written so far.  The pause lets the
# worker read the events of the checkpoint's own writes.
sub settle
{
	$node->wait_for('the list is empty', sub { $node->sql('CHECKPOINT; SELECT pg_sleep(0.3); TABLE bulk_io_backlog'); changed($node) == 0 });
	return;
}

# Run a CHECKPOINT that drains.  Returns the files that its session has sent to
# the disk or found clean, and how often it has looked at an idle file.
sub drain
{
	my $pid;
	my @calls = $strace->calls_during(sub { $pid = $node->sql("SET bulk_io.max_write_rate = '1GB'; CHECKPOINT; SELECT pg_backend_pid()") });

	@calls = grep { $_->{pid} == $pid } @calls;
	return ({ map { $_->{path} => 1 } grep { $_->{call} eq 'lseek' } @calls }, scalar grep { is_idle($_->{path}) } @calls);
}

# $walks says whether the session should have had to list the idle files, if there are any.
sub drains
{
	my ($files, $walks, $name) = @_;
	my ($drained, $looks) = drain();

	is_deeply([ grep { !$drained->{$_} } @$files ], [], "$name: the drain gets the changed files");
	is_deeply([ grep { is_idle($_) } keys %$drained ], [], "$name: and no idle one");
	is($looks > 0 ? 1 : 0, $walks, "$name: " . ($walks ? 'by a walk' : 'without a walk')) if defined $walks;
	return $drained;
}

sub inotify_instances
{
	return scalar grep { my $target = readlink; defined $target && $target =~ /inotify/ } glob '/proc/' . $node->worker_pid . '/fd/*';
}

sub trace { return $strace = BulkIO::Strace->start($node, qw(lseek %stat %fstat)) }

# While the files are few, no write pays for a watch.
trace();
await_status($node, qr/^t\|The data directory is listed/, 'few files are not watched');
is(inotify_instances(), 0, 'and take no inotify instance');
drains([ change(unused_global(3)) ], undef, 'few files');

add_idle_files($node);
$node->create_paged_table('t', 1);
await_count($node, 'the worker notices that they have become many');
is(inotify_instances(), 1, 'and takes one instance');

settle();
my @old = change(unused(3), "$folder/" . $next++ . '_fsm', "$folder/" . $next++ . '.1', unused_global(1));
await_status($node, qr/of which 6 have/, 'changes are counted');
drains(\@old, 0, 'many files');
settle();
my $drained = drains([ change($old[0]) ], 0, 'after a checkpoint');
ok(!$drained->{ $old[1] }, 'a file that has been synced is gone from the list');

settle();
change("$folder/t3_" . $next++, $old[0]);
await_status($node, qr/of which 1 have/, 'a temporary relation is left alone');
$node->sql('SELECT bulk_io_reset()');
is(changed($node), 1, 'a reset of the statistics leaves the list as it is');
unlink $node->data_dir . "/$old[0]" or die "could not remove a file: $!";
await_status($node, qr/of which 0 have/, 'a removed file leaves the list');
await_count($node, 'and the count');

add_idle_files($standby);
$standby->restart_with(shared_buffers => '1MB');
await_count($standby, 'a standby watches too');
my $restartpoint = sub {
	$node->sql('CHECKPOINT');
	$node->wait_for_replay_catchup($standby);
	$standby->sql('CHECKPOINT');
	return changed($standby) == 0;
};
$node->wait_for('the list is empty', $restartpoint);
$node->create_paged_table('replayed', 300);
await_status($standby, qr/of which [1-9]/, "replay's writes are listed");
ok(eval { $node->wait_for('the list is empty', $restartpoint); 1 }, 'and restartpoints end them');
$standby->stop('immediate');

# A checkpoint that has only begun has synced nothing.
my $checkpointer = $node->checkpointer_pid;
$node->create_timer;
$node->create_paged_table('slow', 2000);
my $was_drained;

# A file also leaves the list if writeback cleans it meanwhile.
for (my $tries = 3; $tries > 0 && !$was_drained; $tries--)
{
	$node->reconfigure('bulk_io.elevator' => 'off');
	$node->dirty('slow');
	change($old[1]);
	$node->sql('SELECT pg_sleep(0.5)');
	$node->sql('SELECT time_out()');
	$node->wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE pid = $checkpointer AND wait_event = 'CheckpointWriteDelay')");
	$node->reconfigure('bulk_io.elevator' => 'sorted');
	$was_drained = drains([], 0, 'with a checkpoint begun')->{ $old[1] };
}
ok($was_drained, 'during a checkpoint: the drain gets the changed files');

my $location = PostgreSQL::Test::Utils::tempdir_short;
my @elsewhere;
$node->create_tablespace('in_place');
$node->sql("CREATE TABLESPACE linked LOCATION '$location'");
$node->sql('CREATE DATABASE other');
for my $place ([ other => 'pg_default' ], [ postgres => 'in_place' ], [ other => 'linked' ])
{
	$node->create_paged_table("in_$place->[1]", 1, database => $place->[0], tablespace => $place->[1]);
	push @elsewhere, $node->sql("SELECT pg_relation_filepath('in_$place->[1]')", $place->[0]) =~ s/\d+$/$next++/er;
}
settle();
change(@elsewhere);
await_status($node, qr/of which 3 have/, 'a new database and new tablespaces are watched');
unlink map { $node->data_dir . "/$_" } @elsewhere;
$node->sql('DROP DATABASE other');
$node->sql('DROP TABLESPACE linked');
$node->sql("CREATE TABLESPACE again LOCATION '$location'");
$node->create_paged_table('again', 1, tablespace => 'again');
my $again = $node->sql("SELECT pg_relation_filepath('again')") =~ s/\d+$/$next++/er;
settle();
change($again);
await_status($node, qr/of which 1 have/, "and so is a tablespace in a dropped one's place");

# The kernel merges an event only with the one before it.
settle();
my $worker = $node->worker_pid;
my $queue = slurp_file('/proc/sys/fs/inotify/max_queued_events') + 0;
my @busy = map { $node->data_dir . "/$_" } unused(2);
$node->freeze_worker;
append_to_file($busy[ $_ % 2 ], 'x') for 0 .. $queue;
my @missed = change(unused(3));
kill 'CONT', $worker;
await_count($node, 'what an overflow has hidden is counted');
drains(\@missed, 0, 'after an overflow');

$node->freeze_worker;
$node->sql('SELECT pg_sleep(1.1)');
my @unread = change(unused_global(3));
drains(\@unread, 1, 'a worker that is stuck');
kill 'CONT', $worker;

# The estimates need the list several times a second.
$node->reconfigure('bulk_io.max_shutdown_time' => '10s', 'bulk_io.max_recovery_time' => '10s');
$node->wait_until('bool_and(estimated_time IS NOT NULL) FROM bulk_io_deadlines');
settle();
my ($clean) = change(unused(1));
my $opens_it = sub { grep { $_->{path} eq $clean } $strace->calls_during(sub { $node->sql('SELECT pg_sleep(0.3); TABLE bulk_io_backlog') }) };
$node->wait_for('a changed file is counted', $opens_it);
my @calls = $strace->calls_during(sub { $node->sql('SELECT pg_sleep(0.25); TABLE bulk_io_backlog') for 1 .. 8 });
is(scalar(grep { is_idle($_->{path}) } @calls), 0, 'the limits look at no idle file');
SKIP:
{
	skip 'the kernel will not count dirty pages', 2 if $node->status('page_cache') =~ /^f/;
	PostgreSQL::Test::Utils::system_or_bail('sync', $node->data_dir . "/$clean");
	ok(eval { $node->wait_for('it is left alone', sub { !$opens_it->() && !$opens_it->() }); 1 }, 'nor at one that has been found clean');
	drains([ change($clean) ], 0, 'a clean file that changes again');
}
$node->reconfigure('bulk_io.max_shutdown_time' => 0, 'bulk_io.max_recovery_time' => 0);

$node->reconfigure('bulk_io.enabled' => 'off');
$node->sql('CREATE TABLE made_while_off ()');
await_count($node, 'while the extension is off, the watching goes on, for the causes of stalls');
$node->reconfigure('bulk_io.enabled' => 'on');

for my $case ([ 'kill only inotify_init1', 'filter forbids inotify_init1' ], [ 'EPERM only inotify_add_watch', 'host refuses inotify_add_watch' ])
{
	$strace->stop;
	$node->{filter} = $case->[0];
	trace();
	drains([ change(unused_global(3)) ], 1, $case->[0]);
	like($node->status('dirty_files'), qr/^f\|.*$case->[1].*list the whole data directory/, "$case->[0]: the status has the cause and the cost");
}
$strace->stop;
delete $node->{filter};

$node->configure(max_worker_processes => 0);
trace();
drains([ change(unused_global(3)) ], 1, 'no worker');
like($node->status('dirty_files'), qr/^f\|The worker.* is not running/, 'no worker: the status says so');
$strace->stop;
$node->configure(max_worker_processes => 8);

$node->{shims} = ['no_watches'];
$node->{file} = '';
for my $case ([ inotify_init1 => 'EMFILE', 0, 'max_user_instances' ], [ inotify_add_watch => 'ENOSPC', 2, 'max_user_watches' ])
{
	my ($call, $error, $skip, $setting) = @$case;

	$node->disturb($call => $error, skip => $skip);
	$node->restart;
	await_status($node, qr/^f\|.*raise fs.inotify.$setting/, "$setting: the status names it");
	is(inotify_instances(), 0, "$setting: nothing is kept");
	$node->heal;
}
await_count($node, 'the worker tries again');

# Files for which there is no room are counted, and listed once there is.
settle();
my @originals = map { $node->data_dir . "/$_" } change(unused(2));
link $originals[ $_ % 2 ], $node->data_dir . "/$folder/" . $next++ or die "could not link: $!" for 1 .. CAPACITY + 98;
await_status($node, qr/of which @{[ CAPACITY + 100 ]} have.*no room for 100 /, 'beyond its capacity, the list counts the files');
settle();
await_count($node, 'and checkpoints empty it');

done_testing();
