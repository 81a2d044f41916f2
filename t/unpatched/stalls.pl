# The clients' latency is recorded, and each stall with its cause.  The extension is off, as for a first look.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(FLOOD launch_metered meter_wal start_clients cancel);
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use Test::More;

# Far more than a loaded machine adds to a commit.
use constant STALL_MS => 600;

my $node = launch_metered(
	'main',
	settings => { 'bulk_io.enabled' => 'off', track_io_timing => 'on', compute_query_id => 'on', wal_buffers => '8MB', wal_init_zero => 'on', wal_recycle => 'off' });
my $began = $node->sql('SELECT now()');

$node->create_paged_table('t', 6000);
$node->sql('CHECKPOINT');
my $file = $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('t')");
my $clients = start_clients($node);

# Returns the row of the stall that the code causes.  On a loaded machine it can
# run together with a stall of the machine's own, so there are a few tries.
sub stall_ok
{
	my ($expected, $name, $cause) = @_;
	my $row;

	for (1 .. 4)
	{
		my $where = "FROM bulk_io_stalls WHERE finished_at > '" . $node->sql('SELECT now()') . "' AND longest_wait >= " . STALL_MS / 3;

		$cause->();
		meter_wal($node);
		$node->wait_until("count(*) > 0 $where");
		$row = $node->row("SELECT * $where ORDER BY longest_wait DESC LIMIT 1");
		note explain $row;
		last if $row->{cause} eq $expected;
	}
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($row->{cause}, $expected, $name);
	return $row;
}

# One flush of WAL takes long, and the code runs meanwhile.
sub hold_commit
{
	my ($meanwhile) = @_;

	$node->disturb(fdatasync => 'delay', ms => STALL_MS, count => 1, file => 'pg_wal/0*');
	$node->wait_for('a commit is held', sub { $node->calls('fdatasync') });
	$meanwhile->() if $meanwhile;
	$node->wait_for('it has ended', sub { $node->calls('fdatasync') > 1 });
	return;
}

# Leave most of the table in the kernel's cache, until that has been counted and any stall of it is over.
sub fill_cache
{
	$node->dirty('t');
	$node->sql('SELECT pg_sleep(1.6)');
	return;
}

$node->sql('SELECT pg_sleep(1.6)');
my $trickle = q{COPY (SELECT pg_logical_emit_message(false, '', 'x'), (SELECT count(*) FROM generate_series(i, 100000)) FROM generate_series(1, 30) AS i) TO '/dev/null'};
my $row = stall_ok('unknown', 'nobody is blamed for a slow disk, not even bulk work that ran', sub { hold_commit(sub { $node->sql($trickle) }) });
cmp_ok($row->{longest_wait}, '>=', STALL_MS, 'the longest wait is whole');
cmp_ok($row->{commits_delayed}, '>=', 1, 'the commit is counted');
is_deeply([ @$row{qw(pid command relation)}, !!$row->{enabled} ], [ undef, undef, undef, '' ], 'the row says that the extension was off');
like($node->log_content, qr/LOG:  bulk_io stall: clients waited up to \d+ ms, for [\d.]+ s from .*cause="/, 'a stall is logged');

stall_ok(
	'synchronous standby',
	'a standby that does not answer is named',
	sub {
		$node->reconfigure(synchronous_standby_names => 'absent');
		$node->wait_until("count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND now() - xact_start > '0.6 s'");
		$node->reconfigure(synchronous_standby_names => '');
	});

stall_ok(
	'WAL file creation',
	'so is the making of a WAL file',
	sub {
		$node->disturb(fdatasync => 'delay', ms => 2, file => 'pg_wal/0*');
		$node->disturb(fsync => 'delay', ms => STALL_MS, count => 1, file => 'pg_wal/xlogtemp*');
		$node->sql('SELECT pg_switch_wal()') until $node->calls('fsync');
	});

$node->reconfigure(wal_init_zero => 'off');
my $update;
$row = stall_ok(
	'statement',
	'and a statement',
	sub {
		$node->disturb(fdatasync => 'meter', ms => 3, file => 'pg_wal/0*');
		my $position = $node->sql('SELECT pg_current_wal_insert_lsn()');
		$update = $node->begin('UPDATE t SET n = (' . FLOOD . ') WHERE id = 1');
		$node->wait_until('max(commit_max) >= ' . STALL_MS / 3 . " FROM bulk_io_latency WHERE duration = 1000 AND statement_bytes > 0 AND started_at > now() - interval '2 s'");
		$node->wait_until("pg_current_wal_flush_lsn() - '$position' > 6e7");
		cancel($node, $update);
	});
is_deeply([ @$row{qw(pid command relation)} ], [ $update->{pid}, 'UPDATE', 't' ], 'with its command and its relation');
ok($row->{query_id}, 'and its query identifier');
like($row->{not_slowed_reason}, qr/bulk_io.enabled/, 'and why it was not slowed');

$row = stall_ok(
	'kernel writeback',
	"the kernel's writeback is named",
	sub {
		fill_cache();
		hold_commit(sub { system_or_bail('sync', '--data', $file) });
	});
is($row->{relation}, 't', 'with the relation that had most in the cache');

stall_ok(
	'checkpoint',
	'so is a checkpoint',
	sub {
		fill_cache();

		# A checkpoint waits for the commits that are under way at its start, so it must come first.
		$node->disturb(fsync => 'delay', ms => STALL_MS, file => 'base/*', count => 1);
		my $checkpoint = $node->begin('CHECKPOINT');
		$node->wait_for('the checkpoint syncs', sub { $node->calls('fsync') });
		hold_commit();
		$node->finish($checkpoint);
	});

stall_ok(
	'unknown',
	'pages that are cut off a table are not blamed on the kernel',
	sub {
		# The half that stays must be clean, and vacuum can freeze it only once the clients' snapshot has moved on.
		$node->sql('DROP TABLE IF EXISTS cut; CREATE UNLOGGED TABLE cut WITH (fillfactor = 10) AS TABLE t; SELECT pg_sleep(0.1); VACUUM FREEZE cut');
		system_or_bail('sync', '--data', $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('cut')"));
		$node->sql('BEGIN; INSERT INTO cut TABLE t; ROLLBACK; VACUUM (TRUNCATE off) cut; SELECT pg_sleep(1.3)');
		hold_commit(sub { $node->sql('VACUUM cut') });
	});
cancel($node, $clients);

# Without clients the cache is not counted, so the checkpoint and the stall fall between the same two counts.
stall_ok(
	'unknown',
	'nor are those that an earlier checkpoint has synced',
	sub {
		$clients = start_clients($node);
		fill_cache();
		cancel($node, $clients);
		$node->sql('SELECT pg_sleep(3.3); CHECKPOINT; SELECT pg_sleep(1.3)');
		$node->disturb(fdatasync => 'delay', ms => STALL_MS, count => 1, file => 'pg_wal/0*', process => 'SELECT');
		$node->sql("SELECT pg_logical_emit_message(true, '', '')");
	});

my $start = $node->sql("SELECT date_trunc('second', now()) + '2 s'");
$node->sql("SET bulk_io.priority = client; SELECT pg_sleep_until('$start'::timestamptz + '0.7 s'); SELECT count(*) FROM t;" . "SELECT pg_logical_emit_message(true, '', '');" x 25);
my $span = "tstzrange('$start', NULL)";
$node->wait_ok("sum(commits) = 25 AND sum(reads) > 1000 FROM bulk_io_latency WHERE duration = 1000 AND started_at <@ $span", 'each commit is counted once');
is($node->sql("SELECT bool_and(commit_p50 BETWEEN 1.6 AND commit_p99 AND commit_p99 <= commit_max) FROM bulk_io_latency WHERE started_at <@ $span"),
	't', 'the percentiles are those of the disk');
is($node->sql("SELECT bool_or(read_p50 > 0) FROM bulk_io_latency WHERE started_at <@ $span"), 't', 'reads have theirs under track_io_timing');
is( $node->sql(
		"SELECT count(DISTINCT n) FROM (SELECT sum(commits) FROM bulk_io_latency GROUP BY duration
		UNION ALL SELECT max(commits) FROM bulk_io_commit_histogram) AS sums (n)"),
	1,
	'the seconds, the minutes and the histogram agree');
is($node->sql('SELECT sum(checkpoint_bytes) > 1e6 AND sum(statement_bytes) > 1e6 AND sum(wal_bytes) > 1e6 FROM bulk_io_latency'), 't', 'bytes are counted by kind');

my ($before, $after) = $node->rows("SELECT * FROM bulk_io_compare(tstzrange('$began', '$start'), $span)");
ok($before->{longest_wait} >= STALL_MS && $before->{stalls} >= 4 && $before->{stall_seconds} > 2, 'the comparison has the stalls in its first span');
is_deeply([ @$after{qw(span commits enabled_share)} ], [ 'after', 25, 0 ], 'and the last commits in its second');
is($node->sql("SELECT count(commits) FROM bulk_io_compare('empty', '[2001-01-01,2002-01-01)')"), 0, 'spans that were not observed have no figures');

my $everything = "SELECT count(*), sum(commits) FROM bulk_io_latency WHERE started_at < '$start' AND duration = 1000;
	SELECT * FROM bulk_io_stalls WHERE started_at < '$began'::timestamptz + '10 s'";
my $seen = $node->sql($everything);
cmp_ok(scalar(() = $node->log_content =~ /bulk_io stall:/g), '<=', 1 + $node->sql("SELECT extract(epoch FROM now() - '$began') / 10"), 'the log has a line in ten seconds at most');
$node->restart;
is($node->sql($everything), $seen, 'all of it survives a restart');

$node->sql('SELECT bulk_io_reset()');
is($node->sql("SELECT count(*) FROM bulk_io_stalls WHERE started_at < '$start'; $everything") =~ s/\s+\z//r, "0\n0|", 'a reset clears it');

$node->stop;
append_to_file($node->data_dir . '/pg_stat/bulk_io_elevator.latency', 'x');
$node->start;
like($node->log_content, qr/ignoring saved statistics in file "pg_stat\/bulk_io_elevator.latency"\n.*damaged/, 'a damaged file is set aside');

# The first commit since the start is as slow as the second.
for my $stalls (1, 2)
{
	$node->disturb(fdatasync => 'delay', ms => 2 * STALL_MS, file => 'pg_wal/0*');
	$node->sql("SELECT pg_logical_emit_message(true, '', '')");
	$node->wait_ok("sum(commits_delayed) = $stalls FROM bulk_io_stalls", "a stall is not taken for the baseline ($stalls)");
}

$node->stop_ok;
done_testing();
