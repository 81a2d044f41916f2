# Faults under the writers that no command asks for: write-behind and the cleaner.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(RING_COMMAND launch_faulty prepare_ring press_cleaner buffers recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my $ring = RING_COMMAND;

for my $engine (qw(vectored libaio))
{
	$node->use_engine($engine);

	my $name = "$engine, write-behind, short write";
	prepare_ring($node);
	$node->disturb(write => 'short');
	is($node->messages($ring), '', "$name: no error");
	ok(scalar $node->calls('write'), "$name: it happened");
	recovers_ok($node, $name);

	# Core writes one block at a time, so a range of them is ours.
	for my $error (qw(ENOSPC EIO))
	{
		$name = "$engine, write-behind, $error";
		prepare_ring($node);
		$node->disturb(write => $error);
		my ($first, $last) =
		  $node->messages($ring) =~ /could not write blocks (\d+)\.\.(\d+)/;
		cmp_ok($last, '>', $first, "$name: a combined write fails");
		cmp_ok(buffers($node, 'dirty'),
			'>', $last - $first, "$name: its pages stay dirty");
		recovers_ok($node, $name);
	}

	prepare_ring($node);
	$node->attach('bulk-io-run-written', 'error');
	like($node->messages($ring), qr/error triggered/,
		"$engine, write-behind: stopped after its first write");
	$node->detach('bulk-io-run-written');
	recovers_ok($node, "$engine, write-behind, error");
}

$node->configure(shared_buffers => '4MB', 'bulk_io.cleaner' => 'on');
my $cleaner = "FROM pg_stat_activity WHERE backend_type = 'bulk_io worker'";

for my $engine ($node->ENGINES)
{
	for my $fault (qw(short ENOSPC EIO))
	{
		my $name = "$engine, cleaner, $fault";

		# This also spares the wait for a failed cleaner's successor.
		$node->use_engine($engine);
		my $offset = -s $node->logfile;
		$node->disturb(write => $fault, process => 'cleaner');
		press_cleaner($node, 'write');

		if ($fault eq 'short')
		{
			$node->reconfigure('bulk_io.cleaner' => 'off');
			$node->wait_until('NOT active FROM bulk_io_cleaner');
			$node->configure('bulk_io.cleaner' => 'on');
		}
		else
		{
			$node->wait_for_log(qr/"bulk_io worker" .* exited with exit code 1/,
				$offset);
			ok($node->log_contains(qr/ERROR:  could not write blocks/, $offset),
				"$name: the log says why it stopped");
		}
		recovers_ok($node, $name);
	}
}

$node->wait_until("EXISTS (SELECT $cleaner)");
$node->disturb(write => 'slow', process => 'cleaner');
press_cleaner($node, 'write');
is($node->sql("SELECT pg_terminate_backend(pid, 1000 * @{[ $node->TIMEOUT ]}) $cleaner"),
	't', 'a failed cleaner is replaced, and the new one can be terminated');
recovers_ok($node, 'terminated cleaner');

$node->stop_ok;
done_testing();
