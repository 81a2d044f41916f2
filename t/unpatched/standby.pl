# Restartpoints, a crash and a promotion on an unpatched standby.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $primary = BulkIO::Cluster->launch(
	'primary',
	stock => 1,
	init => [ allows_streaming => 1 ],
	settings => { 'bulk_io.min_write_rate' => '8MB' });
$primary->create_timer;
$primary->create_paged_table('t', 500);
my $standby = $primary->launch_standby('standby', stock => 1, settings => { fsync => 'on' });

sub replay_a_checkpoint
{
	$primary->dirty('t');
	$primary->sql('CHECKPOINT');
	$primary->wait_for_replay_catchup($standby);
	return;
}

$standby->worker_pid;
replay_a_checkpoint();
my $row = $standby->timed_checkpoint;
is("@$row{qw(kind cause)}", 'restartpoint time', 'a timed restartpoint');
cmp_ok($row->{buffers_written}, '>', 450, 'is written by the worker');

replay_a_checkpoint();
$row = $standby->checkpoint(elevator => 'sorted');
is("@$row{qw(kind cause elevator)}", 'restartpoint manual sorted', "CHECKPOINT follows the session's settings");
cmp_ok($row->{buffers_written}, '>', 450, 'and writes');

# At its own pace, core would nap for 50 s over these.
replay_a_checkpoint();
my $slow = $standby->begin("SET bulk_io.max_write_rate = '16kB'; CHECKPOINT");
$standby->wait_until("limited_by = 'ceiling' AND requested_by = $slow->{pid} FROM bulk_io_progress");
$standby->reconfigure('bulk_io.max_write_rate' => '16kB');
$row = $standby->checkpoint_after("SELECT pg_cancel_backend($slow->{pid})");
$standby->finish($slow);
cmp_ok($row->{buffers_left_to_core}, '>', 400, 'core finishes the restartpoint of a cancelled command');
like("@$row{qw(cause fallback)}", qr/^manual ./, 'whose row says why');
$standby->reconfigure('bulk_io.max_write_rate' => 0);

$primary->dirty('t');
$primary->wait_for_replay_catchup($standby);
is($standby->checkpoint->{id}, $row->{id}, 'with no new checkpoint replayed, it gets no row');
cmp_ok($standby->sql('SELECT dirty_buffers FROM bulk_io_backlog'), '>=', 500, 'and writes nothing');

# The worker writes pages that are newer than the checkpoint.
replay_a_checkpoint();
$primary->dirty('t');
$primary->wait_for_replay_catchup($standby);
$standby->timed_checkpoint;

# The checkpointer's own first write would cover those, so these go out by the same writer without it.
$primary->dirty('t');
$primary->wait_for_replay_catchup($standby);
$standby->sql("SELECT bulk_io_flush('t')");
cmp_ok(
	$standby->newest_lsn_on_disk($standby->sql("SELECT pg_relation_filepath('t')")),
	'<=', $standby->sql("SELECT min_recovery_end_lsn - '0/0' FROM pg_control_recovery()"),
	'the minimum recovery point covers them');
$standby->crash;
$primary->wait_for_replay_catchup($standby);
is($standby->sql('SELECT min(n), max(n) FROM t'), '7|7', 'a crash loses nothing');

$standby->worker_pid;
replay_a_checkpoint();
$standby->reconfigure('bulk_io.min_write_rate' => '1MB');
$standby->sql('SELECT time_out()');
$standby->wait_until("limited_by = 'schedule' FROM bulk_io_progress");
$standby->promote;
$standby->dirty('t');
$standby->wait_until("kind = 'checkpoint' FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1");
$standby->crash;
is($standby->sql('SELECT min(n), max(n) FROM t'), '9|9', 'nor does a promotion in mid-restartpoint');

done_testing();
