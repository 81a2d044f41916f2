# Every kind of checkpoint, and every kind of relation, leaves the right data.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use constant PAGES => 200;

my $node;
my $version;

sub launch
{
	my ($name, %options) = @_;

	$node = BulkIO::Cluster->launch($name, %options);
	$node->create_paged_table('t', PAGES);
	$node->sql('CHECKPOINT');
	$version = 0;
	return;
}

sub change
{
	$node->dirty('t');
	$version++;
	return;
}

sub contents
{
	my ($table) = @_;
	return $node->sql("SELECT count(*), min(n), max(n) FROM $table");
}

# Recovery replays nothing from before the checkpoint, so t is as it wrote it.
sub survives_crash
{
	my ($name) = @_;
	$node->crash;
	return is(contents('t'), PAGES . "|$version|$version",
		"$name: the data is right after a crash");
}

# Test the checkpoint that the code brings about.
sub test_kind
{
	my ($name, $condition, $code) = @_;
	my $since = $node->sql('SELECT now()');
	my $rows =
	  "FROM bulk_io_checkpoints WHERE finished_at > '$since' AND $condition";

	change();
	$code->();
	$node->wait_until("EXISTS (SELECT $rows)");
	cmp_ok($node->sql("SELECT max(buffers_written) $rows"),
		'>=', PAGES, "$name: the extension writes it");
	survives_crash($name);
	return;
}

sub single_user
{
	my ($commands) = @_;
	my $output = '';

	$node->stop;
	IPC::Run::run(
		[
			qw(postgres --single -c exit_on_error=on -D), $node->data_dir,
			'postgres'
		],
		'<' => \$commands,
		'>&' => \$output) or die "single-user mode failed: $output";
	$node->start;
	return $output;
}

# The shortest timeout is 30 s; the other tests run meanwhile.
launch('timed',
	settings => { checkpoint_timeout => 30, checkpoint_completion_target => 0.1 });
change();
my $timed = $node;

for my $case ([ vectored => 'on' ], [ libaio => 'off' ])
{
	my ($engine, $checksums) = @$case;
	my $name = "$engine, checksums $checksums";

	launch(
		$engine,
		init => [ no_data_checksums => $checksums eq 'off' ],
		settings => { BulkIO::Cluster->engine_settings($engine), fsync => 'on' });
	my $ours = "engine = '$engine'";

	test_kind("$name, immediate", "$ours AND cause = 'manual'",
		sub { $node->sql('CHECKPOINT') });
	test_kind("$name, shutdown", "$ours AND kind = 'shutdown'",
		sub { $node->restart });
	test_kind("$name, end of recovery",
		"$ours AND kind = 'end-of-recovery'", sub { $node->crash });
	test_kind(
		"$name, WAL-driven",
		"$ours AND cause = 'wal'",
		sub {
			$node->reconfigure(max_wal_size => '32MB', min_wal_size => '32MB');
			$node->advance_wal(3);
			$node->configure(max_wal_size => '10GB');
		});

	like(
		single_user(
			"UPDATE t SET n = n + 1\nCHECKPOINT\n"
			  . "SELECT max(id) IS NOT NULL AS written FROM bulk_io_checkpoints WHERE $ours AND buffers_written >= @{[PAGES]} AND started_at > pg_postmaster_start_time()\n"
			  . "UPDATE t SET n = n + 1\n"),
		qr/written = "t"/,
		"$name, single-user: the extension writes it");
	$version += 2;
	survives_crash("$name, single-user");

	$node->create_paged_table('u', PAGES, unlogged => 1);
	$node->sql('CREATE INDEX ON u USING gist (point(id, n))');
	$node->dirty('u');
	cmp_ok($node->sql("SELECT bulk_io_flush('u_point_idx')"),
		'>', 0, "$name: pages with made-up LSNs are flushed");
	$node->restart;
	is(contents('u'), PAGES . '|1|1',
		"$name: an unlogged table survives a shutdown");
	$node->dirty('u');
	$node->sql("CHECKPOINT; SELECT bulk_io_flush()");
	$node->crash;
	is(contents('u'), '0||', "$name: and is empty after a crash");

	is( $node->sql(
			"CREATE TEMP TABLE local AS SELECT * FROM t; CHECKPOINT;
			SELECT bulk_io_flush() \\gset
			SELECT count(*) FROM local"),
		PAGES,
		"$name: a temporary table is left alone");

	# Under wal_level = minimal, the flush at commit is the only copy.
	$node->sql(
		'SET wal_skip_threshold = 0; BEGIN; CREATE TABLE unwritten (LIKE t) WITH (fillfactor = 10);
		INSERT INTO unwritten SELECT * FROM t; COMMIT');
	cmp_ok($node->last_flush->{buffers_written},
		'>=', PAGES, "$name: the extension flushes at commit");
	$node->crash;
	is(contents('unwritten'), contents('t'),
		"$name: a table that skipped WAL survives a crash");

	$node->restart_with(shared_buffers => '128kB', 'bulk_io.cleaner' => 'on');
	for my $elevator ($node->ELEVATORS)
	{
		change();
		$node->sql("VACUUM FREEZE t; SELECT bulk_io_flush()");
		change();
		$node->checkpoint(elevator => $elevator);
		survives_crash("$name, $elevator, a pool of 128 kB");
	}

	$node->stop;
	command_ok([ 'pg_checksums', '--check', $node->data_dir ],
		"$name: every checksum is right")
	  if $checksums eq 'on';
}

($node, $version) = ($timed, 1);
my $rows = "FROM bulk_io_checkpoints WHERE cause = 'time'";
$node->wait_until("EXISTS (SELECT $rows)");
cmp_ok($node->sql("SELECT max(buffers_written) $rows"),
	'>=', PAGES, 'timed: the extension writes it');
survives_crash('timed');

done_testing();
