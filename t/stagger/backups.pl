# Full and incremental backups, of a primary and of a standby.  Only a standby's
# can start at a staggered checkpoint.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window restartpoint write_out contents started_from_ok);
use BulkIO::Tearing qw(tear);
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = launch_primary('primary', settings => { summarize_wal => 'on' });
my $standby = $primary->launch_standby('standby', stagger => 1);

# A tenth of "sparse" changes at a time, so its file is backed up in part.
my @tables = qw(t sparse);
$primary->create_paged_table('sparse', 300);
my ($file, $sparse) = map { $primary->sql("SELECT pg_relation_filepath('$_')") } @tables;

sub verifies_ok
{
	my ($folder, $name) = @_;
	return $primary->command_ok([ 'pg_verifybackup', $folder ], "$name: pg_verifybackup accepts it");
}

sub recovers_ok
{
	my ($node, $redo, $name) = @_;

	ok($node->start(fail_ok => 1), "$name: it recovers");
	if ($redo)
	{
		started_from_ok($node, $redo, $name);
	}
	else
	{
		unlike($node->log_content, qr/starts from a staggered/, "$name: recovery starts from a plain checkpoint");
	}
	is(contents($node, @tables), contents($primary, @tables), "$name: its data is right");
	$node->stop('immediate');
	return;
}

for my $source ($primary, $standby)
{
	my $from = $source->name;
	my $is_standby = $source == $standby;

	# These pages' last change, without an image, is in the full backup's window.
	$primary->dirty('sparse', 'id % 10 = 0');
	my $redo = change_in_window($primary, sub { $primary->dirty('sparse', 'id % 10 = 0') });
	restartpoint($primary, $standby);
	my $synced = slurp_file($source->data_dir . "/$file");
	$primary->dirty('t');
	$primary->wait_for_replay_catchup($standby);
	write_out($source);

	$source->backup('full');
	verifies_ok($source->backup_dir . '/full', "$from, full");
	my $full = $source->restore("${from}_full", 'full', stagger => 1);

	# A standby's backup may have read any page written since the restartpoint
	# in the middle of that write.
	is(tear({ $full->data_dir . "/$file" => $synced }), BulkIO::Replay::PAGES, "$from, full: every page is torn")
	  if $is_standby;
	recovers_ok($full, $is_standby && $redo, "$from, full");

	# An increment has no page that changed only after its own redo point.  Each
	# of those must have an image, which the window's later records build on.
	$primary->dirty('sparse', 'id % 10 IN (1, 2)');
	$redo = change_in_window($primary, sub { $primary->dirty('sparse', 'id % 10 IN (2, 3)') for 1, 2 });
	restartpoint($primary, $standby);

	$source->backup('increment', backup_options => [ '--incremental' => $source->backup_dir . '/full/backup_manifest' ]);
	ok(-e $source->backup_dir . '/increment/' . $sparse =~ s{(?=\d+$)(?<=/)}{INCREMENTAL.}r,
		"$from, incremental: it has only a part of a table");
	verifies_ok($source->backup_dir . '/increment', "$from, incremental");
	my $combined = $source->restore("${from}_combined", 'increment', stagger => 1,
		combine_with_prior => ['full'], combine_mode => '--no-sync');

	# The settings of the new cluster are no part of the backup.
	$primary->command_ok([ 'pg_verifybackup', '--ignore' => 'postgresql.conf', $combined->data_dir ],
		"$from, combined: pg_verifybackup accepts it");
	recovers_ok($combined, $is_standby && $redo, "$from, combined");
}

done_testing();
