# Every file that is written gets its fsync, whatever happens to the request.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty change recovers_ok);
use Test::More;

use constant FILES => 600;    # more than one batch of overlapped fsyncs

my $node = launch_faulty('main',
	settings => { max_files_per_process => 64 });
my $flush = "SELECT bulk_io_flush('t')";

# Run the code while a checkpoint is held at the point.
sub during_checkpoint
{
	my ($point, $code) = @_;

	$node->attach($point, 'wait');
	my $session = $node->begin('CHECKPOINT');
	$node->wait_at($point);
	$code->();
	$node->release($point);
	return $node->finish($session);
}

sub for_each_file
{
	my ($command, $step) = @_;
	$node->sql(
		sprintf q{DO $$ BEGIN FOR i IN 1..%d BY %d LOOP
			EXECUTE format('%s', i); END LOOP; END $$},
		FILES, $step // 1, $command);
	return;
}

# With the queue full, a backend must sync the file itself.
for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	change($node);
	during_checkpoint(
		'bulk-io-before-sync',
		sub {
			change($node);
			is($node->sql('SELECT probe_fill_sync_queue()'),
				't', "$engine: the sync queue is full");
			$node->disturb(fsync => 'watch');
			$node->sql($flush);
			ok(scalar(grep { !/checkpointer/ } $node->calls('fsync')),
				"$engine: the backend syncs");
		});
	recovers_ok($node, "$engine, full queue");
}

for my $engine (qw(auto libaio))
{
	$node->use_engine($engine);

	change($node);
	$node->sql("CHECKPOINT");
	change($node);
	$node->sql($flush);
	$node->disturb(fsync => 'watch');
	$node->disturb(write => 'watch');
	is($node->checkpoint->{sync_engine}, 'libaio', "$engine: fsyncs overlap");
	is(scalar $node->calls('write'), 0, "$engine: only a backend wrote t");
	is(scalar $node->calls('fsync'), 1, "$engine: its file is synced, once");

	# Whatever is written after a file's fsync began needs another.
	for my $point (qw(bulk-io-fsync-submitted bulk-io-after-sync))
	{
		change($node);
		$node->sql('CHECKPOINT');
		change($node);
		$node->disturb(fsync => 'watch');
		during_checkpoint(
			$point,
			sub {
				is(scalar $node->calls('fsync'),
					1, "$engine, $point: t's fsync has begun");
				change($node);
				$node->sql($flush);
			});
		$node->sql('CHECKPOINT');
		cmp_ok(scalar $node->calls('fsync'),
			'>', 1, "$engine, $point: a request that arrives now is not lost");
	}

	# Between two fsyncs the pacer has its turn, and is overdue to process interrupts.
	$node->sql('CREATE TABLE one (n int) TABLESPACE other; CREATE TABLE two (n int) TABLESPACE other; CHECKPOINT');
	my $insert = 'INSERT INTO one VALUES (1); INSERT INTO two VALUES (1)';
	$node->sql("$insert; CHECKPOINT; $insert");
	during_checkpoint('bulk-io-fsync-submitted',
		sub { $node->sql("$insert; SELECT bulk_io_flush('one'), bulk_io_flush('two'), pg_sleep(0.2)") });
	$node->disturb(fsync => 'watch', file => 'pg_tblspc/*');
	$node->sql('CHECKPOINT');
	is(scalar $node->calls('fsync'), 2, "$engine: nor is it absorbed into an fsync that has begun");
	$node->sql('DROP TABLE one, two');
	$node->heal;

	for_each_file('CREATE TABLE f%s (n int) TABLESPACE other');
	$node->sql('CHECKPOINT');
	for_each_file('INSERT INTO f%s VALUES (1)');
	$node->disturb(fsync => 'watch', file => 'pg_tblspc/*');
	is($node->checkpoint->{sync_engine},
		'libaio', "$engine: fsyncs overlap with more files than descriptors");
	is(scalar $node->calls('fsync'), FILES, "$engine: each is synced once");

	# A session that needs room in the queue does not wait for a whole batch.
	for_each_file('INSERT INTO f%s VALUES (1)');
	$node->sql('CREATE TABLE doomed (n int)');
	$node->disturb(fsync => 'watch', file => 'pg_tblspc/*');

	# The session shows as waiting only between its tries, so it takes a few looks to notice.
	$node->disturb(io_submit => 'delay', ms => 3, file => 'pg_tblspc/*');
	my ($dropper, $submitted);
	during_checkpoint(
		'bulk-io-fsync-submitted',
		sub {
			$node->sql('SELECT probe_fill_sync_queue()');
			$dropper = $node->begin('DROP TABLE doomed');
			$node->wait_at('RegisterSyncRequest');
			$submitted = $node->calls('io_submit');
		});
	$node->finish($dropper);
	cmp_ok($node->calls('io_submit') - $submitted, '<', FILES / 2, "$engine: a full queue ends the batch of fsyncs");
	is(scalar $node->calls('fsync'), FILES, "$engine: and core syncs the rest");
	$node->heal;

	# Files are emptied under a running sync phase.
	for my $point (qw(bulk-io-before-sync bulk-io-fsync-submitted))
	{
		for_each_file('INSERT INTO f%s VALUES (1)', 10);
		is( during_checkpoint(
				$point, sub { for_each_file('TRUNCATE f%s', 20) }),
			'',
			"$engine, $point: files may be dropped");
	}

	# Unlike a first segment, a map is unlinked at once.
	for_each_file('INSERT INTO f%s VALUES (1)');
	$node->sql(join '', map { "VACUUM f$_;" } 1 .. 20);
	is( during_checkpoint(
			'bulk-io-fsync-submitted', sub { for_each_file('DROP TABLE f%s') }),
		'',
		"$engine: files may vanish");
	recovers_ok($node, $engine);
}

$node->stop_ok;
done_testing();
