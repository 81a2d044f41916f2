# Standbys, backups and rewinds, between patched and stock servers.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant PAGES => 200;

my $primary = BulkIO::Cluster->launch(
	'primary',
	init => [ allows_streaming => 1 ],
	settings => { wal_keep_size => '1GB' });
$primary->create_paged_table('t', PAGES);
$primary->create_paged_table('wide', 2000);
my $file = $primary->sql("SELECT pg_relation_filepath('t')");

sub contents
{
	my ($node) = @_;
	return $node->sql(
		"SELECT count(*), sum(n), md5(string_agg(id || ':' || n, ',' ORDER BY id))
		FROM (TABLE t UNION ALL SELECT id + @{[PAGES]}, n, pad FROM wide) both_tables");
}

sub matches_primary
{
	my ($node, $name) = @_;
	$primary->wait_for_replay_catchup($node);
	return is(contents($node), contents($primary), $name);
}

$primary->backup('backup');
cmp_ok($primary->last_checkpoint->{buffers_written},
	'>=', PAGES, "the extension writes pg_basebackup's checkpoint");
command_ok([ 'pg_verifybackup', $primary->backup_dir . '/backup' ],
	'the backup verifies');

my $stock = $primary->launch_standby(
	'stock',
	stock => 1,
	settings => { shared_preload_libraries => '' });
my $standby = $primary->launch_standby('standby', settings => { fsync => 'on' });

for my $engine ($standby->ENGINES)
{
	$standby->use_engine($engine);

	$primary->dirty('t');
	$primary->sql('CHECKPOINT');
	$primary->wait_for_replay_catchup($standby);
	my $row = $standby->checkpoint;
	is("$row->{kind} $row->{engine}",
		"restartpoint $engine", "$engine: a restartpoint");
	cmp_ok($row->{buffers_written},
		'>=', PAGES, "$engine: the extension writes it");

	# A standby that restarts must not open before it has replayed this far.
	$primary->dirty('t');
	$primary->wait_for_replay_catchup($standby);
	is($standby->sql("SELECT bulk_io_flush('t') >= @{[PAGES]}"),
		't', "$engine: a standby flushes");
	cmp_ok(
		$standby->sql(
			"SELECT min_recovery_end_lsn - '0/0' FROM pg_control_recovery()"),
		'>=',
		$standby->newest_lsn_on_disk($file),
		"$engine: the minimum recovery point covers the pages");

	$standby->crash;
	matches_primary($standby, "$engine: the standby is right after a crash");
}

$standby->restart_with(shared_buffers => '4MB', 'bulk_io.cleaner' => 'on');
$standby->wait_until('active FROM bulk_io_cleaner');
my $cleaned = 'SELECT pages_written FROM bulk_io_cleaner';
for (1 .. 50)
{
	$primary->dirty('wide');
	$primary->wait_for_replay_catchup($standby);
	last if $standby->sql($cleaned) > 0;
}
cmp_ok($standby->sql($cleaned), '>', 0, 'the cleaner writes on a standby');
$standby->crash;
matches_primary($standby, 'which is right after a crash');

matches_primary($stock, 'a stock standby follows a patched primary');
$stock->stop;

# Promote, let the two diverge, and rewind the old primary.
$standby->promote;
$standby->dirty('t', 'id % 2 = 0');
$standby->sql('CHECKPOINT');
my $promoted = contents($standby);
$standby->crash;
is(contents($standby), $promoted, 'a promoted standby is right after a crash');

$primary->dirty('t', 'id % 3 = 0');
$primary->stop;
command_ok(
	[
		'pg_rewind', '--no-sync',
		'--target-pgdata' => $primary->data_dir,
		'--source-server' => $standby->connstr('postgres')
	],
	'pg_rewind succeeds');
($primary, $standby) = ($standby, $primary);
$standby->configure(port => $standby->port);
$standby->enable_streaming($primary);
$standby->start;
$primary->dirty('t');
matches_primary($standby, 'the rewound server follows the promoted one');
$standby->stop;

# Leave for stock, by way of a crash.
$primary->sql('DROP EXTENSION bulk_io_elevator');
$primary->dirty('t');
my $last = contents($primary);
$primary->stop('immediate');
$primary->configure(shared_preload_libraries => '');
$primary->{_install_path} = $ENV{BULK_IO_STOCK};
$primary->start;
is(contents($primary), $last, 'stock opens the cluster, without the extension');
$primary->stop;
command_ok([ 'pg_checksums', '--check', $primary->data_dir ],
	'and finds every checksum right');

done_testing();
