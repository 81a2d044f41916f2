# A cluster on BulkIO::Disk's file system, with fsync on.
package BulkIO::PowerCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

use BulkIO::Disk;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(sleep);

sub data_dir
{
	return BulkIO::Disk::mount_point() . '/pgdata';
}

# Format the disk, and start a cluster on it.  Option: stock.
sub launch
{
	my ($class, $name, %options) = @_;

	BulkIO::Disk::command('format');
	my $self = $class->SUPER::launch(
		$name, %options,
		init => [ extra => [qw(--wal-segsize=1 --data-checksums)] ],
		settings => {
			log_statement => 'none',
			max_connections => 20,
			recovery_init_sync_method => 'syncfs',
			checkpoint_warning => 0,
			min_wal_size => '2MB',
		});
	$self->sql('CREATE EXTENSION amcheck');
	$options{stock} ? $self->create_timer : $self->sql('CREATE EXTENSION injection_points');
	$self->configure(
		fsync => 'on',
		include_if_exists => $self->basedir . '/round.conf');
	return $self;
}

# Start the stopped cluster, all on disk, with these settings for the time being.
sub start_with
{
	my ($self, %settings) = @_;
	my $file = $self->basedir . '/round.conf';

	unlink $file;
	append_to_file($file,
		join '', map { "$_ = '$settings{$_}'\n" } sort keys %settings);
	system_or_bail('sync', '--file-system', $self->data_dir);
	$self->start;
	return;
}

# A process's state and parent; nothing if it has gone.
sub _process
{
	my ($pid) = @_;
	return (eval { slurp_file("/proc/$pid/stat") } // '') =~ /.*\) (\S) (\d+)/s;
}

sub _wait_for_state
{
	my ($pid, $pattern) = @_;
	sleep 0.002 while ((_process($pid))[0] // 'Z') !~ $pattern;
	return;
}

# The processes freeze first: as in a real cut, none lives to see an I/O error.
sub cut_power
{
	my ($self) = @_;
	my $postmaster = $self->{_pid};

	kill 'STOP', $postmaster or die "the server stopped before the cut\n";
	_wait_for_state($postmaster, qr/[TZ]/);
	my @children = grep { ((_process($_))[1] // 0) == $postmaster }
	  map { m{(\d+)$} } glob '/proc/[0-9]*';
	kill 'STOP', @children;

	my $is_cut = eval { BulkIO::Disk::command('cut'); 1 };
	my $error = $@;
	kill 'KILL', @children;
	$self->kill9;
	die $error unless $is_cut;
	_wait_for_state($_, qr/Z/) for @children, $postmaster;

	BulkIO::Disk::command('remount');

	# Unlike after a reboot, these may name a process that is not reaped yet.
	unlink $self->data_dir . '/postmaster.pid',
	  $self->host . '/.s.PGSQL.' . $self->port . '.lock';
	return;
}

1;
