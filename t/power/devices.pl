# Work on one device gives way to that device's clients, and to no others.  A
# ceiling keeps each flush running until it is cancelled.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'ext4';
use BulkIO::Cluster;
use File::Temp;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $mount = BulkIO::Disk::mount_point();
my $node = BulkIO::Cluster->launch(
	'main',
	settings => { fsync => 'on', debug_io_direct => 'data', shared_buffers => '16MB', log_statement => 'none' });

my $block = (stat $node->data_dir)[0];
plan skip_all => 'the tests\' folder is on no block device' if ($block >> 8 & 0xfff) == 0;
$node->wait_until('device IS NOT NULL FROM bulk_io_devices');
is($node->sql('SELECT tablespaces, has_wal FROM bulk_io_devices'), '{pg_default,pg_global}|t', 'at first there is one device');

my $layout = 'SELECT ARRAY(SELECT unnest(tablespaces) ORDER BY 1), has_wal FROM bulk_io_devices';
mkdir "$mount/$_" or die "could not create $mount/$_: $!" for qw(far also_far);
$node->sql("CREATE TABLESPACE $_ LOCATION '$mount/$_'") for qw(far also_far);
$node->create_tablespace('near');
$node->wait_until("sum(cardinality(tablespaces)) FILTER (WHERE NOT has_wal) = 2 FROM bulk_io_devices");
is($node->sql($layout), "{near,pg_default,pg_global}|t\n{also_far,far}|f", 'tablespaces on one disk are one device');

$node->create_paged_table($_, 500, tablespace => $_) for qw(near far);
$node->create_paged_table('cold', 6000, tablespace => 'also_far');
$node->sql('CREATE TABLE commits (n int); CHECKPOINT');

sub start_clients
{
	my ($statement) = @_;
	my $script = PostgreSQL::Test::Utils::tempdir() . '/script';

	append_to_file($script, $statement);
	return IPC::Run::start([ qw(pgbench -n -c2 -R300 -T600 -f), $script, $node->connstr('postgres') ], '>' => '/dev/null');
}

# Begin to flush the table, and return the session once it shows.
sub begin_flush
{
	my ($table) = @_;

	$node->dirty($table);
	my $session = $node->begin("SET bulk_io.max_iops = 1; SET bulk_io.combine_limit = 1; SELECT bulk_io_flush('$table')");
	$node->wait_until("EXISTS (SELECT FROM bulk_io_activity WHERE pid = $session->{pid} AND limited_by = 'ceiling')");
	return $session;
}

sub cancel
{
	my ($session) = @_;

	$node->sql("SELECT pg_cancel_backend($session->{pid})");
	$node->finish($session);
	return;
}

my $is_yielding = 'SELECT not_slowed_reason IS NULL AND depth IS NOT NULL FROM bulk_io_activity JOIN bulk_io_devices USING (device)';
my $clients = start_clients('INSERT INTO commits VALUES (1)');
$node->wait_until('commit_baseline > 0 AND commit_latency > 0 FROM bulk_io_devices WHERE has_wal');

my %flushes = (near => begin_flush('near'));
$node->wait_until("($is_yielding WHERE relation = 'near'::regclass)");

# Dirtying a table may read it, and a flush that begins just then expects readers.
my $far;
my $is_left_alone = 'No client is waiting for this device.|0||';
for (1 .. 10)
{
	cancel($flushes{far}) if $flushes{far};
	$flushes{far} = begin_flush('far');
	$far = $node->sql(
		"SELECT not_slowed_reason, yield_time, depth, commit_latency FROM bulk_io_activity JOIN bulk_io_devices USING (device)
		WHERE relation = 'far'::regclass");
	last if $far eq $is_left_alone;
	sleep 1;
}
is($far, $is_left_alone, 'commits slow the writing on the WAL\'s device alone');
$clients->kill_kill;

$clients = start_clients("\\set page random(0, 5900)\nSELECT sum(n) FROM cold WHERE ctid >= '(:page,0)' AND ctid <= '(:page,9)'");
$node->wait_until("($is_yielding WHERE relation = 'far'::regclass)");
$node->wait_until('read_latency > 0 FROM bulk_io_devices WHERE NOT has_wal');
pass('reads slow the writing on the device that is being read');
$clients->kill_kill;

cancel($_) for values %flushes;

SKIP:
{
	skip 'there is no tmpfs at /dev/shm', 1 unless -w '/dev/shm';
	my $folder = File::Temp->newdir(DIR => '/dev/shm');

	$node->sql("CREATE TABLESPACE unknown LOCATION '$folder'");
	$node->wait_until('bool_and(device IS NULL) FROM bulk_io_devices');
	is($node->sql($layout), '{also_far,far,near,pg_default,pg_global,unknown}|t', 'one file system with unknown disks makes all one device');
	$node->sql('DROP TABLESPACE unknown');
}

$node->sql('DROP TABLE far, cold');
$node->sql("DROP TABLESPACE $_") for qw(far also_far);
$node->wait_until('count(*) = 1 AND count(device) = 1 FROM bulk_io_devices');
is($node->sql($layout), '{near,pg_default,pg_global}|t', 'a device goes with its last tablespace');

done_testing();
