# A device really loses writes that an unpatched server has started.  Whatever
# way it has of waiting for them, the error must reach an fsync or stop it.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'unjournalled';
use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant PAGES => 100;

my $primary = BulkIO::Cluster->launch(
	'primary',
	stock => 1,
	init => [ allows_streaming => 1 ],
	settings => { fsync => 'on', allow_in_place_tablespaces => 'on', recovery_init_sync_method => 'syncfs' });
$primary->create_tablespace('frail');
$primary->create_paged_table('t', PAGES, tablespace => 'frail');
my $tablespace = 'pg_tblspc/' . $primary->sql("SELECT oid FROM pg_tablespace WHERE spcname = 'frail'");
my $standby = $primary->launch_standby('standby', stock => 1);
my $version = 0;

# The standby comes first, while its primary is out of harm's way.
for my $node ($standby, $primary)
{
	my ($inside, $outside) = ($node->data_dir . "/$tablespace", BulkIO::Disk::mount_point() . '/' . $node->name);

	$node->stop;
	system_or_bail('mv', $inside, $outside);
	symlink $outside, $inside or die "could not link to $outside: $!";
	system_or_bail('sync', '--file-system', $outside);
	$node->start;

	for my $host (sort keys %{ BulkIO::Cluster->HOSTS })
	{
		my $name = $node->name . ", $host";

		$node->move_to($host);
		my $offset = -s $node->logfile;
		$primary->dirty('t');
		$version++;
		if ($node == $standby)
		{
			$primary->sql('CHECKPOINT');
			$primary->wait_for_replay_catchup($standby);
		}

		BulkIO::Disk::command('unplug');
		$node->psql('postgres', "SET bulk_io.max_write_rate = '1GB'; SELECT bulk_io_flush('t')");
		BulkIO::Disk::command('plug');

		# The server may be gone already, and psql with it before it has read its input.
		system_log('psql', '-Xc', 'CHECKPOINT', $node->connstr('postgres'));
		ok($node->log_contains(qr/PANIC: +could not (fsync|write back) file/, $offset), "$name: the lost write stops the server")
		  or die 'the server carried on';

		$node->wait_for_exit;
		BulkIO::Disk::command('remount');
		$node->start;
		$primary->wait_for_replay_catchup($standby) if $node == $standby;
		is($node->sql('SELECT min(n), max(n) FROM t'), "$version|$version", "$name: and recovery brings it back");
	}
	$node->stop;
}

done_testing();
