# Logical decoding, pg_walinspect and pg_waldump read across markers.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window started_from_ok);
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = launch_primary('primary', settings => { wal_level => 'logical' });
my $standby = $primary->launch_standby('standby', stagger => 1, settings => { hot_standby_feedback => 'on' });

$primary->sql("CREATE TABLE notes (place text); SELECT pg_create_logical_replication_slot('slot', 'test_decoding')");
$primary->wait_for_replay_catchup($standby);
$standby->create_logical_slot_on_standby($primary, 'slot', 'postgres');

# One transaction spans the whole checkpoint.
my $session = $primary->background_psql('postgres');
$session->query_safe("BEGIN; INSERT INTO notes VALUES ('before')");
my $redo = change_in_window($primary, sub { $session->query_safe("INSERT INTO notes VALUES ('window')") });
$session->query_safe("INSERT INTO notes VALUES ('after'); COMMIT");
$session->quit;
my $end = $primary->lsn('flush');
$primary->wait_for_replay_catchup($standby);

sub decodes_ok
{
	my ($node, $name) = @_;
	my $changes = $node->sql("SELECT data FROM pg_logical_slot_peek_changes('slot', NULL, NULL)");

	is_deeply([ $changes =~ /public\.notes: INSERT: place\[text\]:'(\w+)'/g ],
		[qw(before window after)], "$name: a transaction is decoded across the markers");
	is_deeply(
		[ $changes =~ /public\.t: UPDATE: id\[integer\]:(\d+ n\[integer\]:\d+)/g ],
		[ map { my $n = $_; map { "$_ n[integer]:$n" } 0 .. BulkIO::Replay::PAGES - 1 } 1, 2 ],
		"$name: so is every update before and in the window");
	return;
}
decodes_ok($primary, 'primary');
decodes_ok($standby, 'standby');
$standby->stop;
$primary->crash;
started_from_ok($primary, $redo, 'primary');
decodes_ok($primary, 'after the crash');

my @markers = $primary->rows("SELECT * FROM pg_get_wal_records_info('$redo', '$end') WHERE resource_manager = 'Stagger'");
is_deeply(
	[ map { "$_->{record_type} $_->{description}" } @markers ],
	[
		"OPEN version 1; redo $redo; slots 0000000000000000",
		map { sprintf 'RAISE version 1; redo %s; slots %016X', $redo, 0xFFFF << 16 * $_ } 0 .. 3
	],
	'pg_walinspect describes the markers');
is($primary->sql(qq{SELECT count FROM pg_get_wal_stats('$redo', '$end', true) WHERE "resource_manager/record_type" = 'Stagger/RAISE'}),
	4, 'and counts them');

my $records = $primary->sql("SELECT count(*) FROM pg_get_wal_records_info('$redo', '$end')");
my @range = ('--path' => $primary->data_dir . '/pg_wal', '--start' => $redo, '--end' => $end);
for my $case ([ patched => $ENV{BULK_IO_STAGGER}, '; staggered' ], [ stock => $ENV{BULK_IO_STOCK}, '' ])
{
	my ($name, $prefix, $flag) = @$case;
	my ($stdout, $stderr) = run_command([ "$prefix/bin/pg_waldump", @range ]);
	my @lines = split /\n/, $stdout;

	is(@lines . $stderr, $records, "$name pg_waldump reads every record");
	like($lines[0], qr/CHECKPOINT_REDO wal_level logical$flag$/, "$name pg_waldump describes the redo record");
	is(scalar(grep { /^rmgr: custom201 / } @lines), 5, "$name pg_waldump shows the markers as custom201");
	command_like([ "$prefix/bin/pg_waldump", '--stats', @range ], qr/^custom201 +5 /m, "$name pg_waldump counts them");
}

done_testing();
