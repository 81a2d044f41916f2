# WAL files that were made ahead, through archiving, a promotion and pg_rewind.
use strict;
use warnings FATAL => 'all';

use BulkIO::Client qw(start_client stop_client);
use BulkIO::Cluster;
use BulkIO::WalFiles qw(files_ahead files_made temporary_file switch_files wait_for_files);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Test::More;

my $old = BulkIO::Cluster->launch(
	'old',
	stock => 1,
	init => [ allows_streaming => 1, has_archiving => 1, extra => ['--wal-segsize=4'] ],
	settings => { fsync => 'on', wal_keep_size => '1GB', recovery_init_sync_method => 'syncfs', 'bulk_io.preallocate_wal' => 'on' });

$old->sql('CREATE TABLE marks ()');
my $new = $old->launch_standby('new', stock => 1, shim => 1, settings => { archive_mode => 'off' });
my $client = start_client($old);

wait_for_files($old, 3);
switch_files($old, 3);
$old->sql('CHECKPOINT');
like($new->status('preallocate_wal'), qr/^f\|A standby/, 'a standby makes none');
stop_client($old, $client);

my $rows = $old->sql('SELECT count(*) FROM marks');
my $last = $old->sql('SELECT pg_walfile_name(pg_switch_wal())');
$old->wait_until("last_archived_wal >= '$last' FROM pg_stat_archiver");
my @archived = grep { /^\w{24}$/ } slurp_dir($old->archive_dir);
is_deeply([ grep { $_ gt $last || slurp_file($old->archive_dir . "/$_") =~ /^\0\0/ } @archived ], [], 'no empty file is archived');

my $restored = $old->restore('restored', 'new', stock => 1, has_restoring => 1, standby => 0, settings => { archive_mode => 'off' });
$restored->start;
$restored->wait_until('NOT pg_is_in_recovery()');
is($restored->sql('SELECT count(*) FROM marks'), $rows, 'the archive restores every commit');
$restored->stop;

$old->wait_for_replay_catchup($new);
$new->promote;
$client = start_client($new);
$new->wait_for('the new primary makes files', sub { (files_made($new) // 0) >= 2 });
is_deeply([ grep { !/^00000002/ } files_ahead($new) ], [], 'after a promotion they are on the new timeline');
switch_files($new, 2);

# The old primary goes its own way, and has files ahead.  The new one is in the middle of making one.
switch_files($old, 1);
ok(scalar files_ahead($old), 'the old primary has files ahead');
$old->stop;
$new->sql('CHECKPOINT');
$new->disturb(write => 'delay', ms => 500, file => 'pg_wal/xlogtemp.bulk_io');
switch_files($new, 1) while files_ahead($new);
$new->wait_for('a file is half made', sub { -e temporary_file($new) });

my $settings = $old->data_dir . '/postgresql.conf';
copy($settings, $old->basedir . '/kept.conf') or die "could not keep the settings: $!";
command_ok([ $old->installed_command('pg_rewind'), '--no-sync', '--target-pgdata' => $old->data_dir, '--source-server' => $new->connstr('postgres') ],
	'pg_rewind works');
copy($old->basedir . '/kept.conf', $settings) or die "could not restore the settings: $!";
$new->heal;
$old->enable_streaming($new);
$old->start;
switch_files($new, 1);
stop_client($new, $client);
$new->wait_for_replay_catchup($old);
is($old->sql('SELECT count(*) FROM marks'), $new->sql('SELECT count(*) FROM marks'), 'and the old primary follows the new one');
ok(!-e temporary_file($old), 'without the half-made file');

$_->stop_ok for $old, $new;
done_testing();
