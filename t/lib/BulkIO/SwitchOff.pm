# Turning the extension off in the middle of its work, with or without the patch.
#
# The ceiling makes each piece of work last for many minutes, so one that ends,
# or is seen in core's hands, has been handed over.
package BulkIO::SwitchOff;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant PAGES => 4000;

my %reasons = (enabled => qr/"bulk_io.enabled" was off/, elevator => qr/"bulk_io.elevator" was turned off/);
my %normal = (enabled => 'on', elevator => 'tablespace_rr');

sub core_count
{
	my ($node) = @_;
	return $node->sql($node->major >= 17 ? 'SELECT buffers_written FROM pg_stat_checkpointer' : 'SELECT buffers_checkpoint FROM pg_stat_bgwriter');
}

# Wait until the checkpointer paces the running checkpoint itself, and then hurry it.  Returns its row.
sub core_paces
{
	my ($node, $name) = @_;
	my $id = $node->last_checkpoint->{id};

	$node->wait_until("elevator = 'off' AND phase = 'writing' FROM bulk_io_progress");
	my $count = core_count($node);
	$node->wait_for('core has written', sub { core_count($node) >= $count + 10 });
	is($node->last_checkpoint->{id}, $id, "$name: core goes on at its own pace");
	cmp_ok($node->sql('SELECT dirty_buffers FROM bulk_io_backlog'), '>', PAGES / 2, "$name: with most pages still to write");
	$node->reconfigure(checkpoint_completion_target => 0);
	$node->wait_until("max(id) > $id FROM bulk_io_checkpoints");
	$node->reconfigure(checkpoint_completion_target => 0.9);
	return $node->last_checkpoint;
}

sub handed_over_ok
{
	my ($row, $setting, $name) = @_;

	like($row->{fallback}, $reasons{$setting}, "$name: the row says why");
	cmp_ok($row->{buffers_left_to_core}, '>', PAGES / 2, "$name: core wrote the rest");
	cmp_ok(abs($row->{buffers_written} + $row->{buffers_left_to_core} - PAGES), '<', 50, "$name: each page is counted once");
	ok($row->{sync_engine} eq 'core' && !$row->{bytes_drained}, "$name: core alone synced");
	return;
}

sub begin_slowly
{
	my ($node, $sql) = @_;

	$node->dirty('t');
	my $session = $node->begin($sql);
	$node->wait_until("limited_by = 'ceiling' AND buffers_done > 0 FROM bulk_io_progress");
	return $session;
}

sub checkpoints
{
	my ($node, $setting) = @_;

	$node->finish(begin_slowly($node, 'SELECT time_out()'));
	$node->reconfigure("bulk_io.$setting" => 'off');
	handed_over_ok(core_paces($node, "$setting, spread"), $setting, "$setting, spread");
	$node->reconfigure("bulk_io.$setting" => $normal{$setting});

	my $session = begin_slowly($node, 'CHECKPOINT');
	$node->reconfigure("bulk_io.$setting" => 'off');
	is($node->finish($session), '', "$setting, CHECKPOINT: the command ends well");
	handed_over_ok($node->last_checkpoint, $setting, "$setting, CHECKPOINT");
	$node->reconfigure("bulk_io.$setting" => $normal{$setting});
	return;
}

sub own_elevator
{
	my ($node) = @_;
	my $session = begin_slowly($node, "SET bulk_io.elevator = 'sorted'; CHECKPOINT");

	$node->reconfigure('bulk_io.elevator' => 'off');
	my $done = $node->sql('SELECT buffers_done FROM bulk_io_progress');
	$node->wait_until("buffers_done > $done + 3 FROM bulk_io_progress");
	is($node->sql('SELECT elevator FROM bulk_io_progress'), 'sorted', "a session's own elevator outlasts the server's");

	# With the patch, this one has to wait for its turn.
	my $second = $node->begin("SET bulk_io.elevator = 'fifo'; CHECKPOINT");
	$node->reconfigure('bulk_io.enabled' => 'off');
	unlike($node->finish($_), qr/ERROR/, 'but no command outlasts the switch') for $session, $second;
	$node->reconfigure(map { ("bulk_io.$_" => $normal{$_}) } keys %normal);
	return;
}

sub while_off
{
	my ($node) = @_;

	$node->dirty('t');
	my $flush = $node->begin('SELECT bulk_io_flush()');
	$node->wait_until('dirty_buffers < ' . PAGES . ' FROM bulk_io_backlog');
	$node->reconfigure('bulk_io.enabled' => 'off');
	like($node->finish($flush), qr/ERROR: +cannot flush while "bulk_io.enabled" is off.*stopped after/s, 'a running flush is stopped');
	like($node->last_flush->{fallback}, $reasons{enabled}, 'and has its row');
	like($node->messages('SELECT bulk_io_flush()'), qr/cannot flush while/, 'a new one is refused');

	$node->dirty('t');
	my $row = $node->checkpoint(elevator => 'sorted');
	is("@$row{qw(cause elevator buffers_written)}", 'manual off 0', 'a new CHECKPOINT is only watched');
	handed_over_ok($row, 'enabled', 'a new CHECKPOINT');

	$node->dirty('t');
	$node->sql('SELECT time_out()');
	$row = core_paces($node, 'a new spread checkpoint');
	is($row->{buffers_written}, 0, 'a new spread checkpoint is only watched');
	like($row->{fallback}, $reasons{enabled}, 'and says why');

	$node->reconfigure('bulk_io.enabled' => 'on', 'bulk_io.max_write_rate' => 0, 'bulk_io.min_write_rate' => '100MB');
	for my $how (qw(checkpoint timed_checkpoint))
	{
		$node->dirty('t');
		cmp_ok($node->$how->{buffers_written}, '>', PAGES / 2, "turned on again, it writes a $how");
	}
	return;
}

# Dirties two pools' worth, with no ring, and with pauses for the cleaner.
sub cleaned
{
	my ($node) = @_;
	my $before = $node->sql('SELECT pages_written FROM bulk_io_cleaner');

	$node->sql(join '', map { "UPDATE t SET n = 0 WHERE id BETWEEN $_ * 100 AND $_ * 100 + 99; SELECT pg_sleep(0.02);" } 0 .. 20);
	return $node->sql('SELECT pages_written FROM bulk_io_cleaner') - $before;
}

sub cleaner
{
	my ($node) = @_;

	$node->sql('CREATE INDEX ON t (id); ANALYZE t');
	$node->restart_with(shared_buffers => '8MB', 'bulk_io.cleaner' => 'on');
	$node->wait_until('active FROM bulk_io_cleaner');
	$node->reconfigure('bulk_io.enabled' => 'off');
	$node->wait_until('NOT active FROM bulk_io_cleaner');
	is(cleaned($node), 0, 'the cleaner stops');
	$node->reconfigure('bulk_io.enabled' => 'on');
	$node->wait_until('active FROM bulk_io_cleaner');
	ok(eval { $node->wait_for('the cleaner writes', sub { cleaned($node) > 0 }); 1 }, 'and starts again');
	return;
}

# Options are those of launch().  Returns the cluster, with the extension on and no ceiling.
sub run
{
	my (%options) = @_;
	my $node = BulkIO::Cluster->launch('main', %options, settings => { fsync => 'on' });

	$node->worker_pid if $options{stock};
	$node->create_timer;
	$node->create_paged_table('t', PAGES);
	$node->sql('CHECKPOINT');
	$node->reconfigure('bulk_io.max_write_rate' => '32kB');

	checkpoints($node, $_) for qw(enabled elevator);
	own_elevator($node);
	while_off($node);
	cleaner($node);
	return $node;
}

1;
