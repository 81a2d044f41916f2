# WAL files that were made ahead, on a patched server whose disk fills up or loses its power.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'ext4';
use BulkIO::Client qw(start_client stop_client let_worker_look);
use BulkIO::Power qw(launch_on_disk start_with cut_power);
use BulkIO::WalFiles qw(files_ahead files_made temporary_file switch_files);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = launch_on_disk('main');

$node->sql('CREATE TABLE marks ()');
$node->stop;

# An fdatasync() of WAL does not commit the file system's journal, so the name must be there already.
for my $round (1 .. 3)
{
	start_with($node, 'bulk_io.preallocate_wal' => 'off');
	switch_files($node, scalar files_ahead($node));
	append_to_file($node->basedir . '/round.conf', "bulk_io.preallocate_wal = on\n");
	$node->reload;
	my $client = start_client($node);
	$node->wait_for('files are made', sub { files_made($node) >= $round });
	switch_files($node, scalar files_ahead($node));
	my $rows = $node->sql('SELECT count(*) FROM marks');
	cut_power($node);
	$node->finish($client);

	start_with($node, 'bulk_io.preallocate_wal' => 'off');
	is($node->sql('SELECT count(*) FROM marks'), $rows, "round $round: the commits in the new files outlast a cut");
	ok(!-e temporary_file($node), "round $round: no half-made file does");
	$node->stop;
}

my $filler = BulkIO::Disk::mount_point() . '/filler';
my ($free) = (run_command([ qw(df --output=avail --block-size=1M), BulkIO::Disk::mount_point() ]))[0] =~ /(\d+)/;
system_or_bail('fallocate', '--length', ($free - 50) . 'MiB', $filler);

start_with($node);
my $client = start_client($node);
switch_files($node, scalar files_ahead($node));
let_worker_look() for 1, 2;
is(scalar files_ahead($node), 0, 'no file is made on a disk that is nearly full');
like($node->status('preallocate_wal'), qr/^f\|.*nearly full/, 'the status says so');
unlink $filler;
$node->wait_for('files are made', sub { files_made($node) });
pass('until there is room again');
stop_client($node, $client);
$node->stop_ok;

done_testing();
