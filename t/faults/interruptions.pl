# A writer that is cancelled, terminated, failed or blocked with I/O under way.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(COMMANDS PAGES launch_faulty change buffers stored_ok recovers_ok);
use Test::More;

my $node = launch_faulty('main');
my %commands = %{ +COMMANDS };
my %signals = (
	cancel => qr/canceling statement due to user request/,
	terminate => qr/terminating connection due to administrator command/);

sub test_signal
{
	my ($name, $command, $point, $signal) = @_;
	my $offset = -s $node->logfile;

	change($node);
	$node->disturb(write => 'slow');
	$node->attach($point, 'wait');
	my $writer = $node->begin($command);
	$node->wait_at($point);
	$node->detach($point);
	$node->sql("SELECT pg_${signal}_backend($writer->{pid})");
	$node->wait_until(
		"NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $writer->{pid} AND state = 'active')"
	);

	ok($node->log_contains($signals{$signal}, $offset), "$name: it stops");
	is(buffers($node, 'dirty'), PAGES, "$name: the pages stay dirty");
	recovers_ok($node, $name);
	if ($signal eq 'cancel')
	{
		change($node);
		$writer->{stderr} = '';
		is( $writer->query("SET client_min_messages = error; ROLLBACK; SELECT bulk_io_flush('t') > 0"),
			't',
			"$name: the session can flush again");
	}
	$writer->{run}->kill_kill;
	return;
}

# A write that outlived its owner's cleanup would land on top of a newer one.
sub test_error_with_write_in_flight
{
	my ($name, $command) = @_;

	change($node);
	$node->disturb(write => 'slow', count => 1);
	$node->attach('bulk-io-run-submitted', 'error');
	my $writer = $node->background_psql('postgres', on_error_stop => 0);
	my $pid = $writer->query_safe('SELECT pg_backend_pid()');
	$writer->query($command);
	like($writer->{stderr}, qr/error triggered/, "$name: the command fails");
	$node->detach('bulk-io-run-submitted');

	change($node);
	$node->sql('CHECKPOINT');
	$writer->quit;
	$node->wait_for('the backend is gone', sub { !kill 0, $pid });
	stored_ok($node, "$name: no stale write lands after an error");
	return;
}

# The lock's holder goes on to need a page that the writer took before.
sub test_locked_page
{
	my ($name, $command) = @_;

	change($node);
	$node->disturb(write => 'slow');
	$node->attach('probe-page-locked', 'wait');
	my $holder = $node->begin("SELECT probe_lock_then_flush('t', 100, 99)");
	$node->wait_at('probe-page-locked');
	my $writer = $node->begin($command);
	$node->wait_at('BufferContent');

	is(buffers($node, 'writing'), 0,
		"$name: no I/O is owned while waiting for a lock")
	  or die 'going on would deadlock';
	$node->release('probe-page-locked');
	is($node->finish($holder) . $node->finish($writer),
		'', "$name: both finish");
	is(buffers($node, 'dirty'), 0, "$name: the locked page is written too");
	recovers_ok($node, $name);
	return;
}

for my $engine (reverse $node->ENGINES)
{
	my @points = qw(bulk-io-run-copied bulk-io-run-written);
	push @points, 'bulk-io-run-submitted' if $engine eq 'libaio';

	$node->use_engine($engine);
	test_locked_page("$engine, $_", $commands{$_})
	  for 'checkpoint', 'bulk_io_flush';

	for my $source ('bulk_io_flush', 'relation flush')
	{
		test_error_with_write_in_flight("$engine, $source", $commands{$source})
		  if $engine eq 'libaio';
		for my $point (@points)
		{
			test_signal("$engine, $source, $_ at $point",
				$commands{$source}, $point, $_)
			  for sort keys %signals;
		}

		# Interrupted waits use up the injection points' few slots.
		$node->restart_with;
	}

	for my $point (@points)
	{
		my $name = "$engine, checkpoint, error at $point";
		change($node);
		$node->disturb(write => 'slow');
		$node->attach($point, 'error');
		like(
			$node->messages('CHECKPOINT'),
			qr/checkpoint request failed/,
			"$name: it fails");
		$node->detach($point);
		recovers_ok($node, $name);
	}
}

$node->stop_ok;
done_testing();
