# CHECKPOINT on an unpatched server, and the rows that checkpoints get there.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('main', stock => 1, settings => { fsync => 'on' });
my %writes_by_major = (15 => 512, 16 => 512, 17 => 16, 18 => 4);

sub share_of_t
{
	my ($row) = @_;
	return $node->row("SELECT * FROM bulk_io_checkpoint_relations WHERE checkpoint_id = $row->{id} AND relation = 't'::regclass");
}

$node->worker_pid;
$node->sql('CREATE ROLE clerk; CREATE ROLE operator IN ROLE pg_checkpoint');
$node->create_paged_table('t', 512);
$node->sql('CHECKPOINT');

for my $elevator (BulkIO::Cluster::ELEVATORS)
{
	$node->dirty('t');
	my $row = $node->checkpoint(elevator => $elevator);
	is("@$row{qw(kind cause elevator)}", "checkpoint manual $elevator", "$elevator: the row");

	# Before 18, core's count includes the commit log's page.
	cmp_ok($row->{buffers_left_to_core}, '<=', $node->major < 18 ? 1 : 0, "$elevator: core finds nothing");
	is($row->{buffers_written}, $row->{buffers_planned}, "$elevator: all that was dirty is written");
	is(share_of_t($row)->{buffers_written}, 512, "$elevator: and is counted by relation");
}

$node->dirty('t');
my $row = $node->checkpoint;
my $share = share_of_t($row);
is($share->{writes}, $writes_by_major{ $node->major }, 'writes are as large as the version allows');
is($row->{requested_by_user}, $node->sql('SELECT session_user'), 'the row names who asked');
ok($row->{files_synced} > 0 && $row->{wal_bytes} > 0, "core's figures are in the row");
ok(!(grep { defined } $row->{sync_latency_max}, @$share{qw(files_synced sync_time)}), 'single fsyncs are NULL');
is($node->sql('SELECT sum(blocks) FROM bulk_io_last_writes'), $row->{buffers_written}, 'the last writes are listed');

$node->dirty('t');
$row = $node->checkpoint(elevator => 'off');
is("@$row{qw(cause elevator buffers_written)}", 'manual off 0', 'under off, core writes');
cmp_ok($row->{buffers_left_to_core}, '>=', 512, 'which the row shows');

$node->dirty('t');
like($node->messages('SET ROLE clerk; CHECKPOINT'), qr/ERROR: .*(permission denied|must be superuser)/, 'the privilege is checked');
cmp_ok($node->sql('SELECT dirty_buffers FROM bulk_io_backlog'), '>=', 512, 'before anything is written');
$node->sql('SET ROLE operator; CHECKPOINT');
cmp_ok($node->last_checkpoint->{buffers_written}, '>=', 512, 'and pg_checkpoint is enough');

$node->dirty('t');
$row = $node->checkpoint(max_write_rate => '8MB');
cmp_ok(1000 * $row->{buffers_written} / ($row->{write_time} + $row->{throttle_time}), '<', 1.25 * 1024, "a session's ceiling holds");

$node->sql("CREATE DATABASE rented OWNER clerk; SET ROLE clerk; ALTER DATABASE rented SET bulk_io.max_write_rate = '1kB'");
$node->dirty('t');
like(($node->psql('rented', 'SET statement_timeout = ' . 1000 * $node->TIMEOUT . '; CHECKPOINT'))[2],
	qr/\A[^\n]*WARNING: .* this database's value(?!.*ERROR)/s, "but not one that a database's owner has stored");

sub begin_slow_command
{
	my ($rate) = @_;

	$node->dirty('t');
	my $slow = $node->begin("SET bulk_io.max_write_rate = '$rate'; CHECKPOINT");
	$node->wait_until("limited_by = 'ceiling' AND requested_by = $slow->{pid} FROM bulk_io_progress");
	return $slow;
}

# A slow command holds nobody up.  It ends once core has written its pages.
my $slow = begin_slow_command('16kB');
my $last = $node->last_checkpoint->{id};
like($node->messages("SET bulk_io.elevator = 'fifo'; CHECKPOINT"), qr/did not follow.*Another CHECKPOINT/s,
	'a second command goes straight to core, and says so');
$node->finish($slow);
$node->wait_until("count(*) = 2 FROM bulk_io_checkpoints WHERE id > $last");
$row = $node->row("SELECT * FROM bulk_io_checkpoints WHERE id > $last AND elevator = 'off'");
like("@$row{qw(cause fallback)}", qr/^manual .*another was running/, 'its row says why core wrote');

# As in stock, a command's end does not end its checkpoint.
for my $ending (qw(cancel terminate))
{
	$slow = begin_slow_command('1kB');
	$row = $node->checkpoint_after("SELECT pg_${ending}_backend($slow->{pid})");
	like("@$row{qw(cause fallback)}", qr/^manual .*interrupted/, "$ending: the checkpoint takes place");
	cmp_ok($row->{buffers_left_to_core}, '>', 400, "$ending: which core writes");
	$node->finish($slow);
	is($node->sql("SELECT cause, buffers_written > 0 FROM bulk_io_flushes WHERE requested_by = $slow->{pid}"),
		'checkpoint|t', "$ending: what the command wrote is recorded");
	$node->wait_until('NOT EXISTS (TABLE bulk_io_progress)');
	$node->dirty('t');
	cmp_ok($node->checkpoint->{buffers_written}, '>=', 512, "$ending: the next command writes again");
}

$node->dirty('t');
my $redo = $node->sql('SELECT redo_lsn FROM pg_control_checkpoint()');
like($node->messages("SET bulk_io.max_write_rate = '16kB'; SET statement_timeout = '1s'; CHECKPOINT"), qr/statement timeout/, 'a command times out');
$node->wait_until("redo_lsn > '$redo' FROM pg_control_checkpoint()");
$node->wait_until("fallback ~ 'interrupted' FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1");
cmp_ok($node->sql('SELECT dirty_buffers FROM bulk_io_backlog'), '<', 100, 'and its checkpoint goes on');

my $images = 'SELECT wal_fpi FROM pg_stat_wal';
my @seen = split /\n/, $node->sql("BEGIN; $images; \\! psql -Xqc 'UPDATE t SET n = 0' \"" . $node->connstr('postgres') . "\"\nCHECKPOINT; $images");
is($seen[1], $seen[0], "a transaction's snapshot of the statistics lasts through it");

$row = $node->checkpoint_after('CREATE DATABASE other STRATEGY file_copy');
is("@$row{qw(cause buffers_written)}", 'request 0', 'a checkpoint that core requests gets a row');
like($row->{fallback}, qr/core writes an immediate checkpoint/, 'which says why core wrote');
$node->restart;
$row = $node->last_checkpoint;
is("@$row{qw(kind cause)}", 'shutdown shutdown', 'and so does the last');
like($row->{fallback}, qr/core writes an immediate checkpoint/, 'with the same reason');
is($node->sql('SELECT checkpoints FROM bulk_io_totals'), scalar(() = $node->log_content =~ /checkpoint complete/g),
	'the totals count each checkpoint once');

$node->reconfigure(log_checkpoints => 'off');
like($node->status('checkpoint_statistics'), qr/^f\|Set log_checkpoints/, 'without the log, the status says what is lost');
$node->worker_pid;
$node->create_timer;
$node->dirty('t');
my $id = $row->{id};
$row = $node->checkpoint;
is("@$row{qw(id cause)}", ($id + 1) . ' manual', 'a command still gets its row');
ok(!(grep { defined } @$row{qw(buffers_left_to_core sync_time files_synced)}), "with NULL for core's figures");
$node->dirty('t', 'id < 100');
$row = $node->timed_checkpoint;
is($row->{id}, $id + 2, 'and so does a spread checkpoint');
cmp_ok($row->{buffers_written}, '>', 80, 'which the worker writes');

done_testing();
