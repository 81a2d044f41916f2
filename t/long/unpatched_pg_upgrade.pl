# A major upgrade, from the oldest unpatched server at hand, as docs/upgrade.md says.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my ($oldest) = map { $ENV{"BULK_IO_STOCK_$_"} // () } 15 .. 17;
plan skip_all => 'there is no server before 18' unless $oldest;

my $old = BulkIO::Cluster->launch('old', prefix => $oldest, init => [ extra => ['--data-checksums'] ]);
$old->sql('CREATE VIEW mine AS SELECT cause FROM bulk_io_checkpoints; CREATE ROLE clerk; GRANT SELECT ON bulk_io_stalls TO clerk');
$old->stop;

# pg_upgrade wants an empty cluster.
my $new = BulkIO::Cluster->launch('new', stock => 1);
$new->sql('DROP EXTENSION bulk_io_elevator');
$new->stop;

my $scratch = PostgreSQL::Test::Utils::tempdir();
command_ok(
	[   'env', '-C', $scratch, $new->installed_command('pg_upgrade'), '--no-sync',
		'--old-bindir' => "$oldest/bin",
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--socketdir' => $new->host,
		'--old-port' => $old->port,
		'--new-port' => $new->port
	],
	'pg_upgrade runs with the library preloaded on both sides');

$new->start;
$new->worker_pid;
is($new->sql("SELECT feature FROM bulk_io_status() WHERE state = 'problem'"), '', 'the new cluster has no problem');
$new->create_paged_table('t', 200);
cmp_ok($new->checkpoint->{buffers_written}, '>=', 200, 'the extension writes its checkpoints');
is($new->sql("SELECT has_table_privilege('clerk', 'bulk_io_stalls', 'SELECT'), count(*) > 0 FROM mine"),
	't|t', 'grants and views have carried over');
$new->stop_ok;

done_testing();
