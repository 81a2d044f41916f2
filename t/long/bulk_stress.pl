# Commands of every kind sleep wherever they can, on a server with assertions, while others
# use their tables, cancel them and replay their WAL.  Nothing may hang, crash or be damaged.
#
#   BULK_IO_STRESS_SECONDS  240 by default
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(launch_metered meter_wal start_clients start_tool cancel);
use List::Util qw(shuffle);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

use constant ROWS => 30_000;
use constant SESSIONS => 3;

my $seconds = $ENV{BULK_IO_STRESS_SECONDS} // 240;
my $node = launch_metered(
	'main',
	settings => {
		autovacuum => 'on',
		autovacuum_naptime => 1,
		max_wal_size => '256MB',
		min_parallel_table_scan_size => 0,
		min_parallel_index_scan_size => 0,
		parallel_setup_cost => 0,
		maintenance_work_mem => '128MB',
		'bulk_io.writeback' => 'on',
	});
my %indexes = (btree => 'tag', hash => 'tag', gin => 'words', gist => 'place', spgist => 'place', brin => 'id');
my $rows = 'SELECT i, repeat(md5(i::text), 6), ARRAY[i % 97, i], point(i % 101, i), 0 FROM generate_series(1, ' . ROWS . ') AS i';

$node->heal;
$node->sql(
	"CREATE EXTENSION amcheck;
	CREATE TABLE t (id int PRIMARY KEY, tag text, words int[], place point, n int);
	INSERT INTO t $rows;
	CREATE TABLE loaded (LIKE t);
	CREATE INDEX ON loaded (tag);" . join '', map { "CREATE INDEX kept_$_ ON t USING $_ ($indexes{$_});" } keys %indexes);
my $standby = $node->launch_standby('standby', settings => { max_standby_streaming_delay => -1 });
meter_wal($node);

my @commands = (
	(map { ("CREATE INDEX built_ME ON t USING $_ ($indexes{$_})", "REINDEX INDEX CONCURRENTLY kept_$_") } sort keys %indexes),
	'UPDATE t SET tag = reverse(tag) WHERE id % 5 = ME',
	'VACUUM (ANALYZE, PARALLEL 2) t',
	'SET vacuum_cost_delay = 1; VACUUM (ANALYZE, FREEZE) t, loaded; RESET vacuum_cost_delay',
	"INSERT INTO loaded $rows",
	q{COPY loaded (tag) FROM PROGRAM 'seq 100000'},
	'DELETE FROM loaded',
	'VACUUM FULL loaded',
	'CREATE TABLE made_ME AS TABLE t',
	q{COPY t TO '/dev/null'},
);

srand($ENV{BULK_IO_SEED} // 1);
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/client.sql", '\set id random(1, ' . ROWS . ")\nSELECT count(*) FROM t WHERE id = :id;\nUPDATE t SET n = n + 1 WHERE id = :id;\n");
my $pgbench = start_tool($node, qw(pgbench -n -c2 -R20 -T3600 --max-tries=9 -f), "$folder/client.sql");
my $clients = start_clients($node);

my @sessions = map {
	my $me = $_;
	my $script = join '', map { "$_;\nDROP TABLE IF EXISTS made_ME;\nDROP INDEX CONCURRENTLY IF EXISTS built_ME;\n" } map { shuffle @commands } 1 .. 100;

	append_to_file("$folder/$me.sql", "SET client_min_messages = error; SET bulk_io.priority = bulk;\n" . $script =~ s/ME\b/$me/gr);
	start_tool($node, qw(psql -X -d application_name=stress -f), "$folder/$me.sql");
} 1 .. SESSIONS;

my %slept;
for (my $end = time + $seconds; time < $end; sleep 0.2)
{
	$slept{$_}++ for split /\n/, $node->sql('SELECT kind FROM bulk_io_activity WHERE device IS NULL AND yield_time > 0');
	$node->sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = 'stress' AND random() < 0.02");
	$standby->psql('postgres', 'SET bulk_io.priority = bulk; SELECT count(*) FROM t', stderr => \my $conflict) if rand() < 0.1;
}
note explain \%slept;
ok($slept{$_}, "work of the kind $_ has slept") for 'index build', 'vacuum', 'session';

$_->kill_kill for @sessions, $pgbench;
$node->sql("SELECT pg_terminate_backend(pid, 100000) FROM pg_stat_activity WHERE application_name = 'stress'");
cancel($node, $clients);
$node->heal;
$node->wait_for_replay_catchup($standby);

is($node->sql("SELECT count(*) FROM verify_heapam('t') UNION SELECT count(*) FROM verify_heapam('loaded')"), 0, 'the tables are sound');
is($node->messages("SELECT bt_index_parent_check('t_pkey', true), bt_index_parent_check('kept_btree', true), gin_index_check('kept_gin')"), '', 'and their indexes');
my $contents = "SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM t";
like($node->sql($contents), qr/^${\ROWS}\|/, 'no row is lost');
is($standby->sql($contents), $node->sql($contents), 'the standby has the same');
unlike($node->log_content . $standby->log_content, qr/terminated by signal|PANIC|exited with exit code [^1]/, 'nothing has crashed');

$standby->stop_ok;
$node->stop_ok;
done_testing();
