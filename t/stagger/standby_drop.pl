# A standby that crashes between removing a database and replaying the commit.
# It is consistent before it meets the drop again, so a window record that read
# its missing page would leave an invalid reference, and a PANIC.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window restartpoint contents started_from_ok);
use Test::More;

my $primary = launch_primary('primary');
my $standby = $primary->launch_standby('standby', stagger => 1);

$primary->sql('CREATE DATABASE doomed');
$primary->create_paged_table('doomed', 50, database => 'doomed');
my $oid = $primary->sql("SELECT oid FROM pg_database WHERE datname = 'doomed'");
my $folder = $standby->data_dir . "/base/$oid";

my $redo = change_in_window($primary, sub { $primary->sql('UPDATE doomed SET n = 1', 'doomed') });
is( $primary->sql(
		"SELECT count(DISTINCT (relfilenode, relblocknumber)) >= 50, sum(block_fpi_length)
		FROM pg_get_wal_block_info('$redo', 'FFFFFFFF/0', false) WHERE reldatabase = $oid AND relforknumber = 0"),
	't|0',
	'and so it has for the database');
restartpoint($primary, $standby);
ok(-d $folder, 'the standby has the database');

$standby->reconfigure(recovery_min_apply_delay => '1h');
$primary->sql('DROP DATABASE doomed');
$standby->wait_at('RecoveryApplyDelay');
ok(!-e $folder, 'the standby has removed it, and waits before the commit');
$standby->stop('immediate');

$standby->configure(recovery_min_apply_delay => 0);
ok($standby->start(fail_ok => 1), 'the standby starts without the database');
started_from_ok($standby, $redo, 'standby');
$primary->wait_for_replay_catchup($standby);
is($standby->sql("SELECT count(*) FROM pg_database WHERE oid = $oid"), 0, 'the drop is replayed');
ok(!-e $folder, 'the folder stays away');
is(contents($standby), contents($primary), 'the other data is right');

done_testing();
