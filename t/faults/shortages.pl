# Whatever the extension cannot get, the work goes on through core.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(COMMANDS RING_COMMAND launch_faulty change prepare_ring stored_ok recovers_ok);
use BulkIO::Shortages qw(shortages_ok);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = launch_faulty('main');
$node->{shims} = ['scarcity'];

sub unwritten
{
	my $found = $node->sql(
		"SELECT probe_buffers('t', 'held') AS held, probe_buffers('t', 'dirty') AS dirty \\gset
		SELECT FROM pg_buffercache_evict_relation('t') \\gset
		SELECT :held, :dirty, count(*) FROM t WHERE n <> $node->{version}");
	return $found eq '0|0|0' ? () : "held, dirty and wrong pages: $found";
}

sub unclean
{
	my ($control) = run_command([ 'pg_controldata', $node->data_dir ]);
	return $control =~ /cluster state: +shut down$/m ? () : 'the stop was not clean';
}

for my $engine (qw(auto libaio))
{
	$node->configure($node->engine_settings($engine));
	shortages_ok(
		$node, "$engine, checkpoint",
		process => 'checkpointer',
		prepare => sub { change($node); $node->disturb(fsync => 'watch') },
		run => sub { $node->messages('CHECKPOINT') },
		check => sub { unwritten(), $node->calls('fsync') ? () : 'no fsync' },
		row => sub { $node->last_checkpoint });
	shortages_ok(
		$node, "$engine, relation flush",
		process => 'ALTER',
		kinds => ['malloc'],
		prepare => sub { change($node) },
		run => sub { $node->messages(COMMANDS->{'relation flush'}) },
		check => \&unwritten,
		row => sub { $node->last_flush });
}

$node->configure($node->engine_settings('auto'));
shortages_ok(
	$node, 'shutdown',
	process => 'checkpointer',
	kinds => ['malloc'],
	prepare => sub { change($node) },
	run => sub { $node->stop; $node->heal; my @problems = unclean(); $node->start; "@problems" },
	check => \&unwritten,
	row => sub { $node->last_checkpoint });

prepare_ring($node);
$node->disturb(malloc => 'ENOMEM', process => 'VACUUM');
is($node->messages('SET bulk_io.priority = client; ' . RING_COMMAND), '', 'write-behind steps aside without memory');
is(scalar $node->calls('malloc'), 1, 'and asks for it only once');
recovers_ok($node, 'write-behind');

# A real limit, which core's own requests must fit under too.
SKIP:
{
	skip 'the sanitizers cannot run under a limit on memory', 1 if check_pg_config('#define CONFIGURE_ARGS .*fsanitize');
	$node->{shims} = [];
	for my $elevator (qw(tablespace_rr off))
	{
		$node->restart_with('bulk_io.elevator' => $elevator);
		my $pid = $node->checkpointer_pid;
		my ($kb) = slurp_file("/proc/$pid/status") =~ /^VmSize:\s*(\d+)/m;

		system_or_bail('prlimit', "--pid=$pid", '--as=' . ($kb + 256) * 1024);
		is(join('', map { change($node); $node->messages('CHECKPOINT') } 1 .. 3), '', "$elevator, 256 kB to spare: checkpoints succeed");
		change($node);
		$node->stop;
		is_deeply([ unclean() ], [], "$elevator: and the stop is clean");
		$node->start;
		stored_ok($node, "$elevator: with all the data");
	}
}

$node->stop_ok;
done_testing();
