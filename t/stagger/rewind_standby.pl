# A standby can write a commit hint that no WAL records.  If the commit is then
# abandoned, pg_rewind must replace the page, since replay skips its window.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window contents started_from_ok);
use BulkIO::Stagger qw(open_window close_window);
use PostgreSQL::Test::Utils;
use Test::More;

use constant REFUSAL => qr/FATAL: +pg_rewind did not copy the pages changed during a staggered checkpoint/;

my $primary = launch_primary('primary');
$primary->create_paged_table('later', 1);
my ($promoted, $ahead) = map { $primary->launch_standby($_, stagger => 1) } qw(promoted ahead);

# Only one standby gets the commit of a change that was made in the window.
my $session = $primary->background_psql('postgres');
$primary->dirty('t');

# Reading the promoted server would log images of its own hints, and those would mend the pages.
my $expected = contents($primary);
open_window($primary);
$session->query_safe('BEGIN; UPDATE t SET n = -1');
close_window($primary);
my $redo = $primary->sql('SELECT redo_lsn FROM pg_control_checkpoint()');
$primary->wait_for_replay_catchup($promoted);
$promoted->promote;
$promoted->sql('CHECKPOINT');
$session->query_safe('COMMIT');
$session->quit;

# A standby sets the hint only once its minimum recovery point is past the commit.
$primary->dirty('later');
$primary->wait_for_replay_catchup($ahead);
$ahead->sql("SELECT pg_buffercache_evict_relation('later')");
is($ahead->sql('SELECT count(*) FROM t WHERE n = -1'), BulkIO::Replay::PAGES, 'the other standby shows the commit');
$_->stop for $ahead, $primary;
$ahead->backup_fs_cold('ahead');

# A copy of that standby, rewound by this server's pg_rewind, and not yet started.
sub rewound
{
	my ($name, $server) = @_;
	my $node = $ahead->restore($name, 'ahead', stagger => 1);

	command_ok([ "$server/bin/pg_rewind", '--no-sync', '--target-pgdata' => $node->data_dir, '--source-server' => $promoted->connstr('postgres') ],
		"$name: pg_rewind");
	$node->configure(port => $node->port);
	$node->enable_streaming($promoted);
	return $node;
}

sub contents_once_started
{
	my ($node) = @_;

	$node->start;
	$promoted->wait_for_replay_catchup($node);
	my $contents = contents($node);
	$node->stop('immediate');
	return $contents;
}

my $node = rewound('patched', $ENV{BULK_IO_STAGGER});
is(contents_once_started($node), $expected, "patched: the rewound standby has the source's rows");
started_from_ok($node, $redo, 'patched');

# Whichever server starts first takes the label away.
$node = rewound('unpatched', $ENV{BULK_IO_STOCK});
$node->backup_fs_cold('rewound');
my $stock = $node->restore('started_by_stock', 'rewound', stock => 1);
$stock->enable_streaming($promoted);
ok(!$stock->start(fail_ok => 1), 'unpatched: a stock server stops');
$stock->backup_fs_cold('tried');

for my $case ([ first => $node ], [ second => $node ], [ "stock's next" => $stock->restore('after_stock', 'tried', stagger => 1) ])
{
	my ($attempt, $starter) = @$case;
	my $offset = -s $starter->logfile // 0;

	ok(!$starter->start(fail_ok => 1), "unpatched: the $attempt start is refused");
	ok($starter->log_contains(REFUSAL, $offset), "unpatched: the $attempt refusal says why");
}

my $file = $node->data_dir . '/backup_label';
append_to_file($file, slurp_file("$file.old") =~ s/^BACKUP METHOD: \Kpg_rewind/streamed/mr);
isnt(contents_once_started($node), $expected, 'unpatched: it would have shown the abandoned commit');

# A primary logs its hints, so it needs no WAL from before the checkpoint's record.
$primary = launch_primary('recycling');
$promoted = $primary->launch_standby('successor', stagger => 1);
$redo = change_in_window($primary, sub { $primary->advance_wal(2) });
my $segment = $primary->sql("SELECT pg_walfile_name('$redo')");
$primary->wait_for_replay_catchup($promoted);
$promoted->promote;
$promoted->sql('CHECKPOINT');
$primary->sql('UPDATE t SET n = -1 WHERE id < 10; SELECT count(*) FROM t');
$primary->stop;
unlink $primary->data_dir . "/pg_wal/$segment" or die "could not remove $segment: $!";
$ahead = $primary;
$ahead->backup_fs_cold('ahead');
is(contents_once_started(rewound('old_primary', $ENV{BULK_IO_STAGGER})), contents($promoted), 'an old primary is rewound without its redo point');

done_testing();
