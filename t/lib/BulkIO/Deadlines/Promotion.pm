# After a promotion, pg_control soon has the new timeline.  Left alone, each of
# these checkpoints would take ten minutes or more.
package BulkIO::Deadlines::Promotion;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

# The options choose the server, as for launch().
sub run
{
	my (%server) = @_;
	my $primary = BulkIO::Cluster->launch('old_primary', %server, init => [ allows_streaming => 1 ]);

	$primary->create_timer;
	$primary->create_paged_table('t', 6000);
	my $standby = $primary->launch_standby('promoted', %server,
		settings => { 'bulk_io.max_write_rate' => '64kB', 'bulk_io.min_write_rate' => 0 });

	$primary->dirty('t');
	$primary->sql('CHECKPOINT');
	$primary->wait_for_replay_catchup($standby);
	$standby->worker_pid if $server{stock};
	$standby->sql('SELECT time_out()');
	$standby->wait_until("limited_by IN ('ceiling', 'schedule') FROM bulk_io_progress");
	$standby->promote;
	$standby->dirty('t');

	ok(eval { $standby->wait_until('timeline_id = 2 FROM pg_control_checkpoint()'); 1 }, 'the new timeline reaches pg_control');
	$standby->wait_until("count(*) > 0 FROM bulk_io_checkpoints WHERE kind = 'checkpoint'");
	like($standby->sql('SELECT ceiling_exceeded FROM bulk_io_checkpoints ORDER BY id LIMIT 1'),
		qr/promoted/, 'the running restartpoint says why it left its ceiling');

	$standby->dirty('t');
	$standby->sql('SELECT bulk_io_reset(); SELECT time_out()');
	my $is_paced = "EXISTS (SELECT FROM bulk_io_progress WHERE buffers_done > 0 AND limited_by IN ('ceiling', 'schedule'))";
	$standby->wait_until("$is_paced OR EXISTS (TABLE bulk_io_checkpoints)");
	is($standby->sql('SELECT count(*) FROM bulk_io_checkpoints'), 0, 'later checkpoints are paced again');
	$_->stop('immediate') for $standby, $primary;
	return;
}

1;
