# The rules that make a write safe, each caught in the act: WAL first, a valid
# checksum, a sync request, and no lost change to a page that is being written.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(COMMANDS launch_faulty change buffers stored_ok);
use Test::More;

# Nothing but a write of t's pages has a reason to flush the end of WAL.
my $node = launch_faulty('main',
	settings => { wal_writer_delay => '10s', wal_writer_flush_after => '1GB' });
my %commands = %{ +COMMANDS };

sub wal_flushed
{
	return $node->sql("SELECT pg_current_wal_flush_lsn() - '0/0'");
}

sub test_wal_first
{
	my ($name, $command) = @_;

	$node->sql('CHECKPOINT');
	$node->attach('bulk-io-before-sync', 'wait');
	my $open = $node->background_psql('postgres');
	$open->query_safe('BEGIN; UPDATE t SET n = n + 1');
	my $before = wal_flushed();

	# A checkpoint is held short of its own record, which flushes all WAL.
	my $writer = $node->begin($command);
	$command eq 'CHECKPOINT'
	  ? $node->wait_at('bulk-io-before-sync')
	  : $node->finish($writer);
	my $newest = $node->newest_lsn_on_disk($node->{file});
	cmp_ok($newest, '>', $before, "$name: the pages needed more WAL");
	cmp_ok($newest, '<=', wal_flushed(), "$name: WAL is flushed first");

	if ($command eq 'CHECKPOINT')
	{
		$node->release('bulk-io-before-sync');
		$node->finish($writer);
	}
	else
	{
		$node->detach('bulk-io-before-sync');
	}
	$open->query_safe('ROLLBACK');
	$open->quit;
	return;
}

sub test_checksum_and_sync
{
	my ($name, $command) = @_;

	$node->sql('CHECKPOINT');
	change($node);
	$node->disturb(fsync => 'watch');
	$node->sql("$command; CHECKPOINT");
	ok(scalar $node->calls('fsync'), "$name: the file is synced");
	stored_ok($node, "$name: the pages read back with valid checksums");
	return;
}

sub test_change_during_write
{
	my ($name, $command, $point) = @_;

	# Leave t as the only thing to write, so that the first run is one of its.
	$node->sql('CHECKPOINT');
	change($node);
	$node->attach($point, 'wait');
	my $writer = $node->begin($command);
	$node->wait_at($point);
	cmp_ok(buffers($node, 'writing'), '>', 0, "$name: held at $point");

	change($node);
	$node->release($point);
	is($node->finish($writer), '', "$name: the command succeeds");
	stored_ok($node, "$name: a change made at $point is kept");
	return;
}

# Before any restart, which bad checksums in the catalogs would prevent.
test_checksum_and_sync("auto, $_", $commands{$_}) for sort keys %commands;

for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	test_checksum_and_sync("$engine, $_", $commands{$_})
	  for sort keys %commands;

	# A relation flush has the table to itself.
	for my $source ('checkpoint', 'bulk_io_flush')
	{
		test_wal_first("$engine, $source", $commands{$source});
		test_change_during_write("$engine, $source", $commands{$source}, $_)
		  for qw(bulk-io-run-copied bulk-io-run-written);
	}
}

$node->stop_ok;
done_testing();
