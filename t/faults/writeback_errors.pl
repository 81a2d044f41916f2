# A write that a waiting sync_file_range() reports lost is a failed fsync: the
# kernel will not report it again.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty change change_and_evict recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my $redo = 'SELECT redo_lsn FROM pg_control_checkpoint()';
my $failure = qr/could not write back file "$node->{file}": Input\/output error/;

# Under any ceiling, writers wait for their writeback.
my $paced = "SET bulk_io.max_write_rate = '1GB'";
my $flush = "$paced; SELECT bulk_io_flush('t')";
my %cases = (
	'checkpoint' => [ \&change, "$paced; CHECKPOINT" ],
	'drain' => [ \&change_and_evict, "$paced; CHECKPOINT" ],
	'probing drain' => [ \&change_and_evict, "$paced; CHECKPOINT" ],
	'blind drain' => [ \&change_and_evict, "$paced; CHECKPOINT" ],
	'bulk_io_flush' => [ \&change, $flush ]);

# Returns the redo pointer before, the log's length before, and the messages.
sub fail_once
{
	my ($case, $call, $error) = @_;
	my ($prepare, $command) = @{ $cases{$case} };

	$node->move_to({ 'probing drain' => 'no cachestat', 'blind drain' => 'no probes' }->{$case} // 'this kernel');

	# The kernel's own writeback may leave nothing to wait for.
	my @outcome;
	for (1 .. 5)
	{
		$node->heal;
		@outcome = ($node->sql("CHECKPOINT; $redo"), -s $node->logfile);
		$prepare->($node);
		$node->disturb($call => $error, count => 1);
		push @outcome, $node->messages($command);
		last if $node->calls($call);
	}
	return @outcome;
}

for my $case (sort keys %cases)
{
	my ($before, $offset) = fail_once($case, writeback_wait => 'EIO');

	ok($node->log_contains(qr/PANIC:  $failure/, $offset), "$case: a lost write is a PANIC")
	  or die 'the server carried on';
	$node->recover;
	ok($node->log_contains(qr/redo starts at $before/, $offset),
		"$case: recovery starts from the checkpoint before");
	recovers_ok($node, $case);
}

for my $case (sort keys %cases)
{
	$node->restart_with(data_sync_retry => 'on');
	my ($before, $offset, $messages) = fail_once($case, writeback_wait => 'EIO');

	like($messages, qr/ERROR/, "$case, data_sync_retry: the command fails");
	ok($node->log_contains(qr/ERROR:  $failure/, $offset), "$case, data_sync_retry: the log says why");
	like($node->messages('CHECKPOINT'), qr/checkpoint request failed/, "$case: the next checkpoint fails too")
	  if $case eq 'bulk_io_flush';
	is($node->sql($redo), $before, "$case, data_sync_retry: the redo pointer stays");

	$node->disturb(fsync => 'watch');
	$node->sql('CHECKPOINT');
	is(scalar $node->calls('fsync'), 1, "$case, data_sync_retry: the one after syncs the file");
	recovers_ok($node, "$case, data_sync_retry");
}

# A session has taken the error, and has not yet said so.
for my $engine (qw(auto vectored))
{
	$node->restart_with('bulk_io.engine' => $engine);
	my $before = $node->sql("CHECKPOINT; $redo");
	change($node);
	$node->disturb(writeback_wait => 'EIO', count => 1);
	$node->attach('bulk-io-writeback-waited', 'wait');
	my $flusher = $node->begin($flush);
	$node->wait_at('bulk-io-writeback-waited');

	my $checkpointer = $node->begin('SET bulk_io.yield = off; CHECKPOINT');
	$node->wait_until(
		"($redo) <> '$before' OR EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'BulkIOWriteback')");
	is($node->sql($redo), $before, "$engine: a checkpoint waits for the verdict");
	$node->release('bulk-io-writeback-waited');
	like($node->finish($flusher), $failure, "$engine: the flush fails");
	like($node->finish($checkpointer), qr/checkpoint request failed/, "$engine: and so does the checkpoint");
	recovers_ok($node, "$engine, race");
}

$node->restart_with(data_sync_retry => 'off', 'bulk_io.engine' => 'auto');
my (undef, undef, $messages) = fail_once('checkpoint', writeback_wait => 'EINTR');
is($messages, '', 'an interrupted wait is repeated');

for my $error (qw(ENOSYS EOPNOTSUPP EINVAL EPERM))
{
	for my $case ('checkpoint', 'drain', 'bulk_io_flush')
	{
		my ($prepare, $command) = @{ $cases{$case} };

		# The kernel's own writeback may leave nothing to drain.
		for (1 .. 3)
		{
			$prepare->($node);
			$node->disturb(writeback => $error);
			$node->disturb(writeback_wait => $error);
			$node->disturb(fsync => 'watch');
			is($node->messages("$command; CHECKPOINT"), '', "$case: a file system may refuse with $error");
			last if $node->calls('writeback');
			$node->heal;
		}
		ok($node->calls('writeback') && $node->calls('fsync'), "$case, $error: the file is synced all the same");
		recovers_ok($node, "$case, $error");
	}
}

# The file goes while its writeback is remembered.
for my $prepare ('', "SELECT pg_buffercache_evict_relation('doomed')")
{
	$node->sql('CHECKPOINT');
	$node->create_paged_table('doomed', 100);
	$node->sql("VACUUM doomed; $prepare");
	$node->attach('bulk-io-writeback-started', 'wait');
	my $session = $node->begin("$paced; CHECKPOINT");
	$node->wait_at('bulk-io-writeback-started');
	$node->sql('DROP TABLE doomed');
	$node->release('bulk-io-writeback-started');
	is($node->finish($session), '', 'a table may be dropped under ' . ($prepare ? 'the drain' : 'the writing'));
}

$node->stop_ok;

done_testing();
