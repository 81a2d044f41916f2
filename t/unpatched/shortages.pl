# Whatever the worker or the command cannot get, core's checkpoint does the work.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Shortages qw(shortages_ok);
use Test::More;

use constant PAGES => 200;

my $node = BulkIO::Cluster->launch('main', shim => 1, stock => 1, settings => { fsync => 'on', shared_buffers => '32MB' });
$node->{shims} = ['scarcity'];
$node->sql('CREATE EXTENSION pg_buffercache');
$node->create_timer;
$node->create_paged_table('t', PAGES);
$node->{file} = $node->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");

sub unwritten
{
	my $found = $node->sql(
		"SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t') AND (isdirty OR pinning_backends > 0)");
	return $found == 0 ? () : "$found pages are dirty or pinned";
}

# Under a ceiling the command always drains, and so looks for the changed files.
shortages_ok(
	$node, 'command',
	process => 'CHECKPOINT',
	prepare => sub { $node->dirty('t') },
	run => sub { $node->messages("SET bulk_io.max_write_rate = '1GB'; CHECKPOINT") },
	check => \&unwritten,
	row => sub { $node->last_checkpoint });

# Core naps after each page, so these have few.
$node->configure(checkpoint_timeout => '100s', checkpoint_completion_target => 0.02);
shortages_ok(
	$node, 'worker',
	process => 'writer',
	kinds => ['malloc'],
	prepare => sub { $node->worker_pid; $node->dirty('t', 'id < 4') },
	run => sub { $node->timed_checkpoint; '' },
	check => \&unwritten);

$node->{shims} = [];
$node->restart_with(max_worker_processes => 0);
$node->dirty('t', 'id < 4');
like($node->timed_checkpoint->{fallback}, qr/max_worker_processes/, 'with no slot for the worker, the row says so');
is_deeply([ unwritten() ], [], 'and core writes the pages');

$node->stop;
unlike($node->log_content, qr/TRAP:|resource was not closed|refcount leak/, 'no failed assertion or leaked resource');
done_testing();
