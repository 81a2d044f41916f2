# Recovery skips a window's records, so the checkpoint must have written their
# pages, however it went; and one that did not complete must not be relied on.
use strict;
use warnings FATAL => 'all';

use BulkIO::CrashCluster;
use Test::More;

use constant {
	BEFORE_RAISE => BulkIO::CrashCluster->BEFORE_RAISE,
	BEFORE_MARKER => BulkIO::CrashCluster->BEFORE_MARKER,
	PLANNED => 'bulk-io-checkpoint-planned',
};

# Leave t's pages clean, and in no need of an image.
sub change_and_write
{
	my ($node) = @_;
	$node->change;
	$node->write_out('t');
	return;
}

# Start a checkpoint that rests, for hours, in its first group.
sub start_slowly
{
	my ($node) = @_;
	$node->reconfigure(checkpoint_timeout => '1d', checkpoint_completion_target => 0.9, 'bulk_io.partitions' => 64);
	$node->time_out;
	$node->wait_at('CheckpointWriteDelay');
	return;
}

# The code takes a second checkpoint part of the way.
sub interrupted
{
	my ($first_is_staggered, $groups, $code) = @_;
	return sub {
		my ($node) = @_;

		$node->reconfigure('bulk_io.partitions' => $groups);
		$node->stagger if $first_is_staggered;
		$node->synced;
		$node->change if $first_is_staggered;
		$node->open_window;
		my $inside = $node->logged_change;
		$code->($node);
		$node->write_out('t');
		$node->survives_ok(skipping => $first_is_staggered);
		$node->reached_ok($inside, $first_is_staggered ? 'plain' : 'image', 'the old thresholds held in the window');
	};
}

BulkIO::CrashCluster->run_cases(
	'first dirtied in the window' => sub {
		my ($node) = @_;

		change_and_write($node);
		$node->open_window;
		my $inside = $node->logged_change;
		$node->close_window;
		$node->survives_tearing_ok;
		$node->reached_ok($inside, 'plain', 'the window has no images');
	},
	'hurried' => sub {
		my ($node) = @_;

		change_and_write($node);
		start_slowly($node);
		my $inside = $node->logged_change;

		# The checkpoint that hurries this one must not complete.
		$node->attach('bulk-io-checkpoint-begin', 'wait');
		$node->session('CHECKPOINT');
		$node->wait_at('bulk-io-checkpoint-begin');
		my $row = $node->timed_checkpoint;
		$node->survives_tearing_ok;
		like($inside, qr/plain/, 'hurried: the window has records without images');
		$node->reached_ok($row->{stagger_groups}, 2, 'the rest was raised at once');
	},
	'left to core' => sub {
		my ($node) = @_;
		my $position = 'SELECT checkpoint_lsn FROM pg_control_checkpoint()';

		$node->restart_with(
			shared_preload_libraries => 'bulk_io_elevator,' . BulkIO::Cluster->library('no_hook'));
		change_and_write($node);
		my $previous = $node->sql($position);
		$node->open_window;
		my $inside = $node->logged_change;
		$node->release(BEFORE_RAISE);
		$node->wait_until("($position) > '$previous'");
		my $markers = $node->sql(
			"SELECT right(description, 16) FROM pg_get_wal_records_info('$previous', 'FFFFFFFF/0')
			WHERE record_type = 'RAISE'");
		$node->survives_tearing_ok;
		$node->reached_ok($inside, 'plain', 'the window has no images');
		$node->reached_ok($markers, 'F' x 16, 'one marker names every slot');
	},
	'clean pool' => sub {
		my ($node) = @_;

		# The first round sets the hint bits that these queries would.
		$node->sql('CREATE EXTENSION pg_buffercache');
		my $row;
		for (1, 2)
		{
			$node->change;
			$node->sql('SELECT pg_buffercache_evict_all()');
			$node->time_out;
			$row = $node->timed_checkpoint;
		}
		$node->survives_tearing_ok;
		$node->reached_ok($row->{buffers_written}, 0, 'there was nothing to write');
	},

	# A raise waits for sessions, which may in turn wait for a buffer's I/O.
	'libaio' => sub {
		my ($node) = @_;
		my $pinned = 0;

		$node->use_engine('libaio');
		$node->sql('CREATE EXTENSION pg_buffercache');
		$node->extend(2000);
		$node->change;
		$node->open_window;
		my $inside = $node->logged_change;
		for (1 .. 3)
		{
			$node->pass_group;
			$pinned += $node->sql(
				"SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t') AND pinning_backends > 0");
		}
		is($pinned, 0, 'libaio: no write is in flight at a raise');
		my $row = $node->close_window;
		$node->survives_tearing_ok;
		$node->reached_ok("$row->{engine} $inside", 'libaio plain', 'it wrote a window without images');
	},

	# Nothing is torn here: writing t out would save its map too.
	'visibility map' => sub {
		my ($node) = @_;

		$node->sql('VACUUM t; CHECKPOINT');
		my $cleared = grep { $_->{fork} == 2 } $node->references('t', sub { $node->change });
		$node->stagger;
		$node->survives_ok;
		$node->reached_ok($cleared, $node->PAGES, 'its bits were cleared before the redo point');
	},
	'retry after an error' => sub {
		my ($node) = @_;

		$node->change;
		$node->open_window;
		$node->pass_group;
		$node->attach(BEFORE_MARKER, 'error');
		$node->release(BEFORE_RAISE);
		$node->wait_for_log(qr/error triggered for injection point/);
		$node->detach(BEFORE_MARKER);
		$node->change;
		$node->open_window;
		my $inside = $node->logged_change;
		$node->close_window;
		$node->survives_tearing_ok;
		$node->reached_ok($inside, 'plain', 'the second window has no images');
	},

	# Nothing is torn here: with the setting off, nothing could repair it.
	'full_page_writes off midway' => sub {
		my ($node) = @_;

		start_slowly($node);
		$node->attach(PLANNED, 'wait');

		# A target of 0 is a hurry, so the next pass is the last.
		$node->reconfigure(checkpoint_completion_target => 0, full_page_writes => 'off');
		$node->wait_at(PLANNED);
		my $after = $node->logged_change;
		$node->release(PLANNED);
		$node->timed_checkpoint;
		$node->survives_ok;
		$node->reached_ok($after, 'plain', 'no images followed the markers');
	},
	'between the next markers' => interrupted(1, 4, sub { $_[0]->pass_group }),
	'after the next markers' => interrupted(1, 1, sub { $_[0]->advance(BEFORE_RAISE, PLANNED) }),
	'in the first staggered checkpoint' => interrupted(0, 4, sub { $_[0]->pass_group }));

done_testing();
