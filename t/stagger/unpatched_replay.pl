# Servers without core-stagger.patch stop at a marker, and the way back to them.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window write_out contents);
use BulkIO::Stagger qw(begin_timed finish_timed);
use BulkIO::Tearing qw(snapshot tear);
use Test::More;

use constant REFUSAL => qr/FATAL: .*resource manager with ID 201 not registered/;

my %servers = (stock => [ stock => 1 ], hook_only => []);
my $primary = launch_primary('primary');

sub start_standbys
{
	my ($backup) = @_;
	$primary->backup($backup);
	my @standbys = map { $primary->restore("${_}_$backup", $backup, has_streaming => 1, @{ $servers{$_} }) } sort keys %servers;
	$_->start for @standbys;
	return @standbys;
}

# Wait until the standby has replayed everything, or has gone down.
sub keeps_up
{
	my ($standby) = @_;
	my $end = $primary->lsn('flush');
	my $caught_up;

	$standby->wait_for(
		'the standby catches up or stops',
		sub {
			$caught_up = eval { $standby->sql("SELECT pg_last_wal_replay_lsn() >= '$end'") eq 't' };
			return $caught_up || !-e $standby->data_dir . '/postmaster.pid';
		});
	return $caught_up;
}

my @standbys = start_standbys('before');
$primary->dirty('t');
ok(keeps_up($_), $_->name . ': follows until the first staggered checkpoint') for @standbys;
change_in_window($primary);
for my $standby (@standbys)
{
	ok(!keeps_up($standby), $standby->name . ': the standby stops');
	like($standby->log_content, REFUSAL, $standby->name . ': at the marker');
	$standby->stop('immediate', fail_ok => 1);
}

# A server that read the window's pages would find these torn.
my $synced = snapshot($primary, $primary->sql("SELECT pg_relation_filepath('t')"));
$primary->dirty('t');
my $expected = contents($primary);
write_out($primary);
$primary->stop('immediate');
is(tear($synced), BulkIO::Replay::PAGES, 'every page is torn');
$primary->backup_fs_cold('crashed');
for my $server (sort keys %servers)
{
	my $node = $primary->restore("${server}_crashed", 'crashed', @{ $servers{$server} });
	ok(!$node->start(fail_ok => 1), "$server: crash recovery stops");
	like($node->log_content, REFUSAL, "$server: at the marker");

	$node->backup_fs_cold('refused');
	my $rescuer = $node->restore("${server}_rescued", 'refused', stagger => 1);
	$rescuer->start;
	is(contents($rescuer), $expected, "$server: the right server can still recover what it left");
	$rescuer->stop('immediate');
}

# The way back.
$primary->start;
change_in_window($primary);
$primary->reconfigure('bulk_io.stagger_fpw' => 'off');
$primary->sql('CHECKPOINT');
@standbys = start_standbys('after');
$primary->dirty('t');
begin_timed($primary);
finish_timed($primary);
$primary->dirty('t');
$expected = contents($primary);
for my $standby (@standbys)
{
	ok(keeps_up($standby), $standby->name . ': with the setting off, a new backup follows through a timed checkpoint');
	is(contents($standby), $expected, $standby->name . ': and has the data');
	$standby->stop('immediate');
}

$primary->stop;
$primary->backup_fs_cold('stopped');
my $stock = $primary->restore('stock_primary', 'stopped', stock => 1);
$stock->start;
is(contents($stock), $expected, 'the cleanly stopped primary runs on stock');
$stock->dirty('t');
$expected = contents($stock);
$stock->crash;
is(contents($stock), $expected, 'and recovers from a crash there');

done_testing();
