# Elevators from other libraries, built against the installed header.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $built = PostgreSQL::Test::Utils::tempdir();
for my $folder (qw(examples/reverse_elevator t/rogue_elevators))
{
	system_or_bail('cp', '-r', $folder, $built);
	command_ok([ 'make', '-C', "$built/" . ($folder =~ s{.*/}{}r), 'COPT=-Werror' ], "$folder builds");
}
my $reverse = "$built/reverse_elevator/reverse_elevator";
my $rogues = "$built/rogue_elevators/rogue_elevators";

my $node = BulkIO::Cluster->launch('main');
$node->create_paged_table($_, 300) for qw(older newer);
like($node->messages("LOAD '$reverse'"), qr/only be registered at server start/,
	'a late registration is refused');

for my $libraries ("bulk_io_elevator, $reverse", "$reverse, bulk_io_elevator")
{
	$node->restart_with(shared_preload_libraries => $libraries, 'bulk_io.elevator' => 'Reverse');
	$node->dirty($_) for qw(older newer);
	is($node->checkpoint->{elevator}, 'reverse', 'the configured plug-in runs');
	is($node->sql('SELECT relation, block, blocks FROM bulk_io_last_writes ORDER BY write_number LIMIT 1'),
		'newer|0|128', 'in its own order, with combined writes');
}
is($node->sql("SELECT description FROM bulk_io_elevators JOIN bulk_io_plan() ON name = elevator WHERE name = 'reverse'"),
	'the last file first', 'it is listed and planned');
like($node->messages("SET bulk_io.elevator = 'x'"), qr/HINT: .*partitioned, reverse, off/, 'and hinted at');

$node->restart_with(shared_preload_libraries => "$rogues, bulk_io_elevator", 'bulk_io.elevator' => 'fail');
ok($node->log_contains(qr/ignoring elevator "$_->[0]"\n.*$_->[1]/), "\"$_->[0]\" is refused")
  for [ 'sorted', 'taken' ], [ 'off', 'taken' ], [ 'Bad Name', 'lower-case' ],
  [ 'empty', 'no ordering function' ], [ 'future', 'another version' ];

my $updates = 2;
for my $rogue (qw(drop repeat scramble fail))
{
	$node->dirty('older');
	like($node->messages("SET bulk_io.elevator = '$rogue'; SELECT bulk_io_flush('older')"),
		qr/WARNING:  elevator "$rogue" failed/, "$rogue: a flush warns");
	is($node->last_flush->{buffers_written}, 300, "$rogue: and writes all");

	$node->dirty('newer');
	my $row = $node->checkpoint(elevator => $rogue);
	is("@$row{qw(elevator buffers_left_to_core fallback)}",
		qq{tablespace_rr 0 Elevator "$rogue" failed.}, "$rogue: a checkpoint falls back");

	# Recovery starts after that checkpoint, so it cannot make up for it.
	$node->crash;
	$updates++;
	is($node->sql("SELECT count(*) FROM (TABLE older UNION ALL TABLE newer) t WHERE n = $updates"),
		600, "$rogue: nothing is lost");
}

like($node->last_checkpoint->{fallback}, qr/Only built-in/, 'the end of recovery runs no plug-in');
$node->restart;
like($node->last_checkpoint->{fallback}, qr/Only built-in/, 'nor does a shutdown');
$node->dirty('older');
is($node->sql('SELECT count(*), count(writes) FROM bulk_io_plan()'), '8|4',
	'a plan has no figures for one that fails');

done_testing();
