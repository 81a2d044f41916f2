# Until its first checkpoint, a promoted standby would recover from a staggered
# one.  A page last changed in that window is newer than the redo point but has
# no image, so it needs one now, whatever this server's own settings.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window write_out contents started_from_ok);
use BulkIO::Stagger qw(begin_timed finish_timed stagger);
use BulkIO::Tearing qw(snapshot tear);
use Test::More;

# Both are in a restartpoint: before and after it updates the control file.
use constant { SYNCED => 'create-restart-point', RECORDED => 'restartpoint-before-slot-invalidation' };

my $primary = launch_primary('primary');
my $file = $primary->sql("SELECT pg_relation_filepath('t')");
$primary->backup('base');
my $redo = change_in_window($primary);

for my $case (
	[ 'setting on', RECORDED ],
	[ 'setting off', RECORDED, 'bulk_io.stagger_fpw' => 'off' ],
	[ 'no extension', RECORDED, shared_preload_libraries => '' ],
	[ 'late restartpoint', SYNCED ])
{
	my ($name, $point, %settings) = @$case;
	my $node = $primary->restore($name =~ tr/ /_/r, 'base', stagger => 1, has_streaming => 1);

	$node->configure(%settings);
	$node->start;
	$primary->wait_for_replay_catchup($node);

	# A busy checkpointer cannot begin the checkpoint that promotion asks for.
	$node->sql("SELECT injection_points_attach('$_', 'wait')") for RECORDED, $point eq SYNCED ? SYNCED : ();
	my $session = $node->begin('CHECKPOINT');
	$node->wait_at($point);
	my $synced = snapshot($node, $file);
	$node->promote;
	if ($point eq SYNCED)
	{
		$node->release(SYNCED);
		$node->wait_at(RECORDED);
	}

	$node->dirty('t');
	my $expected = contents($node);
	write_out($node);
	$node->stop('immediate');
	$node->finish($session);
	is(tear($synced), BulkIO::Replay::PAGES, "$name: every page is torn");

	ok($node->start(fail_ok => 1), "$name: the server recovers");
	started_from_ok($node, $redo, $name);
	is(contents($node), $expected, "$name: its data is right");
	$node->stop('immediate');
}

# The first thresholds would come from a restartpoint, which can be older than the
# last checkpoint.  So if the forced checkpoint is not the first, a timed one does as it would.
my $node = $primary->restore('overtaken', 'base', stagger => 1, has_streaming => 1);
$node->start;
$primary->wait_for_replay_catchup($node);
$node->sql("SELECT injection_points_attach('bulk-io-checkpoint-begin', 'error')");
$node->promote;
$node->wait_for_log(qr/error triggered for injection point/);
$node->detach('bulk-io-checkpoint-begin');
begin_timed($node);
like(finish_timed($node)->{not_staggered_reason} // '', qr/after a promotion/, 'the first checkpoint after a promotion is ordinary');
ok(stagger($node)->{staggered}, 'and the second is staggered');

done_testing();
