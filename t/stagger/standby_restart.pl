# A standby that restarts from a staggered restartpoint, with torn pages.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window restartpoint write_out contents started_from_ok);
use BulkIO::Stagger qw(open_window);
use BulkIO::Tearing qw(snapshot tear);
use Test::More;

my $primary = launch_primary('primary');
my $standby = $primary->launch_standby('standby', stagger => 1);
my $file = $primary->sql("SELECT pg_relation_filepath('t')");

# What the primary does between the restartpoint and the standby's crash.
for my $case (
	[ 'after the checkpoint' => sub { $primary->dirty('t') } ],
	[ 'after the next one' => sub { change_in_window($primary) } ],
	[ 'in the next window' => sub { $primary->dirty('t'); open_window($primary); $primary->dirty('t') } ])
{
	my ($name, $changes) = @$case;
	my $redo = change_in_window($primary);

	restartpoint($primary, $standby);
	my $synced = snapshot($standby, $file);
	$changes->();
	$primary->wait_for_replay_catchup($standby);
	write_out($standby);
	$standby->stop('immediate');
	is(tear($synced), BulkIO::Replay::PAGES, "$name: every page is torn");

	ok($standby->start(fail_ok => 1), "$name: the standby starts");
	started_from_ok($standby, $redo, $name);
	$primary->wait_for_replay_catchup($standby);
	is(contents($standby), contents($primary), "$name: its data is right");
}

# The last window is still open, and its markers will never come.
$standby->promote;
is(contents($standby), contents($primary), 'promotion in that window keeps its changes');
$standby->dirty('t');
my $expected = contents($standby);
$standby->crash;
is(contents($standby), $expected, 'and so does a crash after it');

done_testing();
