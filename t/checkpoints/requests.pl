# A session's settings govern its own CHECKPOINT, and no other checkpoint.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

# Where the checkpointer has taken its flags, but not yet any settings.
my $point = 'bulk-io-checkpoint-begin';

my $node = BulkIO::Cluster->launch('main', init => [ allows_streaming => 1 ]);

# Elevator, cause and requester of each checkpoint since the last call.
sub new_rows
{
	my ($server) = @_;
	my @rows = $server->rows('SELECT * FROM bulk_io_checkpoints ORDER BY id');

	$server->sql('SELECT bulk_io_reset()');
	return [ map { [ @$_{qw(elevator cause requested_by)} ] } @rows ];
}

sub request
{
	my ($elevator) = @_;
	return $node->begin("SET bulk_io.elevator = '$elevator'; CHECKPOINT");
}

$node->attach($point, 'wait');
my $first = request('fifo');
$node->wait_at($point);
my $second = request('sorted');
$node->wait_at('BulkIORequestTurn');
my $third = request('off');
$node->wait_until(
	"count(*) = 2 FROM pg_stat_activity WHERE wait_event = 'BulkIORequestTurn'"
);
$node->sql("SELECT pg_cancel_backend($third->{pid})");
like($node->finish($third), qr/canceling statement/, 'waiting for a turn can be cancelled');
$node->release($point);
is($node->finish($_), '', 'a CHECKPOINT succeeds') for $first, $second;
is_deeply(
	new_rows($node),
	[ [ 'fifo', 'manual', $first->{pid} ], [ 'sorted', 'manual', $second->{pid} ] ],
	'two sessions at once each get their own');

# Those that arrive during one checkpoint share the next, as in stock.
$node->attach($point, 'wait');
$first = request('fifo');
$node->wait_at($point);
my @alike = map { request('fifo') } 1 .. 5;
$node->wait_until("count(*) = 5 FROM pg_stat_activity WHERE wait_event IN ('CheckpointStart', 'BulkIORequestTurn')");
$second = request('sorted');
$node->wait_until("wait_event = 'BulkIORequestTurn' FROM pg_stat_activity WHERE pid = $second->{pid}");
$node->release($point);
is(join('', map { $node->finish($_) } $first, @alike, $second), '', 'seven commands at once succeed');
is_deeply([ map { $_->[0] } @{ new_rows($node) } ], [qw(fifo fifo sorted)], 'and those whose settings agree are merged');

for my $signal (qw(cancel terminate))
{
	$node->attach($point, 'wait');
	$first = request('fifo');
	$node->wait_at($point);
	$node->sql("SELECT pg_${signal}_backend($first->{pid})");
	$second = request('partitioned');
	$node->wait_at('CheckpointStart');
	$node->release($point);
	$node->finish($_) for $first, $second;
	is_deeply(
		new_rows($node),
		[
			[ 'tablespace_rr', 'manual', $first->{pid} ],
			[ 'partitioned', 'manual', $second->{pid} ]
		],
		"after a $signal, the checkpoint gets neither session's settings");
}

my $pid = $node->sql(
	"SET bulk_io.elevator = 'fifo'; SELECT pg_backend_pid();
	CREATE DATABASE copied STRATEGY file_copy");
is_deeply(
	new_rows($node),
	[ ([ 'tablespace_rr', 'request', $pid ]) x 2 ],
	'other commands\' checkpoints follow the server, and name their requester');

$node->sql(
	"CREATE ROLE operator LOGIN IN ROLE pg_checkpoint;
	ALTER ROLE operator SET bulk_io.elevator = 'sorted'");
$node->safe_psql('copied', 'DO $$BEGIN CHECKPOINT; END$$',
	extra_params => [ '--username' => 'operator' ]);
is(new_rows($node)->[0][0], 'sorted',
	'a role\'s setting counts, in a function, in a database without the extension');

# Both requests arrive during one checkpoint, and so merge into the next.
$node->attach('bulk-io-checkpoint-planned', 'wait');
my $blocker = $node->begin("SELECT pg_backup_start('first', true)");
$node->wait_at('bulk-io-checkpoint-planned');
$node->create_paged_table('slow', 2000);
$first = $node->begin("SET bulk_io.max_write_rate = '8kB'; CHECKPOINT");
$second = $node->begin("SELECT pg_backup_start('second', true)");
$node->wait_until("count(*) = 2 FROM pg_stat_activity WHERE wait_event = 'CheckpointStart'");
$node->release('bulk-io-checkpoint-planned');
$node->finish($_) for $blocker, $first, $second;
is($node->last_checkpoint->{sleep_time}, 0, "one session's ceiling does not hold up another's backup");

$node->attach('bulk-io-checkpoint-planned', 'error');
like($node->messages("SET bulk_io.elevator = 'fifo'; CHECKPOINT"),
	qr/checkpoint request failed/, 'a failure reaches the session');
$node->detach('bulk-io-checkpoint-planned');
is($node->sql('SELECT failed_checkpoints, (SELECT count(*) FROM bulk_io_progress) FROM bulk_io_totals'),
	'1|0', 'it is counted, and its progress is gone');
is($node->checkpoint->{elevator}, 'tablespace_rr', 'and so are its settings');

my $standby = $node->launch_standby('standby');
$standby->sql('CHECKPOINT; SELECT bulk_io_reset()');
$standby->checkpoint(elevator => 'fifo');
is_deeply(new_rows($standby), [], 'a skipped restartpoint leaves no row');
$node->sql('CREATE TABLE t AS SELECT 1; CHECKPOINT');
$node->wait_for_replay_catchup($standby);
my $row = $standby->checkpoint(elevator => 'sorted');
is("@$row{qw(kind elevator)}", 'restartpoint sorted', 'the next gets its own settings');
$standby->stop;

new_rows($node);
$node->create_timer;
$node->attach($point, 'wait');
$node->reconfigure('bulk_io.elevator' => 'partitioned');
$node->sql('INSERT INTO t VALUES (2); SELECT time_out()');
$node->wait_at($point);
$first = request('fifo');
$node->wait_at('CheckpointStart');
$node->release($point);
$node->finish($first);
is_deeply(
	new_rows($node),
	[ [ 'partitioned', 'time', undef ], [ 'fifo', 'manual', $first->{pid} ] ],
	'a timed checkpoint in between follows the server');

done_testing();
