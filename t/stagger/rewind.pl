# pg_rewind, when the last common checkpoint is staggered.
#
# Replay from there skips the window's changes, so the pages that pg_rewind
# copies must have them.  A source that has made no restartpoint there holds them
# in its buffers alone; pg_rewind then starts replay at the source's older one.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window contents started_from_ok);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

use constant HOLD => 'restartpoint-before-slot-invalidation';

sub number { return $_[0] =~ m{(\w+)/(\w+)} && hex($1) << 32 | hex($2) }

# Show that the choice matters: relabel a copy to start at the common checkpoint.
sub stale_ok
{
	my ($rewound, $source, $redo, $record) = @_;

	$rewound->backup_fs_cold('rewound');
	my $copy = $rewound->restore('relabelled', 'rewound', stagger => 1);
	my $file = $copy->data_dir . '/backup_label';
	my $label = slurp_file($file) =~ s/^START WAL LOCATION: \K\S+/$redo/mr =~ s/^CHECKPOINT LOCATION: \K\S+/$record/mr;

	unlink $file;
	append_to_file($file, $label);
	$copy->enable_streaming($source);
	$copy->start;
	$source->wait_for_replay_catchup($copy);
	is($copy->sql('SELECT count(*) FROM t WHERE n = 2'), BulkIO::Replay::PAGES / 2,
		'replay from the common checkpoint would leave pages stale');
	$copy->stop('immediate');
	return;
}

for my $case (qw(checkpointed buffers_only))
{
	my $old = launch_primary("old_$case");
	my $new = $old->launch_standby("new_$case", stagger => 1);
	my $file = $old->sql("SELECT pg_relation_filepath('t')");
	my $earlier = change_in_window($old);

	# A restartpoint that never quite ends keeps promotion's checkpoint away.
	$old->wait_for_replay_catchup($new);
	$new->sql("SELECT injection_points_attach('" . HOLD . "', 'wait')");
	my $session = $new->begin('CHECKPOINT');
	$new->wait_at(HOLD);

	my $common = change_in_window($old);
	my $record = $old->sql('SELECT checkpoint_lsn FROM pg_control_checkpoint()');
	$old->wait_for_replay_catchup($new);
	$new->promote;
	if ($case eq 'checkpointed')
	{
		$new->release(HOLD);
		$new->sql('CHECKPOINT');
	}

	# The old primary changes every page, so all are copied.  The new one leaves
	# half unread, and so without an image that would repair them.
	$old->sql('UPDATE t SET n = -1');
	$old->stop;
	is($new->newest_lsn_on_disk($file) > number($common), $case eq 'checkpointed',
		"$case: whether the source's files have the window's changes");
	$new->dirty('t', "ctid < '(" . BulkIO::Replay::PAGES / 2 . ",0)'");

	my $configuration = $old->data_dir . '/postgresql.conf';
	my $saved = $old->basedir . '/postgresql.conf';
	copy($configuration, $saved) or die "could not save $configuration: $!";
	$old->command_checks_all(
		[ 'pg_rewind', '--no-sync', '--target-pgdata' => $old->data_dir, '--source-server' => $new->connstr('postgres') ],
		0, [], [qr/rewinding from last common checkpoint/], "$case: pg_rewind");
	copy($saved, $configuration) or die "could not restore $configuration: $!";

	stale_ok($old, $new, $common, $record) if $case eq 'buffers_only';

	$old->enable_streaming($new);
	$old->start;
	$new->wait_for_replay_catchup($old);
	started_from_ok($old, $case eq 'checkpointed' ? $common : $earlier, $case);
	is(contents($old), contents($new), "$case: the rewound server has the source's data");

	$_->stop('immediate') for $old, $new;
	$new->finish($session);
}

done_testing();
