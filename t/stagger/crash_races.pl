# Crashes after a session has been overtaken by a staggered checkpoint.
use strict;
use warnings FATAL => 'all';

use BulkIO::Crash qw(PAGES run_cases extend change_statement change file_of references kinds_logged logged_change synced
  write_out session survives_ok survives_tearing_ok reached_ok);
use BulkIO::Stagger qw(BEFORE_MARKER BEFORE_RAISE begin_timed finish_timed open_window advance close_window stagger);
use Test::More;

use constant {
	ASSEMBLED => 'stagger-record-assembled',
	INSERTED => 'stagger-record-inserted',
	READ_ALL => 'SELECT count(pad) FROM t',
};

# A session whose copy of the thresholds is current, and which has set the hint
# bits in the catalogs that these commands read.
sub warm_session
{
	my ($node, $sql) = @_;
	my $session = session($node, $sql);

	$session->query_safe("SELECT pg_logical_emit_message(true, '', '')");
	$session->{pid} = $session->query_safe('SELECT pg_backend_pid()');
	return $session;
}

sub pause
{
	my ($node, $session, $point, $sql) = @_;

	$node->attach($point, 'wait');
	$session->query_safe("SELECT injection_points_load('$point')");
	$session->query_until(qr/begun/, "\\echo begun\n$sql;\n");
	$node->wait_at($point);
	return;
}

# A loaded point stops the session at every record, even once it is detached.
sub resume
{
	my ($node, $session, $point) = @_;

	$node->wait_for(
		'the session is done',
		sub {
			$node->messages("SELECT injection_points_wakeup('$point')");
			return $node->sql("SELECT state FROM pg_stat_activity WHERE pid = $session->{pid}") eq 'idle';
		});
	return;
}

# The session last saw the thresholds before the checkpoint that has just completed.
sub tear_by_hints
{
	my ($node, $session, %options) = @_;

	synced($node);
	my @logged = references($node, 't', sub { $session->query_safe(READ_ALL) });
	write_out($node, 't');
	survives_ok($node, %options);
	reached_ok($node, scalar(grep { $_->{type} eq 'FPI_FOR_HINT' } @logged), PAGES, 'hints logged the images');
	return;
}

run_cases(
	'hint bits' => sub {
		my ($node) = @_;

		change($node);
		open_window($node);
		my $session = warm_session($node, READ_ALL);
		my $inside = logged_change($node);
		close_window($node);
		tear_by_hints($node, $session);
		reached_ok($node, $inside, 'plain', 'the window has no images');
	},
	'hint bits after an unstaggered checkpoint' => sub {
		my ($node) = @_;

		stagger($node);
		my $session = warm_session($node, READ_ALL);
		change($node);
		$node->sql('CHECKPOINT');
		tear_by_hints($node, $session, skipping => 0);
	},
	'record assembled before a raise' => sub {
		my ($node) = @_;

		$node->reconfigure('bulk_io.partitions' => 1);
		change($node);
		open_window($node);
		my $session = warm_session($node, change_statement($node, 1));
		pause($node, $session, ASSEMBLED, change_statement($node, 0));
		advance($node, BEFORE_RAISE, BEFORE_MARKER);
		my $resumed = kinds_logged($node, sub { resume($node, $session, ASSEMBLED) });
		$node->release(BEFORE_MARKER);
		finish_timed($node);

		synced($node);
		my $after = logged_change($node, 0);
		write_out($node, 't');
		survives_ok($node);
		reached_ok($node, "$resumed, $after", 'image, plain', 'the record was rebuilt with the only image');
	},

	'change before the windows open' => sub {
		my ($node) = @_;

		stagger($node);
		change($node);
		$node->attach('stagger-before-open', 'wait');
		begin_timed($node);
		$node->wait_at('stagger-before-open');
		my $early = logged_change($node, 0 .. 99);
		advance($node, 'stagger-before-open', BEFORE_RAISE);
		my $inside = logged_change($node);
		close_window($node);
		survives_tearing_ok($node);
		reached_ok($node, "$early, $inside", 'image, plain', 'only the early change has images');
	},
	'map record assembled before the redo point' => sub {
		my ($node) = @_;

		# The last page's bits are beyond the map's first sector.
		extend($node, 2000 - PAGES);
		stagger($node);
		$node->sql('VACUUM t');
		my $session = warm_session($node, change_statement($node, 1));
		pause($node, $session, ASSEMBLED, change_statement($node, 0));
		open_window($node);
		my @resumed = references($node, 't', sub { resume($node, $session, ASSEMBLED) });
		close_window($node);

		synced($node, file_of($node, 't') . '_vm');
		change($node, 1999);
		write_out($node, 't');
		survives_ok($node);
		reached_ok($node, join(', ', map { "$_->{fork} $_->{kind}" } @resumed),
			'0 plain, 2 image', 'the record was rebuilt with an image of the map alone');
	},

	# It logs the change first, and only then dirties the buffer.
	'in-place update' => sub {
		my ($node) = @_;
		my $vacuum = 'VACUUM (SKIP_DATABASE_STATS)';
		my $delayed = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'CheckpointDelayStart')";

		# In another database: the lock on that page of pg_class would stop new sessions.
		$node->sql('CREATE EXTENSION injection_points; CREATE TABLE empty (); CREATE TABLE warm ()', 'template1');
		open_window($node);
		my $session = warm_session($node,
			"\\connect template1\n$vacuum warm; TABLE empty; SELECT count(relacl) FROM pg_class");
		$node->sql('SELECT bulk_io_flush()');
		my @paused = references($node, 'pg_class', sub { pause($node, $session, INSERTED, "$vacuum empty") });
		$node->release(BEFORE_RAISE);
		$node->wait_until("$delayed OR EXISTS (SELECT FROM bulk_io_checkpoints WHERE staggered)");
		my $waited = $node->sql("SELECT $delayed");
		resume($node, $session, INSERTED);
		finish_timed($node);

		survives_tearing_ok(
			$node,
			also => [ "\\connect template1\nSELECT reltuples FROM pg_class WHERE relname = 'empty'", 0 ]);
		reached_ok($node, join(', ', map { "$_->{type} $_->{kind}" } @paused), 'INPLACE plain', 'it had no image');
		reached_ok($node, $waited, 't', 'the checkpoint waited for it');
	},

	# The checkpoint finds no buffers, so the file lacks changes from before its redo point.
	'DROP before its unlink' => sub {
		my ($node) = @_;

		$node->sql('CREATE TABLE dropped AS SELECT 0 AS n; CHECKPOINT');
		my $file = file_of($node, 'dropped');
		my $stale = $node->newest_lsn_on_disk($file);
		$node->dirty('dropped');
		open_window($node);
		my ($inside) = references($node, 'dropped', sub { $node->dirty('dropped') });
		pause($node, warm_session($node, 'SELECT'), 'stagger-buffers-dropped', 'DROP TABLE dropped');
		close_window($node);
		my $left = $node->newest_lsn_on_disk($file);

		survives_tearing_ok($node, also => [ "SELECT to_regclass('dropped') IS NULL", 't' ]);
		reached_ok($node, $inside->{kind}, 'plain', 'the window has no image');
		reached_ok($node, $left, $stale, 'the file was there, and out of date');
	});

done_testing();
