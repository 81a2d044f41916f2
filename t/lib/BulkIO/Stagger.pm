# A node on the server with core-stagger.patch, whose timed checkpoints are
# staggered and start when a test says so.
package BulkIO::Stagger;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Carp qw(croak);
use Exporter 'import';

our @EXPORT_OK = qw(BEFORE_MARKER BEFORE_RAISE
  stagger_settings launch_staggering begin_timed finish_timed open_window advance pass_group close_window stagger);

use constant { BEFORE_RAISE => 'stagger-before-raise', BEFORE_MARKER => 'stagger-before-marker' };

# A target of 0 would count as a hurry; this one leaves the groups 30 ms in all.
sub stagger_settings
{
	return (
		wal_level => 'replica',
		'bulk_io.elevator' => 'partitioned',
		'bulk_io.stagger_fpw' => 'on',
		checkpoint_completion_target => 0.00001);
}

# Options as for launch().
sub launch_staggering
{
	my ($name, %options) = @_;
	my $node = BulkIO::Cluster->launch(
		$name, %options,
		stagger => 1,
		settings => { stagger_settings(), %{ $options{settings} // {} } });

	$node->sql('CREATE EXTENSION injection_points');
	$node->create_timer;
	return $node;
}

# Start a timed checkpoint.  The commit keeps it from being skipped as idle.
sub begin_timed
{
	my ($node) = @_;
	$node->{last_id} = $node->sql('SELECT coalesce(max(id), 0) FROM bulk_io_checkpoints');
	$node->sql("SELECT pg_logical_emit_message(true, '', ''); SELECT time_out()");
	return;
}

# Wait for that checkpoint to complete; returns its row.
sub finish_timed
{
	my ($node) = @_;
	my $query = "SELECT * FROM bulk_io_checkpoints WHERE id > $node->{last_id} ORDER BY id LIMIT 1";

	$node->wait_until("EXISTS ($query)");
	return $node->row($query);
}

# Start a staggered checkpoint, and hold it after its redo point: until
# close_window(), every page is in its window.
sub open_window
{
	my ($node) = @_;
	$node->attach(BEFORE_RAISE, 'wait');
	begin_timed($node);
	$node->wait_at(BEFORE_RAISE);
	return;
}

# Move the held checkpoint from one injection point to another.
sub advance
{
	my ($node, $from, $to) = @_;
	$node->attach($to, 'wait');
	$node->release($from);
	$node->wait_at($to);
	return;
}

# Let it raise and write one group, and hold it before the next.
sub pass_group
{
	my ($node) = @_;
	advance($node, BEFORE_RAISE, BEFORE_MARKER);
	advance($node, BEFORE_MARKER, BEFORE_RAISE);
	return;
}

# Let it complete; returns its row.
sub close_window
{
	my ($node) = @_;
	$node->release(BEFORE_RAISE);
	my $row = finish_timed($node);
	croak "the checkpoint was not staggered: $row->{not_staggered_reason}" unless $row->{staggered};
	return $row;
}

# A whole staggered checkpoint; returns its row.
sub stagger
{
	my ($node) = @_;
	open_window($node);
	return close_window($node);
}

1;
