# Recovery skips a window's records, so the checkpoint must have written their
# pages, however it went; and one that did not complete must not be relied on.
use strict;
use warnings FATAL => 'all';

use BulkIO::Crash qw(PAGES run_cases extend change references logged_change synced write_out session survives_ok
  survives_tearing_ok reached_ok);
use BulkIO::Stagger qw(BEFORE_MARKER BEFORE_RAISE begin_timed finish_timed open_window advance pass_group close_window
  stagger);
use Test::More;

use constant {
	PLANNED => 'bulk-io-checkpoint-planned',
};

# Leave t's pages clean, and in no need of an image.
sub change_and_write
{
	my ($node) = @_;
	change($node);
	write_out($node, 't');
	return;
}

# Start a checkpoint that rests, for hours, in its first group.
sub start_slowly
{
	my ($node) = @_;
	$node->reconfigure(checkpoint_timeout => '1d', checkpoint_completion_target => 0.9, 'bulk_io.partitions' => 64);
	begin_timed($node);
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
		stagger($node) if $first_is_staggered;
		synced($node);
		change($node) if $first_is_staggered;
		open_window($node);
		my $inside = logged_change($node);
		$code->($node);
		write_out($node, 't');
		survives_ok($node, skipping => $first_is_staggered);
		reached_ok($node, $inside, $first_is_staggered ? 'plain' : 'image', 'the old thresholds held in the window');
	};
}

run_cases(
	'first dirtied in the window' => sub {
		my ($node) = @_;

		change_and_write($node);
		open_window($node);
		my $inside = logged_change($node);
		close_window($node);
		survives_tearing_ok($node);
		reached_ok($node, $inside, 'plain', 'the window has no images');
	},
	'hurried' => sub {
		my ($node) = @_;

		change_and_write($node);
		start_slowly($node);
		my $inside = logged_change($node);

		# The checkpoint that hurries this one must not complete.
		$node->attach('bulk-io-checkpoint-begin', 'wait');
		session($node, 'CHECKPOINT');
		$node->wait_at('bulk-io-checkpoint-begin');
		my $row = finish_timed($node);
		survives_tearing_ok($node);
		like($inside, qr/plain/, 'hurried: the window has records without images');
		reached_ok($node, $row->{stagger_groups}, 2, 'the rest was raised at once');
	},
	'left to core' => sub {
		my ($node) = @_;
		my $position = 'SELECT checkpoint_lsn FROM pg_control_checkpoint()';

		$node->restart_with(
			shared_preload_libraries => 'bulk_io_elevator,' . BulkIO::Cluster->library('no_hook'));
		change_and_write($node);
		my $previous = $node->sql($position);
		open_window($node);
		my $inside = logged_change($node);
		$node->release(BEFORE_RAISE);
		$node->wait_until("($position) > '$previous'");
		my $markers = $node->sql(
			"SELECT right(description, 16) FROM pg_get_wal_records_info('$previous', 'FFFFFFFF/0')
			WHERE record_type = 'RAISE'");
		survives_tearing_ok($node);
		reached_ok($node, $inside, 'plain', 'the window has no images');
		reached_ok($node, $markers, 'F' x 16, 'one marker names every slot');
	},
	'clean pool' => sub {
		my ($node) = @_;

		# The first round sets the hint bits that these queries would.
		$node->sql('CREATE EXTENSION pg_buffercache');
		my $row;
		for (1, 2)
		{
			change($node);
			$node->sql('SELECT pg_buffercache_evict_all()');
			begin_timed($node);
			$row = finish_timed($node);
		}
		survives_tearing_ok($node);
		reached_ok($node, $row->{buffers_written}, 0, 'there was nothing to write');
	},

	# A raise waits for sessions, which may in turn wait for a buffer's I/O.
	'libaio' => sub {
		my ($node) = @_;
		my $pinned = 0;

		$node->use_engine('libaio');
		$node->sql('CREATE EXTENSION pg_buffercache');
		extend($node, 2000);
		change($node);
		open_window($node);
		my $inside = logged_change($node);
		for (1 .. 3)
		{
			pass_group($node);
			$pinned += $node->sql(
				"SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t') AND pinning_backends > 0");
		}
		is($pinned, 0, 'libaio: no write is in flight at a raise');
		my $row = close_window($node);
		survives_tearing_ok($node);
		reached_ok($node, "$row->{engine} $inside", 'libaio plain', 'it wrote a window without images');
	},

	# Nothing is torn here: writing t out would save its map too.
	'visibility map' => sub {
		my ($node) = @_;

		$node->sql('VACUUM t; CHECKPOINT');
		my $cleared = grep { $_->{fork} == 2 } references($node, 't', sub { change($node) });
		stagger($node);
		survives_ok($node);
		reached_ok($node, $cleared, PAGES, 'its bits were cleared before the redo point');
	},
	'retry after an error' => sub {
		my ($node) = @_;

		change($node);
		open_window($node);
		pass_group($node);
		$node->attach(BEFORE_MARKER, 'error');
		$node->release(BEFORE_RAISE);
		$node->wait_for_log(qr/error triggered for injection point/);
		$node->detach(BEFORE_MARKER);
		change($node);
		open_window($node);
		my $inside = logged_change($node);
		close_window($node);
		survives_tearing_ok($node);
		reached_ok($node, $inside, 'plain', 'the second window has no images');
	},

	# Nothing is torn here: with the setting off, nothing could repair it.
	'full_page_writes off midway' => sub {
		my ($node) = @_;

		start_slowly($node);
		$node->attach(PLANNED, 'wait');

		# A target of 0 is a hurry, so the next pass is the last.
		$node->reconfigure(checkpoint_completion_target => 0, full_page_writes => 'off');
		$node->wait_at(PLANNED);
		my $after = logged_change($node);
		$node->release(PLANNED);
		finish_timed($node);
		survives_ok($node);
		reached_ok($node, $after, 'plain', 'no images followed the markers');
	},
	'between the next markers' => interrupted(1, 4, sub { pass_group($_[0]) }),
	'after the next markers' => interrupted(1, 1, sub { advance($_[0], BEFORE_RAISE, PLANNED) }),
	'in the first staggered checkpoint' => interrupted(0, 4, sub { pass_group($_[0]) }));

done_testing();
