# The parts of a recovery that follow the size and the kind of files, and not the WAL.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant { SEGMENTS => 4, UNLOGGED => 300 };

my $node = BulkIO::Cluster->launch(
	'primary',
	stock => 1,
	init => [ allows_streaming => 1 ],
	settings => { 'bulk_io.max_recovery_time' => '1h', log_statement => 'none', max_locks_per_transaction => 256 });
my $standby = $node->launch_standby('standby', stock => 1);
my $estimate = 'SELECT estimated_recovery_time FROM bulk_io_backlog';

# Replaying a change to its last page would write 4 GB of zeroes first.
for my $command ('DROP TABLE', 'TRUNCATE')
{
	my $file = $node->sql("CREATE TABLE large (n int); CHECKPOINT; SELECT pg_relation_filepath('large')");

	$node->wait_for_replay_catchup($standby);
	$standby->sql('CHECKPOINT');
	for my $path (map { $_->data_dir . "/$file" } $node, $standby)
	{
		PostgreSQL::Test::Utils::system_or_bail(qw(truncate -s 1G), $path, map { "$path.$_" } 1 .. SEGMENTS - 1);
	}
	my @before = map { $_->sql($estimate) } $node, $standby;
	$node->sql("$command large; DROP TABLE IF EXISTS large");
	$node->wait_for_replay_catchup($standby);
	cmp_ok($_->sql($estimate) - shift @before, '>', 1000, "$command counts by its size on the " . $_->name) for $node, $standby;
}
$standby->stop('immediate');

# The template is in use, so this only waits, and fails.
$node->sql('CHECKPOINT');
my $idle = $node->sql($estimate);
my $visitor = $node->background_psql('template1');
my $copy = $node->begin('CREATE DATABASE copied STRATEGY file_copy');
$node->wait_until("($estimate) > 0 AND now() - query_start > '2s' FROM pg_stat_activity WHERE pid = $copy->{pid}");
cmp_ok($node->sql($estimate), '<', $idle + 1000, 'a copy that has not begun does not count');
$visitor->quit;
$node->finish($copy);

$node->sql('BEGIN;' . join('', map { "CREATE UNLOGGED TABLE u$_ (n int);" } 1 .. UNLOGGED) . 'COMMIT; CHECKPOINT; CHECKPOINT');
$node->wait_until("($estimate) > $idle + 0.15 * " . UNLOGGED);
pass('unlogged tables count, whatever the checkpoints');

done_testing();
