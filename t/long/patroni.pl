# A switchover, and a failover with a rejoin, under real Patroni and a low ceiling.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Patroni;
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

# At the ceiling, these take 100 s.
use constant PAGES => 25600;

my ($bindir) = run_command([ 'pg_config', '--bindir' ]);
my %servers = (patched => dirname($bindir), unpatched => $ENV{BULK_IO_STOCK});

for my $server (sort keys %servers)
{
	my $patroni = BulkIO::Patroni->launch(
		$servers{$server},
		shared_preload_libraries => 'bulk_io_elevator',
		shared_buffers => '512MB',
		max_wal_size => '10GB',
		checkpoint_timeout => '1h',
		autovacuum => 'off',
		'bulk_io.max_write_rate' => '2MB',
		'bulk_io.max_shutdown_time' => '10s');
	my $has = sub {
		my ($name, $rows) = @_;
		return eval { BulkIO::Cluster->wait_for("$name has $rows", sub { $patroni->sql($name, 'SELECT count(*), min(n), max(n) FROM t') eq $rows }); 1 };
	};
	my $first = $patroni->member('Leader', 'running');
	my $second = $patroni->member('Replica', 'streaming');

	$patroni->sql($first,
		"CREATE TABLE t WITH (fillfactor = 10) AS SELECT 0 AS n, repeat('x', 500) FROM generate_series(1, " . PAGES . ')');
	$has->($second, PAGES . '|0|0');
	like($patroni->control(qw(switchover --force --candidate), $second), qr/Successfully switched over/, "$server: a switchover succeeds");
	like(slurp_file($patroni->log_file($first)), qr/max_shutdown_time" would otherwise be exceeded/,
		"$server: as the limit lifted the ceiling");
	is($patroni->member('Replica', 'streaming'), $first, "$server: the old primary follows");

	$patroni->sql($second, 'UPDATE t SET n = 1');
	ok($has->($first, PAGES . '|1|1'), "$server: and gets its changes");

	# A change that the standby never gets makes the timelines diverge.
	$patroni->sql($second, 'ALTER ROLE replicator NOLOGIN');
	$patroni->sql($second, 'SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_replication');
	$patroni->sql($second, 'CREATE TABLE abandoned AS SELECT 1');
	$patroni->crash($second);
	is($patroni->member('Leader', 'running'), $first, "$server: a failover");
	BulkIO::Cluster->wait_for('the promotion', sub { $patroni->sql($first, 'SELECT pg_is_in_recovery()') eq 'f' });
	$patroni->sql($first, 'ALTER ROLE replicator LOGIN; UPDATE t SET n = 2');

	$patroni->start($second);
	is($patroni->member('Replica', 'streaming'), $second, "$server: the failed primary rejoins");
	like(slurp_file($patroni->log_file($second)), qr/pg_rewind exit code=0/, "$server: through pg_rewind");
	ok($has->($second, PAGES . '|2|2'), "$server: with all the rows");
	is($patroni->sql($second, "SELECT to_regclass('abandoned') IS NULL"), 't', "$server: and no others");
	$patroni->stop;
}

done_testing();
