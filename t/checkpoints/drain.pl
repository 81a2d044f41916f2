# What others left in the kernel's cache goes out in pieces, before the fsyncs.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Strace;
use List::Util qw(max);
use Test::More;

use constant PAGES => 1000;

# The kernel, or anyone's sync, may write the cache back first.  So often running is our fault.
use constant TRIES => 10;

my $node = BulkIO::Cluster->launch('main', shim => 1, settings => { fsync => 'on', 'bulk_io.engine' => 'vectored' });
$node->sql('CREATE EXTENSION pg_buffercache');
$node->create_paged_table('t', PAGES);
my $file = $node->sql("SELECT pg_relation_filepath('t'); CHECKPOINT");
my $strace = BulkIO::Strace->start($node, qw(fsync sync_file_range));

# Reading the table would dirty the pages that the last update left to prune.
sub evict
{
	my ($step) = @_;
	$node->sql(
		"SELECT count(*) FROM t; CHECKPOINT;
		SELECT FROM t WHERE id % $step = 0 FOR UPDATE; SELECT pg_buffercache_evict_relation('t')");
	return;
}

# Returns the row, the blocks whose writeback was waited for before the fsync,
# and the most blocks that one call started.
sub traced_checkpoint
{
	my %settings = @_;
	my ($row, %waited);
	my @calls = grep { $_->{path} eq $file } $strace->calls_during(sub { $row = $node->checkpoint(%settings) });
	my $longest = 0;

	is(pop(@calls)->{call}, 'fsync', 'the fsync comes last');
	for my $call (@calls)
	{
		my ($offset, $size, $flags) = @{ $call->{arguments} };

		$longest = max($longest, $size / 8192);
		$waited{$_} = 1 for $flags =~ /WAIT/ ? $offset / 8192 .. ($offset + $size) / 8192 - 1 : ();
	}
	return ($row, \%waited, $longest);
}

sub seconds_of
{
	my ($row) = @_;
	return $node->sql("SELECT extract(epoch FROM finished_at - started_at) FROM bulk_io_checkpoints WHERE id = $row->{id}");
}

evict(1);
my ($row, $waited, $longest) = traced_checkpoint();
is_deeply([ $longest, $row->{bytes_drained} ], [ 0, 0 ], 'with no clients and no ceiling, all is left to the fsync');

for my $kernel ('this kernel', 'no cachestat', 'no probes')
{
	$node->{filter} = BulkIO::Cluster->HOSTS->{$kernel};
	$strace->stop;
	$node->start;
	$strace = BulkIO::Strace->start($node, qw(fsync sync_file_range));

	for (1 .. TRIES)
	{
		evict(1);
		($row, $waited, $longest) = traced_checkpoint(max_write_rate => '8MB');
		last if keys %$waited >= PAGES;
	}
	cmp_ok($row->{buffers_written}, '<', 50, "$kernel: the pages are not in the pool");
	is(scalar(grep { !$waited->{$_} } 0 .. PAGES - 1), 0, "$kernel: each is written back");
	cmp_ok($longest, '<=', 128, "$kernel: in pieces");
	cmp_ok(PAGES / seconds_of($row), '<', 1.4 * 1024, "$kernel: under max_write_rate");
	is($row->{throttle_time}, $row->{sleep_time}, "$kernel: the row puts the sleep down to it");
	cmp_ok($row->{sleep_time} + $row->{write_time} + $row->{sync_time}, '<=', 1000 * seconds_of($row), "$kernel: and counts it once");

	my $missed;
	for (1 .. TRIES)
	{
		evict(10);
		($row, $waited) = traced_checkpoint(max_iops => 200);
		last unless $missed = grep { !$waited->{ $_ * 10 } } 0 .. PAGES / 10 - 1;
	}
	is($missed, 0, "$kernel: so are scattered pages");
	ok($row->{throttle_time} > 0 || PAGES / 10 / seconds_of($row) < 200, "$kernel: under max_iops");
	next if $node->status('page_cache') =~ /^f/;

	my $miscounted;
	for (1 .. TRIES)
	{
		evict(4);
		$miscounted = abs($node->checkpoint(max_write_rate => '1GB')->{bytes_drained} / 8192 - PAGES / 4);
		last if $miscounted < 10;
	}
	cmp_ok($miscounted, '<', 10, "$kernel: only the dirty pages are counted");
}
is($row->{bytes_drained}, undef, 'what the kernel did not count is not reported');

# Each wait takes a while, so the whole file seems dirty.  That would make 20 s of sleep, and doubt has its benefit for 5.
$node->create_paged_table('wide', 5 * PAGES);
$node->sql('SELECT count(*) FROM wide; CHECKPOINT; CHECKPOINT');
$node->sql("SELECT FROM wide WHERE id % 100 = 0 FOR UPDATE; SELECT pg_buffercache_evict_relation('wide')");
$node->disturb(writeback_wait => 'delay', ms => 1, file => $node->sql("SELECT pg_relation_filepath('wide')"));
cmp_ok($node->sleep_asked_by(checkpointer => sub { $node->checkpoint(max_write_rate => '2MB') }),
	'<', 10000, 'a guess is not charged without end');
$node->heal;
$node->sql('DROP TABLE wide');
$node->{filter} = '';
$strace->stop;

# Begin a CHECKPOINT whose drain would take over two hours.  Whenever somebody
# else has written the cache back first, it ends at once and we try again.
sub begin_slow_drain
{
	my $session;

	$node->wait_for(
		'a drain is slow',
		sub {
			$node->reconfigure('bulk_io.max_write_rate' => 0);
			evict(1);
			$node->sql('SELECT bulk_io_reset()');
			$node->reconfigure('bulk_io.max_write_rate' => '64kB');
			$session = $node->begin('CHECKPOINT');
			$node->wait_until("EXISTS (SELECT FROM bulk_io_progress WHERE phase = 'syncing' AND limited_by = 'ceiling')
				OR EXISTS (TABLE bulk_io_checkpoints)");
			$node->reconfigure('bulk_io.max_write_rate' => '1kB');
			return 1 unless $node->last_checkpoint;
			$node->finish($session);
			return 0;
		});
	return $session;
}

$node->start;
for my $cure ('a reload', 'a shutdown')
{
	my $session = begin_slow_drain();
	$cure eq 'a reload' ? $node->reconfigure('bulk_io.max_write_rate' => 0) : $node->restart;
	$node->finish($session);
	is( $node->sql("SELECT throttle_time > 0, ceiling_exceeded FROM bulk_io_checkpoints WHERE cause = 'manual' ORDER BY id DESC LIMIT 1"),
		$cure eq 'a reload' ? 't|' : 't|The server is shutting down.',
		"$cure ends a slow drain");
}

# The cleaner's pages may be dirtied again before the kernel would write them.
$node->configure('bulk_io.max_write_rate' => 0, 'bulk_io.cleaner' => 'on', shared_buffers => '2MB');
$strace = BulkIO::Strace->start($node, qw(pwrite64 pwritev sync_file_range));
$node->wait_until('active FROM bulk_io_cleaner');
my $cleaner = $node->sql("SELECT pid FROM pg_stat_activity WHERE backend_type = 'bulk_io worker'");
my %calls;
$node->wait_for(
	'the cleaner writes',
	sub {
		my $churn = join '', map { "SELECT pg_sleep(0.002) FROM t WHERE ctid = '($_,1)' FOR UPDATE;" } 0 .. PAGES - 1;
		$calls{ $_->{call} =~ s/64|v$//r }++ for grep { $_->{pid} == $cleaner } $strace->calls_during(sub { $node->sql($churn) });
		return scalar %calls;
	});
is_deeply([ keys %calls ], ['pwrite'], 'the cleaner writes, and starts no writeback');
$strace->stop;

done_testing();
