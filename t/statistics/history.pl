# The saved history: kept by a clean restart, and never in the way of a start.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Config;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main', settings => { 'bulk_io.history_size' => 5 });
my $file = $node->data_dir . '/pg_stat/bulk_io_elevator.stat';
my $ids = 'SELECT array_agg(id ORDER BY id) FROM bulk_io_checkpoints';

sub start_with
{
	my ($contents) = @_;
	my $log_start = -s $node->logfile;

	$node->stop;
	unlink $file, "$file.rejected";
	append_to_file($file, $contents);
	$node->start;
	return slurp_file($node->logfile, $log_start);
}

$node->create_paged_table('t', 200);
$node->checkpoint for 1 .. 6;
is($node->sql($ids), '{2,3,4,5,6}', 'the oldest rows make room');

$node->dirty('t');
$node->sql("SELECT bulk_io_flush('t')");
$node->dirty('t');
$node->checkpoint;
my $everything = q{SELECT * FROM bulk_io_checkpoints WHERE id BETWEEN 4 AND 7;
	SELECT * FROM bulk_io_checkpoint_relations WHERE checkpoint_id = 7;
	SELECT * FROM bulk_io_checkpoint_tablespaces WHERE checkpoint_id = 7;
	TABLE bulk_io_flushes; SELECT stats_reset, flushes FROM bulk_io_totals};
my $before = $node->sql($everything);
$node->restart;
is($node->sql($everything), $before, 'a restart keeps the history');
is("@{ $node->last_checkpoint }{qw(id kind cause)}", '8 shutdown shutdown', 'with the shutdown checkpoint');

$node->configure('bulk_io.history_size' => 2);
$node->restart;
is($node->sql($ids), '{8,9}', 'a smaller history keeps the newest');
$node->configure('bulk_io.history_size' => 100);
$node->restart;
is($node->sql($ids), '{9,10}', 'a larger one keeps all');

$node->stop;
$node->configure(hba_file => 'missing');
ok(!$node->start(fail_ok => 1), 'a start fails');
$node->configure(hba_file => $node->data_dir . '/pg_hba.conf');
my $sound = slurp_file($file);
$node->start;
is($node->sql($ids), '{9,10,11}', 'and loses nothing');

$node->checkpoint;
$node->stop('immediate');
unlink $file;
$node->configure(restart_after_crash => 'on');
$node->start;
$node->checkpoint;
my $log_start = -s $node->logfile;
kill 'KILL', $node->checkpointer_pid;
$node->wait_for_log(qr/ready to accept connections/, $log_start);
is($node->sql('SELECT id, kind FROM bulk_io_checkpoints'), '1|end-of-recovery', 'a crash keeps nothing');

my %bad = (
	'empty' => [ '', 'truncated' ],
	'cut in the header' => [ substr($sound, 0, 100), 'truncated' ],
	'cut at the end' => [ substr($sound, 0, -1), 'truncated' ],
	'too long' => [ $sound . 'x', 'damaged' ],
	'of another kind' => [ 'x' x 5000, 'damaged' ],
	'with a wrong bit' => [ $sound ^ ("\0" x 1000 . "\1"), 'damaged' ],
	'with a wild count' => [ $sound ^ ("\0" x 23 . "\x7f"), 'damaged' ],
	'newer' => [ substr($sound, 0, 4) . pack('L', 1000) . 'anything', 'newer version' ]);
for my $name (sort keys %bad)
{
	my ($contents, $complaint) = @{ $bad{$name} };

	like(start_with($contents), qr/ignoring saved statistics.*\n.*$complaint/, "$name: reported");
	ok(slurp_file("$file.rejected") eq $contents && $node->sql($ids) eq '', "$name: set aside");
}

mkdir "$file.tmp";
$node->restart;
ok($node->log_contains(qr/could not write file "pg_stat\/bulk_io_elevator.stat.tmp"/),
	'a failure to save is logged, and stops neither shutdown nor start');
rmdir "$file.tmp";

SKIP:
{
	skip 'the sample is little-endian', 1 if $Config{byteorder} !~ /^1234/;

	start_with(slurp_file('t/data/history-format-1.stat'));
	is( $node->sql(
			q{SELECT id, kind, elevator FROM bulk_io_checkpoints;
			SELECT buffers_written, writes FROM bulk_io_flushes;
			SELECT checkpoints FROM bulk_io_totals}),
		"9|shutdown|tablespace_rr\n10|shutdown|tablespace_rr\n11|shutdown|tablespace_rr\n200|3\n11",
		'a file of format 1 opens');
	is($node->sql('SELECT DISTINCT staggered, stagger_groups, not_staggered_reason FROM bulk_io_checkpoints'),
		'f||', 'and its checkpoints were not staggered');

	start_with(slurp_file('t/data/history-format-2.stat'));
	is( $node->sql('SELECT id, cause, stagger_groups, not_staggered_reason FROM bulk_io_checkpoints'),
		"1|time|16|\n2|shutdown||Only timed and WAL-driven checkpoints are staggered.",
		'a file of format 2 opens');
	is( $node->sql(
			q{SELECT DISTINCT num_nonnulls(commit_latency_before, commit_latency_during, commit_latency_max,
				yield_time, throttle_time, ceiling_exceeded, bytes_drained) FROM bulk_io_checkpoints}),
		0, 'and what it did not record is NULL');

	start_with(slurp_file('t/data/history-format-1.stat'));
	$node->restart;
	is($node->sql('SELECT buffers_written, yield_time, throttle_time FROM bulk_io_flushes'),
		'200||', 'also for a flush, once saved again');

	start_with(slurp_file('t/data/history-format-3.stat'));
	is( $node->sql(
			q{SELECT id, throttle_time > 0, commit_latency_before > 0, ceiling_exceeded FROM bulk_io_checkpoints;
			SELECT buffers_written, throttle_time > 0 FROM bulk_io_flushes}),
		"1|t|t|\n2|f|t|The server is shutting down.\n201|t",
		'a file of format 3 opens');
	is($node->sql('SELECT DISTINCT num_nonnulls(requested_by_user, requested_by_command, backend_writes) FROM bulk_io_checkpoints'),
		0, 'with no requesters');

	start_with(slurp_file('t/data/history-format-4.stat'));
	is( $node->sql(
			q{SELECT id, requested_by_user, requested_by_application, requested_by_command, backend_writes FROM bulk_io_checkpoints;
			SELECT requested_by_command FROM bulk_io_flushes}),
		"1|operator|psql|CHECKPOINT|\n2||||0\nSELECT bulk_io_flush()",
		'a file of format 4 opens');
}

done_testing();
