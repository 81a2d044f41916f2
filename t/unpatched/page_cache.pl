# Finding and awaiting what the kernel has yet to write, on each kind of host.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Strace;
use Test::More;

use constant { PAGES => 600, SPARSE_FILES => 10 };

my $primary = BulkIO::Cluster->launch(
	'primary',
	shim => 1,
	stock => 1,
	init => [ allows_streaming => 1 ],
	settings => { fsync => 'on', shared_buffers => '1MB', recovery_init_sync_method => 'syncfs', log_statement => 'none' });
my $paced = "SET bulk_io.max_write_rate = '1GB'";

$primary->create_paged_table('t', PAGES);
$primary->{file} = $primary->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");
my $standby = $primary->launch_standby('standby', stock => 1, shim => 1);
$standby->{file} = $primary->{file};

# The pool holds a fifth of the table, and the kernel's cache gets the rest.
sub change
{
	$primary->dirty('t');
	$primary->sql('SET bulk_io.elevator = off; CHECKPOINT') if $_[0] == $standby;
	$primary->wait_for_replay_catchup($standby);
	return;
}

# The kernel, or anyone's sync, may write the cache back first.  Three times running is our fault.
# Much of the rest can go as part of the folios of the pool's pages.
sub pages_found
{
	my ($node) = @_;
	my $pages = 0;

	for (1 .. 3)
	{
		change($node);
		$pages = ($node->checkpoint(max_write_rate => '1GB')->{bytes_drained} // 0) / 8192;
		last if $pages > PAGES / 4;
	}
	return $pages;
}

$_->move_to('no cachestat') for $primary, $standby;
SKIP:
{
	skip 'the cache cannot be probed here', 9 if $primary->status('page_cache') =~ /^f/;

	for my $node ($primary, $standby)
	{
		my $name = $node->name;

		$node->disturb(writeback_wait => 'watch');
		like($node->status('page_cache'), qr/^t\|.*cachestat.*prob/, "$name: the status says that the cache is probed");
		like($node->status('yield'), qr/^t\|/, "$name: and that it yields");
		my $pages = pages_found($node);
		ok($pages > PAGES / 4 && $pages < 1.5 * PAGES, "$name: the drain finds what was evicted") or diag $pages;
	}
	ok(scalar $primary->calls('writeback_wait'), 'a primary waits in the kernel');
	is(scalar $standby->calls('writeback_wait'), 0, 'a standby leaves errors to the fsync');

	change($primary);
	$standby->disturb(writeback => 'watch');
	$standby->sql("$paced; SELECT bulk_io_flush('t')");
	ok(scalar $standby->calls('writeback'), 'though it starts writeback');
}

$standby->move_to('no probes');
$standby->disturb(writeback_wait => 'watch');
pages_found($standby);
is(scalar $standby->calls('writeback_wait'), 0, 'without probes, a standby still leaves errors to the fsync');
like($standby->status('yield'), qr/^f\|.*restartpoints.*cannot give way/, 'and says that it cannot yield');

# A restartpoint that began before the promotion does not heed a delay.
$standby->disturb(fsync => 'delay', ms => 3_600_000, count => 1, process => 'checkpointer');
change($standby);
my $restartpoint = $standby->begin('SET bulk_io.elevator = off; CHECKPOINT');
$standby->wait_for('the restartpoint syncs', sub { scalar $standby->calls('fsync') });
my $checkpointer = $standby->checkpointer_pid;
kill 'STOP', $checkpointer;
$standby->promote;
$standby->dirty('t');
$standby->sql("$paced; SELECT bulk_io_flush('t')");
is(scalar $standby->calls('writeback_wait'), 0, 'nor does it wait while a restartpoint outlasts the promotion');
$standby->heal;
$standby->reload;
kill 'CONT', $checkpointer;
$standby->finish($restartpoint);
$standby->sql('CHECKPOINT');
like($standby->status('yield'), qr/^t\|/, 'after the first checkpoint it yields');
$standby->stop('immediate');

# The calls that a checkpoint makes must not grow with the size of the files.
for my $number (1 .. SPARSE_FILES)
{
	$primary->create_paged_table("s$number", 1);
	truncate $primary->data_dir . '/' . $primary->sql("CHECKPOINT; SELECT pg_relation_filepath('s$number')"), 1024**3
	  or die "could not extend a table: $!";
}

for my $host (sort keys %{ BulkIO::Cluster->HOSTS })
{
	$primary->move_to($host);
	my $strace = BulkIO::Strace->start($primary, qw(sync_file_range preadv2 %stat %fstat));
	my $change = join '', map { "UPDATE s$_ SET n = n + 1 WHERE ctid < '(1,0)';" } 1 .. SPARSE_FILES;

	$primary->sql("$change CHECKPOINT; CHECKPOINT; $change");
	my @calls = $strace->calls_during(sub { $primary->sql("$paced; CHECKPOINT") });
	my $cores = $primary->checkpointer_pid;

	# A call that another process has interrupted shows no flags.
	my @stats = grep { $_->{call} =~ /stat/ && $_->{pid} != $cores && "@{ $_->{arguments} }" !~ /^"*$/ } @calls;
	cmp_ok(scalar(grep { $_->{call} eq 'sync_file_range' } @calls), '<', 100 * SPARSE_FILES, "$host: sparse files take few steps");
	cmp_ok(scalar(grep { $_->{call} eq 'preadv2' } @calls), '<', 300 * SPARSE_FILES, "$host: and few probes");

	# On NFS any other would flush the file.
	ok(scalar @stats, "$host: the files are looked at");
	is_deeply([ grep { !/AT_STATX_DONT_SYNC|0x4000|S_IFDIR/ } map { "@{ $_->{arguments} }" } @stats ], [], "$host: no stat() asks for an exact time");
	$strace->stop;
	$primary->start;
}

done_testing();
