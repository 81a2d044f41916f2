# Archive recovery may end in any window but that of the checkpoint it starts
# from, whose changes it has skipped.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window restartpoint write_out contents started_from_ok);
use File::Copy qw(copy);
use Test::More;

my $primary = launch_primary('primary', init => [ has_archiving => 1 ]);

# This also takes the primary's backup, under the same name.
my $standby = $primary->launch_standby('standby', stagger => 1);
my $early_control = $standby->basedir . '/pg_control';
my %expected;

sub mark
{
	my ($name) = @_;
	$primary->dirty('t');
	$primary->sql("SELECT pg_create_restore_point('$name')");
	$expected{$name} = contents($primary);
	return;
}

my $redo = change_in_window(
	$primary,
	sub {
		mark('first_window');

		# Writing pages moves the standby's minimum recovery point into the window.
		$primary->wait_for_replay_catchup($standby);
		write_out($standby);
		copy($standby->data_dir . '/global/pg_control', $early_control) or die "could not copy pg_control: $!";
	});
restartpoint($primary, $standby);
$standby->backup('standby');
$standby->stop;
mark('between');
change_in_window($primary, sub { mark('later_window') });
mark('end');

my $last = $primary->sql('SELECT pg_walfile_name(pg_switch_wal())');
$primary->wait_until("last_archived_wal >= '$last' FROM pg_stat_archiver");

sub recovery_to
{
	my ($source, $target) = @_;
	my $node = $source->restore($source->name . "_$target", 'standby', stagger => 1);

	unlink $node->data_dir . '/standby.signal';
	$node->enable_restoring($primary, 0);
	$node->configure(recovery_target_name => $target, recovery_target_action => 'promote', archive_mode => 'off');
	return $node;
}

for my $case ([ $primary, 'first_window' ], [ $primary, 'end' ], [ $standby, 'between' ], [ $standby, 'later_window' ])
{
	my ($source, $target) = @$case;
	my $node = recovery_to(@$case);
	my $name = $source->name . "'s backup to $target";

	$node->start;
	$node->wait_until('NOT pg_is_in_recovery()');
	started_from_ok($node, $redo, $name) if $source == $standby;
	is(contents($node), $expected{$target}, "$name: the data is that of the target");
	$node->stop('immediate');
}

my $node = recovery_to($standby, 'first_window');
ok(!$node->start(fail_ok => 1), "a target in the backup's own window is refused");
like($node->log_content, qr/FATAL: .*stop point is before consistent recovery point/, 'as before consistency');

# A backup of a standby ends where its pg_control says, which must be copied last.
$node = $standby->restore('miscopied', 'standby', stagger => 1);
copy($early_control, $node->data_dir . '/global/pg_control') or die "could not copy pg_control: $!";
ok(!$node->start(fail_ok => 1), 'a standby that would be consistent in its first window does not open');
like($node->log_content, qr/FATAL: .*has not reached all markers of the staggered checkpoint at \Q$redo\E/, 'and says why');
unlike($node->log_content, qr/consistent recovery state reached/, 'before it admits any query');

done_testing();
