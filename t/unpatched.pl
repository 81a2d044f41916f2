# What works on stock PostgreSQL, and what the rest says.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('stock', stock => 1);
my $cure = qr/built without core-hook.patch.*Build the server with/s;

like($node->log_content, $cure, 'the log says at start-up what is missing');
like($node->status($_), qr/^f\|.*$cure/, "so does the status of $_")
  for qw(core_hook overlapped_sync readahead write_behind yield);
like($node->messages($_), $cure, "and: $_")
  for "SET bulk_io.elevator = 'sorted'; CHECKPOINT", "SET bulk_io.readahead = 'adaptive'",
  'SET bulk_io.write_behind = on',
  map { "TABLE bulk_io_$_" } qw(checkpoints checkpoint_relations last_writes progress readahead);
is($node->messages('CHECKPOINT'), '', 'a plain CHECKPOINT is left in peace');

$node->create_paged_table('t', 500);
$node->sql('SELECT bulk_io_flush()');
$node->dirty('t');
is($node->sql('SELECT dirty_buffers >= 500, estimated_shutdown_time > 0 FROM bulk_io_backlog'),
	't|t', 'the backlog works, with an estimate from the flush');
is($node->sql('SELECT count(*) FROM bulk_io_plan() WHERE buffers_planned >= 500 AND writes < 100'), 4, 'so does the plan');
is($node->sql("SELECT bulk_io_flush('t'); SELECT bulk_io_flush('t')"), "500\n0", 'and the flush');

$node->sql('CHECKPOINT');
$node->crash;
is($node->sql('SELECT sum(n) FROM t'), 500, 'whose pages are on disk');

done_testing();
