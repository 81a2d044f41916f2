# A cluster on the server with core-stagger.patch, whose timed checkpoints are
# staggered and start when a test says so.
package BulkIO::StaggerCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

use Carp qw(croak);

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

sub launch
{
	my ($class, $name, %options) = @_;
	my $self = $class->SUPER::launch(
		$name, %options,
		stagger => 1,
		settings => { stagger_settings(), %{ $options{settings} // {} } });
	my $probe = BulkIO::Cluster->library('probe');

	$self->sql(
		"CREATE EXTENSION injection_points;
		CREATE FUNCTION probe_time_out() RETURNS void AS '$probe' LANGUAGE C");
	return $self;
}

# Start a timed checkpoint.  The commit keeps it from being skipped as idle.
sub time_out
{
	my ($self) = @_;
	$self->{last_id} = $self->sql('SELECT coalesce(max(id), 0) FROM bulk_io_checkpoints');
	$self->sql("SELECT pg_logical_emit_message(true, '', ''); SELECT probe_time_out()");
	return;
}

# Wait for that checkpoint to complete; returns its row.
sub timed_checkpoint
{
	my ($self) = @_;
	my $query = "SELECT * FROM bulk_io_checkpoints WHERE id > $self->{last_id} ORDER BY id LIMIT 1";

	$self->wait_until("EXISTS ($query)");
	return $self->row($query);
}

# Start a staggered checkpoint, and hold it after its redo point: until
# close_window(), every page is in its window.
sub open_window
{
	my ($self) = @_;
	$self->attach(BEFORE_RAISE, 'wait');
	$self->time_out;
	$self->wait_at(BEFORE_RAISE);
	return;
}

# Move the held checkpoint from one injection point to another.
sub advance
{
	my ($self, $from, $to) = @_;
	$self->attach($to, 'wait');
	$self->release($from);
	$self->wait_at($to);
	return;
}

# Let it raise and write one group, and hold it before the next.
sub pass_group
{
	my ($self) = @_;
	$self->advance(BEFORE_RAISE, BEFORE_MARKER);
	$self->advance(BEFORE_MARKER, BEFORE_RAISE);
	return;
}

# Let it complete; returns its row.
sub close_window
{
	my ($self) = @_;
	$self->release(BEFORE_RAISE);
	my $row = $self->timed_checkpoint;
	croak "the checkpoint was not staggered: $row->{not_staggered_reason}" unless $row->{staggered};
	return $row;
}

# A whole staggered checkpoint; returns its row.
sub stagger
{
	my ($self) = @_;
	$self->open_window;
	return $self->close_window;
}

1;
