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

# Work that ends before it has been seen to sleep is started again.  Returns the last.
sub sleeps_ok
{
	my ($condition, $name, %work) = @_;
	my $watcher = watch_for($node, "yield_time > 0 AND $condition");
	my $work = $work{start}->();
	my $is_seen = sub {
		my $is_over = $work{is_over}->($work);

		return 1 if $node->sql("SELECT state = 'idle' AND query LIKE 'DO%' FROM pg_stat_activity WHERE pid = $watcher->{pid}") eq 't';
		$work = $work{start}->($work) if $is_over;
		return 0;
	};

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok(eval { $node->wait_for("$name sleeps", $is_seen, 0.2); $node->finish($watcher) eq '' }, "$name is slowed") or die $@;
	return $work;
}

# "renew" is code that gives the command something to do once more.
sub command_sleeps_ok
{
	my ($sql, $condition, $name, $renew) = @_;
	my $session = sleeps_ok(
		$condition, $name,
		start => sub {
			my ($earlier) = @_;

			$node->finish($earlier) if $earlier;
			$renew->() if $earlier && $renew;
			return $node->begin("$sql; SELECT 'over'");
		},
		is_over => sub { $node->sql("SELECT query FROM pg_stat_activity WHERE pid = $_[0]{pid}") =~ /'over'/ });

	like(cancel($node, $session), qr/^$|canceling statement/, "$name can be cancelled");
	return;
}

sub churn
{
	my ($table) = @_;
	return $node->sql("SET bulk_io.priority = client; UPDATE $table SET id = id WHERE id % 10 = 1; CHECKPOINT");
}

my $of_wide = "relation = 'wide'::regclass";
command_sleeps_ok(q{COPY loaded FROM PROGRAM 'yes } . 'x' x 500 . q{'}, "kind = 'copy' AND relation = 'loaded'::regclass", 'COPY');
command_sleeps_ok('VACUUM wide', "kind = 'vacuum' AND $of_wide", 'VACUUM', sub { churn('wide') });
command_sleeps_ok('UPDATE wide SET id = -id', "kind = 'statement' AND $of_wide", 'a large UPDATE');
command_sleeps_ok('CREATE TABLE copied AS TABLE wide', "kind = 'statement' AND pid <> $flood->{pid}", 'CREATE TABLE AS',
	sub { $node->sql('DROP TABLE copied') });
command_sleeps_ok('SET max_parallel_maintenance_workers = 0; CREATE INDEX ON wide (tag)', "kind = 'index build' AND $of_wide", 'an index build');
command_sleeps_ok(
	q{SET bulk_io.priority = bulk; DO $$ BEGIN LOOP INSERT INTO loaded VALUES ('x'); COMMIT; END LOOP; END $$},
	"kind = 'session'", 'a bulk session of small transactions');

$node->sql('CHECKPOINT');
chill($node, 'wide');
command_sleeps_ok(
	'SET parallel_leader_participation = off; CREATE INDEX ON wide (id)',
	"kind = 'index build' AND pid IN (SELECT pid FROM pg_stat_activity WHERE leader_pid IS NOT NULL)",
	'a parallel worker', sub { chill($node, 'wide') });

for my $tool ([ 'dump', 'pg_dump', '--table=wide' ], [ 'base backup', qw(pg_basebackup -D - -Ft -X none -c fast) ])
{
	my ($kind, @command) = @$tool;

	sleeps_ok(
		"kind = '$kind'", $command[0],
		start => sub { $_->finish for @_; chill($node, 'wide'); start_tool($node, @command) },
		is_over => sub { $_[0]->reap_nb; !$_[0]->pumpable })->kill_kill;
}

# Let more workers come and go than can run at once.  The flood's snapshot keeps this table due.
$node->sql('CREATE TABLE small WITH (autovacuum_vacuum_threshold = 0) AS SELECT 1 AS id');
$node->sql('UPDATE small SET id = id');
$node->reconfigure(autovacuum => 'on');
$node->wait_until("pg_stat_get_autovacuum_count('small'::regclass) > current_setting('autovacuum_max_workers')::int");

my $vacuums = "SELECT pg_stat_get_autovacuum_count('stale'::regclass)";
sleeps_ok(
	"kind = 'autovacuum' AND relation = 'stale'::regclass", 'autovacuum',
	start => sub {
		my $before = $node->sql($vacuums);

		@_ ? churn('stale') : $node->sql('ALTER TABLE stale SET (autovacuum_enabled = on, autovacuum_vacuum_scale_factor = 0)');
		return $before;
	},
	is_over => sub { $node->sql($vacuums) > $_[0] });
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
