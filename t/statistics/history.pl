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
	'of format 3' => [ substr($sound, 0, 4) . pack('L', 3) . substr($sound, 8), 'no release' ],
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

	start_with(slurp_file('t/data/history-format-2.stat'));
	is( $node->sql('SELECT id, cause, stagger_groups, not_staggered_reason FROM bulk_io_checkpoints'),
		"1|time|16|\n2|shutdown||Only timed and WAL-driven checkpoints are staggered.",
		'a file of format 2 opens');
	is( $node->sql(
			q{SELECT DISTINCT num_nonnulls(commit_latency_before, commit_latency_during, commit_latency_max,
				yield_time, throttle_time, ceiling_exceeded, bytes_drained) FROM bulk_io_checkpoints}),
		0, 'and what it did not record is NULL');

	my $old = slurp_file('t/data/history-format-4.stat');
	my $requesters = q{SELECT id, requested_by_user, requested_by_application, requested_by_command, backend_writes
			FROM bulk_io_checkpoints WHERE id <= 2;
		SELECT requested_by_user, requested_by_command FROM bulk_io_flushes};
	my $without_text = "1|operator|psql||\n2||||0\noperator|";
	my $queries = qr/(CHECKPOINT|SELECT bulk_io_flush\(\))/;
	my $files_with_text = sub { join ' ', grep { slurp_file($_) =~ $queries } glob "$file*" };

	start_with($old);
	is($node->sql($requesters), $without_text, 'a file of format 4 opens, without the text of its queries');
	is($files_with_text->(), '', 'which has left the disk too');
	$node->crash;
	is($node->sql('SELECT count(*) FROM bulk_io_flushes'), 1, 'a crash right after that loses nothing');

	# Not even the rows for which this start has no room may go.
	$node->stop;
	unlink $file;
	append_to_file($_, $old) for $file, "$file.tmp", "$file.rejected";
	$node->configure('bulk_io.history_size' => 1, hba_file => 'missing');
	$node->start(fail_ok => 1);
	is($files_with_text->(), '', 'the text leaves every file, even in a start that fails');
	is(unpack('H*', substr(slurp_file($file), 8, -4)), unpack('H*', substr($old, 8, -4) =~ s/$queries/"\0" x length $1/ger),
		'and no other byte of the history changes');
	$node->configure('bulk_io.history_size' => 100, hba_file => $node->data_dir . '/pg_hba.conf');
	$node->start;
	is($node->sql($requesters), $without_text, 'the next start reads it');

	like(start_with(substr($old, 0, -1)), qr/truncated.*removing file .*rejected/s, 'a damaged file of format 4 is reported');
	is($files_with_text->(), '', 'and not kept');

	$node->stop;
	unlink $file;
	append_to_file($file, $old);
	mkdir "$file.tmp";
	$node->start;
	is($node->sql($requesters), $without_text, 'one that cannot be rewritten opens all the same');
	$node->sql('SELECT bulk_io_flush()');
	rmdir "$file.tmp";
	is($files_with_text->(), '', 'and goes with the first change');
}

done_testing();
