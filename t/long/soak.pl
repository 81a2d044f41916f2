# 32 clients, back-to-back checkpoints, DDL and changes of elevator, for long.
#
#   BULK_IO_SOAK_SECONDS  1200 by default
#   BULK_IO_SOAK_RATE     transactions a second; 200 by default
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use IPC::Run;
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(time);

use constant MEMORY_SLACK_KB => 1024;

my $seconds = $ENV{BULK_IO_SOAK_SECONDS} // 1200;
my $rate = $ENV{BULK_IO_SOAK_RATE} // 200;

# Direct I/O lets every engine run; the pool is smaller than the tables.
my $node = BulkIO::Cluster->launch(
	'main',
	settings => {
		fsync => 'on',
		debug_io_direct => 'data',
		shared_buffers => '16MB',
		max_connections => 40,
		autovacuum => 'on',
		log_statement => 'none',
		log_checkpoints => 'off',
		wal_skip_threshold => '64kB',
		'bulk_io.cleaner' => 'on',
		'bulk_io.preallocate_wal' => 'on',
	});
$node->create_tablespace('other');
command_ok([ qw(pgbench --initialize --quiet --scale 2), $node->connstr('postgres') ], 'tables made');

my $ddl = $node->basedir . '/ddl.sql';
append_to_file(
	$ddl, q{
CREATE TABLE scratch_:client_id AS SELECT g, repeat('x', 500) FROM generate_series(1, 5000) g;
DELETE FROM scratch_:client_id WHERE g > 1000;
VACUUM (BUFFER_USAGE_LIMIT 256) scratch_:client_id;
ALTER TABLE scratch_:client_id SET TABLESPACE other;
UPDATE scratch_:client_id SET g = -g;
SELECT bulk_io_flush();
TRUNCATE scratch_:client_id;
DROP TABLE scratch_:client_id;
});

my $report = '';
my $clients = IPC::Run::start(
	[
		qw(pgbench --no-vacuum --client 32 --builtin tpcb-like@200),
		'--file' => "$ddl\@1",
		'--rate' => $rate,
		'--latency-limit' => 5000,
		'--time' => $seconds,
		$node->connstr('postgres')
	],
	'>&' => \$report);

my $checkpointer = $node->checkpointer_pid;
my $start = time;
my @peak_kb = (0, 0);
my $checkpoints = 0;

# A deadlock among lightweight locks shows only as a wait that never ends.
sub run_or_die
{
	my ($sql) = @_;
	$node->safe_psql('postgres', $sql,
		timeout => $PostgreSQL::Test::Utils::timeout_default);
	return;
}

for (my $turn = 0; time - $start < $seconds; $turn++)
{
	my $elevator = ($node->ELEVATORS, 'off')[ $turn % 5 ];
	my $engine = ($node->ENGINES)[ $turn % 3 ];
	my $cleaner = $turn % 7 ? 'on' : 'off';

	run_or_die(
		"ALTER SYSTEM SET bulk_io.elevator = '$elevator';
		ALTER SYSTEM SET bulk_io.engine = '$engine';
		ALTER SYSTEM SET bulk_io.cleaner = $cleaner;
		SELECT pg_reload_conf();" . 'CHECKPOINT;' x 5);
	$checkpoints += 5;
	run_or_die('CREATE DATABASE passing; DROP DATABASE passing')
	  if $turn % 32 == 0;

	my ($kb) = slurp_file("/proc/$checkpointer/status") =~ /RssAnon:\s+(\d+)/;
	my $half = time - $start < $seconds / 2 ? 0 : 1;
	$peak_kb[$half] = max($peak_kb[$half], $kb);
}

$node->wait_until(
	"NOT EXISTS (SELECT FROM pg_stat_activity WHERE query ~ 'pgbench_|scratch_' AND backend_type = 'client backend' AND pid <> pg_backend_pid())"
);
ok($clients->finish, 'no client failed') or diag $report;
like($report, qr/number of failed transactions: 0 /, 'no transaction failed');
diag "$checkpoints checkpoints, ", $report =~ /actually processed: (\d+)/,
  " transactions; the checkpointer's peak in each half: @peak_kb kB";

is($node->checkpointer_pid, $checkpointer, 'one checkpointer did it all');
cmp_ok($peak_kb[1], '<=', $peak_kb[0] + MEMORY_SLACK_KB, 'its memory is flat');
cmp_ok($node->sql('SELECT pages_written FROM bulk_io_cleaner'),
	'>', 0, 'the cleaner took part');

$node->crash;
is( $node->sql(
		'SELECT sum(abalance) FROM pgbench_accounts UNION SELECT sum(tbalance) FROM pgbench_tellers
		UNION SELECT sum(bbalance) FROM pgbench_branches'),
	$node->sql('SELECT sum(delta) FROM pgbench_history'),
	'the balances agree after a crash');
command_ok([ qw(pg_amcheck --install-missing --heapallindexed), $node->connstr('postgres') ],
	'pg_amcheck finds nothing');
$node->stop;
command_ok([ 'pg_checksums', '--check', $node->data_dir ],
	'every checksum is right');
ok( !$node->log_contains(qr/TRAP:|PANIC:|ERROR:  (?!canceling autovacuum)|resource was not closed/),
	'no failed assertion, error or leaked resource');

done_testing();
