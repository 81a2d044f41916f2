# Which checkpoints are staggered, at what pace, and what their rows say.
use strict;
use warnings FATAL => 'all';

use BulkIO::Stagger qw(stagger_settings launch_staggering begin_timed finish_timed open_window close_window stagger);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = launch_staggering('main', init => [ allows_streaming => 1 ]);
$node->sql('CREATE EXTENSION pg_walinspect');
$node->create_paged_table('t', 3000);

sub lsn { return $node->sql('SELECT pg_current_wal_insert_lsn()') }

sub records_since
{
	my ($lsn, $columns, $condition) = @_;
	return $node->sql(
		"SELECT pg_logical_emit_message(true, '', '') \\gset
		SELECT $columns FROM pg_get_wal_records_info('$lsn', 'FFFFFFFF/0') WHERE $condition");
}

sub timed
{
	begin_timed($node);
	return finish_timed($node);
}

sub declined_ok
{
	my ($row, $reason) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply(
		[ 0 + $row->{staggered}, @$row{qw(stagger_groups not_staggered_reason)} ],
		[ 0, undef, $reason ],
		"$row->{kind}: $reason");
}

like($node->status('core_stagger'), qr/^t\|/, 'the patch is found');

for my $groups (1, 5, 16, 64)
{
	$node->reconfigure('bulk_io.partitions' => $groups);
	$node->dirty('t');
	my $start = lsn();
	my $row = stagger($node);

	is_deeply([ @$row{qw(stagger_groups not_staggered_reason buffers_left_to_core)} ],
		[ $groups, undef, 0 ], "$groups partitions: as many groups, and nothing left to core");
	is( records_since(
			$start,
			"count(*), sum(bit_count(('x' || right(description, 16))::bit(64))),
			bit_count(bit_or(('x' || right(description, 16))::bit(64))), bool_and(description LIKE 'version 1;%')",
			"resource_manager = 'Stagger' AND record_type = 'RAISE'"),
		"$groups|64|64|t",
		"$groups partitions: the markers name each slot once");
	is(records_since($start, 'description', "record_type = 'CHECKPOINT_REDO'"),
		'wal_level replica; staggered', "$groups partitions: the redo record is flagged");
	is( $node->sql(
			"SELECT buffers_written BETWEEN 3000 AND 3004 FROM bulk_io_checkpoint_relations
			WHERE checkpoint_id = $row->{id} AND relation = 't'::regclass"),
		't',
		"$groups partitions: each page, and its free space map, is written once");

	cmp_ok($row->{buffers_written} / $row->{writes}, '>', 10, "$groups partitions: writes are combined");
}
$node->reconfigure('bulk_io.partitions' => 16);

# The point of it all: a page's image waits for its raise.
my $images = "count(*) FILTER (WHERE fpi_length > 0)";
my $updates = "resource_manager LIKE 'Heap%' OR record_type = 'FPI_FOR_HINT'";
$node->dirty('t');
open_window($node);
my $start = lsn();
$node->dirty('t');
is(records_since($start, $images, $updates), 0, 'no images follow the redo point');
close_window($node);
$start = lsn();
$node->dirty('t');
cmp_ok(records_since($start, $images, $updates), '>=', 3000, 'they follow the raises');

# Between core's decision and our first look at the checkpoint.
$node->attach('stagger-before-open', 'wait');
$node->dirty('t');
$start = lsn();
begin_timed($node);
$node->wait_at('stagger-before-open');
$node->reconfigure('bulk_io.enabled' => 'off');
$node->release('stagger-before-open');
is(finish_timed($node)->{not_staggered_reason}, undef, 'turning the extension off does not undo a decision to stagger');
is(records_since($start, "bit_count(bit_or(('x' || right(description, 16))::bit(64)))", "record_type = 'RAISE'"),
	64, 'and every slot is raised');
$node->reconfigure('bulk_io.enabled' => 'on');

# The groups have most of a day, and the floor would allow them no sleep.
$node->reconfigure(checkpoint_timeout => '1d', checkpoint_completion_target => 0.9, 'bulk_io.min_write_rate' => '1GB');
begin_timed($node);
my $has_ended = "EXISTS (SELECT FROM bulk_io_checkpoints WHERE id > $node->{last_id})";
$node->wait_until("EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'CheckpointWriteDelay') OR $has_ended");
is($node->sql("SELECT $has_ended"), 'f', 'min_write_rate does not hurry the raises');
is($node->sql("SELECT estimated_finish > started_at + '1 hour' FROM bulk_io_progress"),
	't', 'the estimate allows for the groups to come');
declined_ok($node->checkpoint, 'Only timed and WAL-driven checkpoints are staggered.');
is(finish_timed($node)->{stagger_groups}, 2, 'a hurried checkpoint raises the rest at once');

begin_timed($node);
$node->wait_at('CheckpointWriteDelay');
$node->restart_with(stagger_settings(), checkpoint_timeout => '1h');
is(finish_timed($node)->{stagger_groups}, 2, 'so does one that a shutdown meets, and its row is saved');
declined_ok($node->last_checkpoint, 'Only timed and WAL-driven checkpoints are staggered.');

$node->sql("SELECT pg_backup_start('spread', false)");
declined_ok($node->last_checkpoint, 'Only timed and WAL-driven checkpoints are staggered.');

# Markers must not count as activity.
stagger($node);
$node->reconfigure(log_min_messages => 'debug1');
$node->wait_for(
	'an idle checkpoint is skipped',
	sub {
		$node->sql('SELECT time_out()');
		return $node->log_contains(qr/checkpoint skipped because system is idle/);
	});
$node->reconfigure(log_min_messages => 'warning');

my $standby = $node->launch_standby('standby', stagger => 1);
$node->dirty('t');
stagger($node);
$node->wait_for_catchup($standby);
declined_ok($standby->checkpoint, 'Restartpoints are never staggered.');
$standby->stop;

$node->reconfigure(max_wal_size => '32MB', min_wal_size => '32MB');
$node->wait_for(
	'a WAL-driven checkpoint is staggered',
	sub {
		$node->dirty('t');
		$node->sql('SELECT pg_switch_wal()');
		return $node->sql("SELECT count(*) FROM bulk_io_checkpoints WHERE cause = 'wal' AND staggered");
	});
$node->restart_with(max_wal_size => '10GB');

for my $case (
	[ '"bulk_io.elevator" is not "partitioned".', 'bulk_io.elevator' => 'sorted' ],
	[ '"bulk_io.elevator" is not "partitioned".', 'bulk_io.elevator' => 'off' ],
	[ '"full_page_writes" is off.', full_page_writes => 'off' ],
	[ '"wal_level" is "minimal".', wal_level => 'minimal', max_wal_senders => 0 ],
	[ 'A custom WAL resource manager is loaded.',
		shared_preload_libraries => 'bulk_io_elevator,' . BulkIO::Cluster->library('resource_manager') ],
	[ '"bulk_io.enabled" is off.', 'bulk_io.enabled' => 'off' ],
	[ '"bulk_io.stagger_fpw" is off.', 'bulk_io.stagger_fpw' => 'off' ])
{
	my ($reason, %settings) = @$case;

	$node->restart_with(stagger_settings(), full_page_writes => 'on', 'bulk_io.enabled' => 'on',
		shared_preload_libraries => 'bulk_io_elevator', %settings);
	$start = lsn();
	declined_ok(timed(), $reason);
	next if $settings{wal_level};
	is(records_since($start, 'description', "record_type IN ('CHECKPOINT_REDO', 'RAISE')"),
		'wal_level replica', 'and its WAL has neither flag nor marker');
}

$node->stop;
command_ok([ $node->installed_command('pg_checksums'), '--disable', $node->data_dir ], 'checksums go off');
$node->configure(stagger_settings(), wal_log_hints => 'off');
$node->start;
declined_ok(timed(), 'Data checksums and "wal_log_hints" are both off.');
$node->restart_with(wal_log_hints => 'on');
ok(timed()->{staggered}, 'wal_log_hints will do instead');
$node->stop;

my $plain = BulkIO::Cluster->launch('plain', settings => { 'bulk_io.stagger_fpw' => 'on' });
my $message = qr/"bulk_io.stagger_fpw" is not supported by this server\n.*without core-stagger.patch.*\n.*Build PostgreSQL 18 with/;
ok($plain->log_contains($message), 'without the patch, the setting draws a warning at start');
is($plain->sql('SHOW bulk_io.stagger_fpw'), 'off', 'and stays off');
like($plain->messages('ALTER SYSTEM SET bulk_io.stagger_fpw = on'), $message, 'ALTER SYSTEM is refused');

$plain->restart_with(shared_preload_libraries => $plain->library('unsafe_stagger') . ',bulk_io_elevator');
$message = qr/is not supported by this server\n.*release 1\.0.*must be rebuilt.*\n.*Build PostgreSQL 18 with/;
ok($plain->log_contains($message), "release 1.0's patch is refused at start, with the cure");
is($plain->sql('SHOW bulk_io.stagger_fpw'), 'off', 'and the server runs with the setting off');
like($plain->messages('ALTER SYSTEM SET bulk_io.stagger_fpw = on'), $message, 'ALTER SYSTEM says the same');

done_testing();
