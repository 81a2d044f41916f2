# The write rules, and failing I/O, for the worker and the command of an unpatched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant PAGES => 200;

# In milliseconds: a delay that only a signal ends.
use constant FOR_EVER => 3_600_000;

my $node = BulkIO::Cluster->launch(
	'main',
	shim => 1,
	stock => 1,
	init => [ extra => ['--data-checksums'] ],
	settings => { fsync => 'on', wal_level => 'replica', 'bulk_io.min_write_rate' => '100MB', wal_writer_delay => '10s' });
my $redo = 'SELECT redo_lsn FROM pg_control_checkpoint()';
my $version = 0;
my %titles = (timed_checkpoint => 'checkpoint?writer', checkpoint => 'CHECKPOINT');

$node->create_timer;
$node->sql('CREATE EXTENSION pg_buffercache');
$node->create_paged_table('early', 40);
$node->create_paged_table('t', PAGES);
$node->{file} = $node->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");

sub change
{
	my ($prefix) = @_;
	$node->sql(($prefix // '') . 'UPDATE t SET n = n + 1');
	$version++;
	return;
}

sub survives_ok
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$node->heal;
	$node->crash;
	return is($node->sql('SELECT count(*), min(n), max(n) FROM t'), join('|', PAGES, $version, $version), $name);
}

for my $how (sort keys %titles)
{
	$node->worker_pid;
	change();
	$node->disturb(write => 'watch', process => $titles{$how});
	$node->disturb(fsync => 'watch');
	$node->reconfigure('bulk_io.min_write_rate' => '100MB');

	# Core's first write must not be one of t's, or that would request the sync.
	$node->dirty('early');
	$node->$how;
	ok(scalar $node->calls('write'), "$how: the extension writes");
	is(scalar $node->calls('fsync'), 1, "$how: core syncs the file");
	survives_ok("$how: the pages are read back with valid checksums");
}

# Nothing else flushes WAL here before the first page goes out.
change('SET synchronous_commit = off; ');
$node->disturb(write => 'delay', ms => 1000, skip => 1, count => 1, process => 'CHECKPOINT');
my $session = $node->begin('CHECKPOINT');
$node->wait_for('a write has ended', sub { $node->calls('write') > 1 });
cmp_ok($node->newest_lsn_on_disk($node->{file}), '<=', $node->sql("SELECT pg_current_wal_flush_lsn() - '0/0'"),
	'WAL is flushed first');
$node->finish($session);

# A page changes after its copy was taken, and a checkpoint marks it before the write ends.
SKIP:
{
	skip 'core keeps the page locked while it writes', 2 if $node->major < 17;
	$node->reconfigure('bulk_io.elevator' => 'off');
	$node->dirty('t', "ctid < '(20,0)'");
	$node->disturb(write => 'delay', ms => FOR_EVER, count => 1, process => 'CHECKPOINT');
	$session = $node->begin("SET bulk_io.elevator = 'sorted'; CHECKPOINT");
	$node->wait_for('the write has begun', sub { scalar $node->calls('write') });
	$node->sql("UPDATE t SET n = n - 1 WHERE ctid < '(20,0)'");
	$node->dirty('early');
	$node->sql('SELECT time_out()');
	$node->wait_at('CheckpointWriteDelay');

	# The signal ends the delay.  Core is then still napping over "early".
	my $id = $node->checkpoint_after("SELECT pg_cancel_backend($session->{pid})")->{id};
	$node->finish($session);

	# The cancelled command's own checkpoint follows, and would write what the first had missed.
	$node->wait_until("max(id) > $id FROM bulk_io_checkpoints");
	cmp_ok($node->last_checkpoint->{buffers_left_to_core}, '<', 10, "a checkpoint's mark outlives an older write");
	survives_ok("a checkpoint's mark outlives an older write, and so does the change");
	$node->reconfigure('bulk_io.elevator' => 'tablespace_rr');
}

for my $error (qw(ENOSPC EIO))
{
	change();
	$node->disturb(write => $error, skip => 1, process => 'CHECKPOINT');
	$session = $node->begin("CHECKPOINT;\nSELECT pg_sleep(3600)");
	$node->wait_at('PgSleep');
	is($node->sql("SELECT count(*) FROM pg_buffercache WHERE pinning_backends > 0 AND relfilenode = pg_relation_filenode('t')"),
		0, "$error: a failed command leaves no pin");
	cmp_ok($node->checkpoint(elevator => 'off')->{buffers_left_to_core}, '>', 0, "$error: core writes what it left");
	$node->sql("SELECT pg_cancel_backend($session->{pid})");
	like($node->finish($session), qr/ERROR: +could not write/, "$error: the command says why");
}
survives_ok('nothing is lost to failed commands');

# I/O that the worker took with it would hang the checkpoint.
my $worker = $node->worker_pid;
change();
$node->disturb(write => 'EIO', process => $titles{timed_checkpoint});
$node->sql('SELECT time_out()');
$node->wait_for('the worker has gone', sub { !kill 0, $worker });
my $timed_out;
$node->psql('postgres', 'SET bulk_io.elevator = off; CHECKPOINT', timeout => $node->TIMEOUT, timed_out => \$timed_out);
ok(!$timed_out, 'core finishes after the worker has failed') or die 'the checkpointer hangs';
isnt($node->worker_pid, $worker, 'and another worker starts');
survives_ok('nothing is lost to a failed worker');

$node->restart_with(data_sync_retry => 'on');
$node->worker_pid;
change();
my $before = $node->sql($redo);
my $rows = $node->sql('SELECT count(*) FROM bulk_io_checkpoints');
$node->disturb(fsync => 'EIO', count => 1);
$node->sql('SELECT time_out()');
$node->wait_until('failed_checkpoints = 1 AND NOT EXISTS (TABLE bulk_io_progress) FROM bulk_io_totals');
is($node->sql("SELECT count(*), ($redo) FROM bulk_io_checkpoints"), "$rows|$before", 'a failed checkpoint is counted, and gets no row');
$node->heal;

# A waiting sync_file_range() takes the error that core's fsync should get.
sub paced_checkpoint
{
	change();
	return $node->messages("SET bulk_io.max_write_rate = '1GB'; CHECKPOINT");
}
$node->move_to('no cachestat');
$node->disturb(writeback_wait => 'watch');
paced_checkpoint();
is(scalar $node->calls('writeback_wait'), 0, 'under data_sync_retry, nothing waits for writeback');

$node->heal;
$node->move_to('this kernel', data_sync_retry => 'off');
$node->disturb(writeback => 'watch');
$node->disturb(writeback_wait => 'watch');
paced_checkpoint();
ok(scalar $node->calls('writeback'), 'a paced command starts writeback');
SKIP:
{
	skip 'this kernel has no cachestat()', 1 if $node->status('page_cache') =~ /(refuses|forbids) cachestat/;
	is(scalar $node->calls('writeback_wait'), 0, 'and leaves its errors to the fsync');
}

# A worker has no transaction by which the checkpointer would know it.
$node->move_to('no cachestat', 'bulk_io.max_write_rate' => '1GB');
my %waiters = (
	session => sub { $node->begin("SELECT bulk_io_flush('t')") },
	worker => sub { $node->worker_pid; $node->begin('SELECT time_out()') });
for my $waiter (sort keys %waiters)
{
	$node->sql('CHECKPOINT');
	$before = $node->sql($redo);
	$node->dirty('early');
	change();
	$node->disturb(writeback_wait => 'delay', ms => FOR_EVER, count => 1);
	$session = $waiters{$waiter}->();
	$node->wait_for("the $waiter waits", sub { scalar $node->calls('writeback_wait') });

	$node->disturb(fsync => 'watch');
	my $second = $node->begin('SET bulk_io.elevator = off; CHECKPOINT');
	$node->wait_for('the file is synced', sub { scalar $node->calls('fsync') });

	# Each switch makes a new WAL file, which takes ControlFileLock.
	$node->sql('SET statement_timeout = ' . 1000 * $node->TIMEOUT . ';' . 'UPDATE early SET n = n + 1; SELECT pg_switch_wal();' x 8);
	is($node->sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event ~ 'Extension|BulkIOWriteback' AND state = 'active'"),
		1, 'WAL grows during such a wait')
	  if $waiter eq 'session';
	$node->sql('SELECT pg_sleep(1)');
	is($node->sql($redo), $before, "without cachestat(), no checkpoint completes during such a wait of a $waiter");

	# The signal ends the delay.
	$node->reload;
	$node->finish($_) for $session, $second;
	isnt($node->sql($redo), $before, "one does once the $waiter has its answer");
}

# One wait after another must not add up to a delay without end.  These take 100 s.
$node->reconfigure('bulk_io.max_write_rate' => 0);
change();
$node->disturb(writeback_wait => 'delay', ms => 500, process => 'SELECT');
$session = $node->begin("SET bulk_io.yield = off; SET bulk_io.max_iops = 1000000; SET bulk_io.combine_limit = 1; SELECT bulk_io_flush('t')");
$node->wait_for('the flush waits', sub { scalar $node->calls('writeback_wait') });

# One could slip through by luck.
$node->sql('SET bulk_io.elevator = off;' . 'CHECKPOINT;' x 8);
is($node->sql("SELECT state FROM pg_stat_activity WHERE pid = $session->{pid}"), 'active', 'a checkpoint completes between the waits of a flush');
$node->heal;
$node->finish($session);

$node->disturb(writeback_wait => 'EIO', count => 1);
my $offset = -s $node->logfile;
paced_checkpoint();
ok($node->log_contains(qr/PANIC: +could not write back file/, $offset), 'and a lost write is a PANIC') or die 'the server carried on';
$node->recover;
survives_ok('from which it recovers');

done_testing();
