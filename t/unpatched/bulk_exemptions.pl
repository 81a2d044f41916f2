# Bulk work is not slowed where that could cause an outage.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(FLOOD launch_metered meter_wal start_clients start_tool cancel slowed_ok not_slowed_ok);
use BulkIO::Client qw(let_worker_look);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node = launch_metered('main', settings => { log_lock_waits => 'on', deadlock_timeout => '50ms' });

$node->sql('CREATE TABLE t AS SELECT 1 AS n');

# As a COPY, it is bulk work from its start.
my $flood = 'COPY (' . FLOOD . ") TO '/dev/null'";

# Other bulk work does nothing but commit: under the name of a bulk tool, or in small COPYs.
my $commit = "SELECT pg_logical_emit_message(true, '', '')";
for my $case ([ 'pg_restore', $commit, 'other bulk work' ], [ 'loader', "COPY ($commit) TO '/dev/null'", 'small COPYs' ])
{
	my ($application, $statement, $name) = @$case;
	my $script = PostgreSQL::Test::Utils::tempdir() . '/commit.sql';

	PostgreSQL::Test::Utils::append_to_file($script, $statement);
	meter_wal($node);
	my $other = start_tool($node, qw(pgbench -n -T3600 -f), $script, "application_name=$application");
	$node->wait_for('it has committed', sub { $node->calls('fdatasync') > 50 });

	# The sessions that watch read catalogs, and would pass for clients.
	local $ENV{PGOPTIONS} = '-c bulk_io.priority=bulk';
	my $alone = $node->begin($flood);

	let_worker_look();
	not_slowed_ok($node, $alone, 'No clients', "beside $name alone");
	cancel($node, $alone);
	$other->kill_kill;
}

my $clients = start_clients($node);

# The one client now commits less often than a heartbeat would.
$node->disturb(fdatasync => 'delay', ms => 1100, file => 'pg_wal/0*');
$node->wait_for('it has for a while', sub { $node->calls('fdatasync') > 5 });
my $starving = $node->begin($flood);
$node->wait_ok("count(*) = 1 FROM bulk_io_activity WHERE pid = $starving->{pid} AND not_slowed_reason IS NULL", 'a starved client counts as busy');
meter_wal($node);
cancel($node, $starving);

sub check_exemption
{
	my ($before, $reason, $name) = @_;
	my $work = $node->begin("$before; $flood");

	not_slowed_ok($node, $work, $reason, $name);
	cancel($node, $work);
	return;
}

check_exemption('SET bulk_io.yield = off', 'bulk_io.yield', 'with yield off');
check_exemption("SET statement_timeout = '1h'", 'statement_timeout', 'under a statement_timeout');
check_exemption("SET transaction_timeout = '1h'", 'transaction_timeout', 'under a transaction_timeout') if $node->major >= 17;
check_exemption("BEGIN; LOCK t IN $_ MODE", 'exclusive lock', "with a lock in $_ mode") for 'ACCESS EXCLUSIVE', 'EXCLUSIVE';

my $work = $node->begin("BEGIN; CREATE TABLE unseen (n int PRIMARY KEY); UPDATE t SET n = 2; SELECT pg_advisory_xact_lock(1); $flood");
slowed_ok($node, $work, 'locks that nobody waits for, or can see, are no reason');

my %waiters = (
	'a row' => 'UPDATE t SET n = 3',
	'a table' => 'BEGIN; LOCK t IN SHARE MODE',
	'an advisory lock' => 'SELECT pg_advisory_lock(1)',
	'its transaction to end' => 'CREATE INDEX CONCURRENTLY ON t (n)',
);
for my $what (sort keys %waiters)
{
	my $offset = -s $node->logfile;
	my $waiter = $node->begin($waiters{$what});

	$node->wait_until("wait_event_type = 'Lock' FROM pg_stat_activity WHERE pid = $waiter->{pid}");
	not_slowed_ok($node, $work, 'waits for one of its locks', "with a waiter for $what");
	cmp_ok(scalar(() = substr($node->log_content, $offset) =~ /still waiting/g), '<=', 2, "a waiter for $what is left in peace");
	cancel($node, $waiter);
	slowed_ok($node, $work, "once the waiter for $what has gone, it is slowed again");
}

$node->reconfigure('bulk_io.enabled' => 'off');
not_slowed_ok($node, $work, 'bulk_io.enabled', 'once the extension is off');
$node->reconfigure('bulk_io.enabled' => 'on');

# A sender reads and sends all of that WAL.
my $receiver = start_tool($node, 'pg_receivewal', '--no-sync', '--directory' => PostgreSQL::Test::Utils::tempdir());
my $client = $node->begin("SET bulk_io.priority = client; $flood");
$node->wait_until('count(*) = 1 FROM pg_stat_replication');
let_worker_look();
is($node->sql("SELECT count(*) FROM bulk_io_activity WHERE pid IN (SELECT pid FROM pg_stat_replication UNION SELECT $client->{pid})"),
	0, 'neither replication nor a session with the priority client is bulk work');
$receiver->kill_kill;

cancel($node, $_) for $client, $work, $clients;
$node->stop_ok;
done_testing();
