# Each kind of bulk work is recognised, and sleeps while the clients feel it.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(FLOOD launch_metered meter_wal start_clients chill start_tool cancel watch_for slowed_ok);
use Test::More;

my $node = launch_metered('main', settings => { autovacuum_naptime => 1, autovacuum_vacuum_cost_delay => 0, maintenance_work_mem => '256MB' });

$node->heal;
$node->sql(
	q{CREATE TABLE loaded (line text);
	CREATE TABLE wide (id int, tag text) WITH (autovacuum_enabled = off, parallel_workers = 1);
	INSERT INTO wide SELECT i, repeat(md5(i::text), 12) FROM generate_series(1, 80000) AS i;
	CREATE TABLE stale WITH (autovacuum_enabled = off) AS SELECT * FROM wide WHERE id <= 30000;
	DELETE FROM wide WHERE id % 10 = 0;
	DELETE FROM stale WHERE id % 10 = 0});
$node->sql('CHECKPOINT');
meter_wal($node);
my $clients = start_clients($node);

# It stays, so that the allowance is always in demand.
my $flood = $node->begin(FLOOD);
slowed_ok($node, $flood, 'a statement that has done much I/O is slowed');
is($node->sql("SELECT kind FROM bulk_io_activity WHERE pid = $flood->{pid}"), 'statement', 'and is shown as a statement');

sub sleeps_ok
{
	my ($condition, $start, $name) = @_;
	my $watcher = watch_for($node, "yield_time > 0 AND $condition");
	my $work = $start->();

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok(eval { $node->finish($watcher) eq '' }, "$name is slowed") or die $@;
	return $work;
}

sub command_sleeps_ok
{
	my ($sql, $condition, $name) = @_;
	my $session = sleeps_ok($condition, sub { $node->begin($sql) }, $name);

	like(cancel($node, $session), qr/^$|canceling statement/, "$name can be cancelled");
	return;
}

my $of_wide = "relation = 'wide'::regclass";
command_sleeps_ok(q{COPY loaded FROM PROGRAM 'yes } . 'x' x 500 . q{'}, "kind = 'copy' AND relation = 'loaded'::regclass", 'COPY');
command_sleeps_ok('VACUUM wide', "kind = 'vacuum' AND $of_wide", 'VACUUM');
command_sleeps_ok('UPDATE wide SET id = -id', "kind = 'statement' AND $of_wide", 'a large UPDATE');
command_sleeps_ok('CREATE TABLE copied AS TABLE wide', "kind = 'statement' AND pid <> $flood->{pid}", 'CREATE TABLE AS');
command_sleeps_ok('SET max_parallel_maintenance_workers = 0; CREATE INDEX ON wide (tag)', "kind = 'index build' AND $of_wide", 'an index build');
command_sleeps_ok(
	q{SET bulk_io.priority = bulk; DO $$ BEGIN LOOP INSERT INTO loaded VALUES ('x'); COMMIT; END LOOP; END $$},
	"kind = 'session'", 'a bulk session of small transactions');

$node->sql('CHECKPOINT');
chill($node, 'wide');
command_sleeps_ok(
	'SET parallel_leader_participation = off; CREATE INDEX ON wide (id)',
	"kind = 'index build' AND pid IN (SELECT pid FROM pg_stat_activity WHERE leader_pid IS NOT NULL)",
	'a parallel worker');

for my $tool ([ 'dump', 'pg_dump', '--table=wide' ], [ 'base backup', qw(pg_basebackup -D - -Ft -X none -c fast) ])
{
	my ($kind, @command) = @$tool;

	chill($node, 'wide');
	sleeps_ok("kind = '$kind'", sub { start_tool($node, @command) }, $command[0])->kill_kill;
}

$node->sql('ALTER TABLE stale SET (autovacuum_enabled = on, autovacuum_vacuum_scale_factor = 0)');
sleeps_ok("kind = 'autovacuum' AND relation = 'stale'::regclass", sub { $node->reconfigure(autovacuum => 'on') }, 'autovacuum');
$node->reconfigure(autovacuum => 'off');

$node->sql("SELECT pg_terminate_backend($flood->{pid})");
$node->finish($flood);
like($node->log_content, qr/\[$flood->{pid}\].*terminating connection/, 'slowed work can be terminated');

my $idle = $node->background_psql('postgres', on_error_stop => 0);
my $pid = $idle->query_safe('SELECT pg_backend_pid()');
$idle->query_until(qr/begun/, "BEGIN; SAVEPOINT a;\n\\echo begun\n" . FLOOD . ";\n");
slowed_ok($node, { pid => $pid }, 'work within a savepoint is slowed');
$node->sql("SELECT pg_cancel_backend($pid)");
$node->wait_ok("count(*) = 0 FROM bulk_io_activity WHERE pid = $pid", 'and leaves no row behind when it is cancelled');
$idle->quit;

cancel($node, $clients);
$node->stop_ok;
done_testing();
