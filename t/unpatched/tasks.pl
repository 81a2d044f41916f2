# The worker's tasks share one process, and none shuts out another.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant { HOT => 1500, COLD => 5000, LIMIT => 'bulk_io.max_shutdown_time' };

my $node = BulkIO::Cluster->launch('main', stock => 1, shim => 1,
	settings => { fsync => 'on', shared_buffers => '32MB', log_statement => 'none', 'bulk_io.min_write_rate' => 0 });
my $written_for_core =
  $node->major >= 17 ? 'buffers_written FROM pg_stat_checkpointer' : 'buffers_checkpoint FROM pg_stat_bgwriter';

$node->sql('CREATE EXTENSION pg_buffercache');
$node->create_timer;
$node->create_paged_table('hot', HOT);
$node->create_paged_table('cold', COLD);
$node->sql('CREATE INDEX ON cold (id); CREATE INDEX ON hot (id); ANALYZE');

# Dirties more than the pool holds, with no ring, and keeps the hot pages in it.
sub churn
{
	$node->sql(
		'SET enable_seqscan = off; SET synchronous_commit = off;' . join '',
		map {
			"UPDATE cold SET n = n + 1 WHERE id BETWEEN $_ * 100 AND $_ * 100 + 99;
			SELECT sum(n), pg_sleep(0.02) FROM hot WHERE id >= 0;"
		} 0 .. COLD / 100 - 1);
	return;
}

# Left alone, it would take 150 s.  Returns the id that its row will have.
sub begin_checkpoint
{
	$node->reconfigure('bulk_io.min_write_rate' => 0);
	my $id = $node->checkpoint->{id};
	$node->sql('SET enable_seqscan = off; UPDATE hot SET n = n + 1 WHERE id >= 0; SELECT time_out()');
	$node->wait_until("limited_by = 'schedule' FROM bulk_io_progress");
	return $id + 1;
}

sub finish_checkpoint
{
	my ($id) = @_;
	$node->reconfigure('bulk_io.min_write_rate' => '100MB');
	$node->wait_until("max(id) >= $id FROM bulk_io_checkpoints");
	return $node->row("SELECT * FROM bulk_io_checkpoints WHERE id = $id");
}

sub is_still_writing
{
	return $node->sql('SELECT phase FROM bulk_io_progress') eq 'writing';
}

for my $engine ('auto', $node->major >= 18 ? 'libaio' : ())
{
	$node->restart_with('bulk_io.cleaner' => 'on', $engine eq 'libaio' ? $node->engine_settings($engine) : ());
	my $worker = $node->worker_pid;
	my $id = begin_checkpoint();
	my $counted = $node->sql("SELECT $written_for_core");
	churn() until $node->sql('SELECT pages_written FROM bulk_io_cleaner') > COLD / 2 || !is_still_writing();
	ok(is_still_writing(), "$engine: the cleaner works during a spread checkpoint");

	my $row = finish_checkpoint($id);
	cmp_ok($row->{buffers_written}, '>', HOT / 2, "$engine: whose own writing goes on afterwards");
	cmp_ok($node->sql("SELECT $written_for_core") - $counted, '<=', $row->{buffers_written} + $row->{buffers_left_to_core} + 32,
		"$engine: the cleaner's pages do not count as the checkpointer's");
	is($node->worker_pid, $worker, "$engine: all in one worker");
}

# Each of the keeper's writes takes 2 ms, so the limit allows 500 pages.
$node->restart_with('bulk_io.cleaner' => 'off', 'bulk_io.combine_limit' => 1, 'bulk_io.engine' => 'auto',
	$node->major >= 18 ? (debug_io_direct => '') : ());
$node->worker_pid;
my $id = begin_checkpoint();

# Scattered pages, so that the disk's speed matters enough to be measured.
$node->sql('SET enable_seqscan = off; UPDATE cold SET n = n + 1 WHERE id = ANY (ARRAY(SELECT generate_series(0, 999, 2)))');
$node->disturb(write => 'delay', ms => 2, file => 'base/*', process => 'keeper');
$node->reconfigure(LIMIT, '1s');
$node->wait_until('dirty_buffers <= 500 FROM bulk_io_backlog');
$node->wait_until('sum(buffers_written) > 0 FROM bulk_io_deadlines');
ok(is_still_writing(), 'the limit on a shutdown is kept during a spread checkpoint');
$node->reconfigure(LIMIT, 0);
my $kept = $node->calls('write');
my $row = finish_checkpoint($id);
my $length = $node->sql("SELECT 1000 * extract(epoch FROM finished_at - started_at) FROM bulk_io_checkpoints WHERE id = $id");
cmp_ok($row->{write_time} + $row->{sleep_time} + 2 * $kept, '<=', $length, "whose row has none of the keeper's time");

$id = begin_checkpoint();
$node->reconfigure('bulk_io.max_recovery_time' => '1h');
$node->wait_until('count(estimated_time) = 1 FROM bulk_io_deadlines');
ok(is_still_writing(), 'a recovery is estimated during one');
$node->reconfigure('bulk_io.max_recovery_time' => 0);
finish_checkpoint($id);

sub is_behind { return scalar $node->status('max_shutdown_time') =~ /^f\|The estimate/ }

# A batch that only drains is not delayed, and makes the disk seem fast.  So this
# leaves nothing to drain, and enough scattered pages for the disk to be measured again.
sub fall_behind
{
	$node->sql(
		'SET enable_seqscan = off; UPDATE hot SET n = n + 1 WHERE id >= 0;
		UPDATE cold SET n = n + 1 WHERE id = ANY (ARRAY(SELECT generate_series(0, 999, 2)))');
	system_or_bail('sync', map { $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('$_')") } qw(hot cold));
	$node->wait_until('max(estimated_time) > 10000 FROM bulk_io_deadlines');
	return;
}

# The keeper would need over a minute.
$node->disturb(write => 'delay', ms => 50, file => 'base/*', process => 'keeper');
$node->reconfigure(LIMIT, '1s');
fall_behind();
$node->reconfigure('bulk_io.cleaner' => 'on');

my $cleaned = 0;
my $cleans = sub {
	fall_behind() unless is_behind();
	my $before = $node->sql('SELECT pages_written FROM bulk_io_cleaner');

	churn();
	$cleaned += $node->sql('SELECT pages_written FROM bulk_io_cleaner') - $before if is_behind();
	return $cleaned > COLD / 5;
};
ok(eval { $node->wait_for('the cleaner writes', $cleans); 1 }, 'the cleaner works while the keeper is behind')
  or diag $@;

# At this rate a batch of the cleaner's would take minutes.
$node->reconfigure('bulk_io.max_write_rate' => '8kB');
churn();
fall_behind();
$kept = $node->calls('write');
$node->wait_for('the keeper writes', sub { $node->calls('write') > $kept + 20 });
$node->sql('SELECT time_out()');
ok(eval { $node->wait_until('buffers_done > 0 FROM bulk_io_progress'); 1 },
	'neither a throttled cleaner nor a busy keeper keeps a checkpoint waiting');
cmp_ok($node->calls('write') - $kept, '<', HOT / 2, 'the keeper had most of its work left');
$node->heal;
$node->reconfigure(LIMIT, 0, 'bulk_io.max_write_rate' => 0);

# Within its steps, a checkpoint's job takes such an error for a shortage of its own.
$id = begin_checkpoint();
my $offset = -s $node->logfile;
my $worker = $node->worker_pid;
$node->disturb(write => 'ENOMEM', file => 'base/*', process => 'cleaner');
my $failed = eval {
	$node->wait_for('the cleaner fails', sub { churn(); $node->calls('write') > 0 });
	$node->heal;
	$node->wait_until("NOT EXISTS (SELECT FROM bulk_io_progress WHERE elevator <> 'off')");
	$node->log_contains(qr/ERROR:  could not write block/, $offset);
};
ok($failed, "one task's error is not caught by another") or diag $@;
$node->wait_for('the worker has gone', sub { !kill 0, $worker });
$node->sql('CHECKPOINT');
is($node->sql("SELECT count(*) FROM pg_buffercache WHERE (isdirty OR pinning_backends > 0)
	AND relfilenode IN (pg_relation_filenode('hot'), pg_relation_filenode('cold'))"), 0, 'and leaves core free to write every page');

my $sums = 'SELECT (SELECT sum(n) FROM hot), (SELECT sum(n) FROM cold)';
my $expected = $node->sql($sums);
$node->configure(shared_buffers => '512MB', 'bulk_io.cleaner' => 'off', LIMIT, '1h');
$node->crash;
is($node->sql($sums), $expected, 'a crash loses nothing');

# These pages leave no WAL, and with free buffers the clock hand stands still.
$node->create_paged_table('quiet', HOT, unlogged => 1);
$node->sql('SELECT bulk_io_flush()');
$node->reconfigure(LIMIT, '30s');
my $estimate = '(SELECT max(estimated_time) FROM bulk_io_deadlines)';
$node->wait_until("$estimate > 0");
$node->sql('SELECT pg_sleep(2)');
my $idle = $node->sql("SELECT $estimate");
my $dirtying = $node->background_psql('postgres');
$dirtying->query_safe("BEGIN; INSERT INTO quiet SELECT g, 0, repeat('x', 500) FROM generate_series(1, 20000) g");
$node->wait_until("$estimate > $idle + 0.5 * (SELECT estimated_shutdown_time - $idle FROM bulk_io_backlog)");
cmp_ok($node->sql("SELECT $estimate"), '>', $idle, 'an idle server notices pages that are dirtied without WAL');
$dirtying->quit;

$node->stop;
unlike($node->log_content, qr/TRAP:|resource was not closed|refcount leak/, 'no failed assertion or leaked resource');
done_testing();
