# A node on BulkIO::Disk's file system, with fsync on.
package BulkIO::Power;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Disk;
use Exporter 'import';
use PostgreSQL::Test::Utils;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(launch_on_disk start_with cut_power);

# Format the disk, and start a cluster on it.  The options choose the server, as for launch().
sub launch_on_disk
{
	my ($name, %options) = @_;

	BulkIO::Disk::command('format');
	my $node = BulkIO::Cluster->launch(
		$name, %options,
		data_dir => BulkIO::Disk::mount_point() . '/pgdata',
		init => [ extra => [qw(--wal-segsize=1 --data-checksums)] ],
		settings => {
			log_statement => 'none',
			max_connections => 20,
			recovery_init_sync_method => 'syncfs',
			checkpoint_warning => 0,
			min_wal_size => '2MB',
		});
	$node->sql('CREATE EXTENSION amcheck');
	$options{stock} ? $node->create_timer : $node->sql('CREATE EXTENSION injection_points');
	$node->configure(
		fsync => 'on',
		include_if_exists => $node->basedir . '/round.conf');
	return $node;
}

# Start the stopped cluster, all on disk, with these settings for the time being.
sub start_with
{
	my ($node, %settings) = @_;
	my $file = $node->basedir . '/round.conf';

	unlink $file;
	append_to_file($file,
		join '', map { "$_ = '$settings{$_}'\n" } sort keys %settings);
	system_or_bail('sync', '--file-system', $node->data_dir);
	$node->start;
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
	my ($node) = @_;
	my $postmaster = $node->{_pid};

	kill 'STOP', $postmaster or die "the server stopped before the cut\n";
	_wait_for_state($postmaster, qr/[TZ]/);
	my @children = grep { ((_process($_))[1] // 0) == $postmaster }
	  map { m{(\d+)$} } glob '/proc/[0-9]*';
	kill 'STOP', @children;

	my $is_cut = eval { BulkIO::Disk::command('cut'); 1 };
	my $error = $@;
	kill 'KILL', @children;
	$node->kill9;
	die $error unless $is_cut;
	_wait_for_state($_, qr/Z/) for @children, $postmaster;

	BulkIO::Disk::command('remount');

	# Unlike after a reboot, these may name a process that is not reaped yet.
	unlink $node->data_dir . '/postmaster.pid',
	  $node->host . '/.s.PGSQL.' . $node->port . '.lock';
	return;
}

1;
