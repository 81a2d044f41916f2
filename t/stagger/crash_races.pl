# Crashes after a session has been overtaken by a staggered checkpoint.
use strict;
use warnings FATAL => 'all';

use BulkIO::CrashCluster;
use Test::More;

use constant {
	BEFORE_RAISE => BulkIO::CrashCluster->BEFORE_RAISE,
	BEFORE_MARKER => BulkIO::CrashCluster->BEFORE_MARKER,
	ASSEMBLED => 'stagger-record-assembled',
	INSERTED => 'stagger-record-inserted',
	READ_ALL => 'SELECT count(pad) FROM t',
};

# A session whose copy of the thresholds is current, and which has set the hint
# bits in the catalogs that these commands read.
sub warm_session
{
	my ($node, $sql) = @_;
	my $session = $node->session($sql);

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

	$node->synced;
	my @logged = $node->references('t', sub { $session->query_safe(READ_ALL) });
	$node->write_out('t');
	$node->survives_ok(%options);
	$node->reached_ok(scalar(grep { $_->{type} eq 'FPI_FOR_HINT' } @logged), $node->PAGES, 'hints logged the images');
	return;
}

BulkIO::CrashCluster->run_cases(
	'hint bits' => sub {
		my ($node) = @_;

		$node->change;
		$node->open_window;
		my $session = warm_session($node, READ_ALL);
		my $inside = $node->logged_change;
		$node->close_window;
		tear_by_hints($node, $session);
		$node->reached_ok($inside, 'plain', 'the window has no images');
	},
	'hint bits after an unstaggered checkpoint' => sub {
		my ($node) = @_;

		$node->stagger;
		my $session = warm_session($node, READ_ALL);
		$node->change;
		$node->sql('CHECKPOINT');
		tear_by_hints($node, $session, skipping => 0);
	},
	'record assembled before a raise' => sub {
		my ($node) = @_;

		$node->reconfigure('bulk_io.partitions' => 1);
		$node->change;
		$node->open_window;
		my $session = warm_session($node, $node->change_statement(1));
		pause($node, $session, ASSEMBLED, $node->change_statement(0));
		$node->advance(BEFORE_RAISE, BEFORE_MARKER);
		my $resumed = $node->kinds_logged(sub { resume($node, $session, ASSEMBLED) });
		$node->release(BEFORE_MARKER);
		$node->timed_checkpoint;

		$node->synced;
		my $after = $node->logged_change(0);
		$node->write_out('t');
		$node->survives_ok;
		$node->reached_ok("$resumed, $after", 'image, plain', 'the record was rebuilt with the only image');
	},

	'change before the windows open' => sub {
		my ($node) = @_;

		$node->stagger;
		$node->change;
		$node->attach('stagger-before-open', 'wait');
		$node->time_out;
		$node->wait_at('stagger-before-open');
		my $early = $node->logged_change(0 .. 99);
		$node->advance('stagger-before-open', BEFORE_RAISE);
		my $inside = $node->logged_change;
		$node->close_window;
		$node->survives_tearing_ok;
		$node->reached_ok("$early, $inside", 'image, plain', 'only the early change has images');
	},
	'map record assembled before the redo point' => sub {
		my ($node) = @_;

		# The last page's bits are beyond the map's first sector.
		$node->extend(2000 - $node->PAGES);
		$node->stagger;
		$node->sql('VACUUM t');
		my $session = warm_session($node, $node->change_statement(1));
		pause($node, $session, ASSEMBLED, $node->change_statement(0));
		$node->open_window;
		my @resumed = $node->references('t', sub { resume($node, $session, ASSEMBLED) });
		$node->close_window;

		$node->synced($node->file_of('t') . '_vm');
		$node->change(1999);
		$node->write_out('t');
		$node->survives_ok;
		$node->reached_ok(join(', ', map { "$_->{fork} $_->{kind}" } @resumed),
			'0 plain, 2 image', 'the record was rebuilt with an image of the map alone');
	},

	# It logs the change first, and only then dirties the buffer.
	'in-place update' => sub {
		my ($node) = @_;
		my $vacuum = 'VACUUM (SKIP_DATABASE_STATS)';
		my $delayed = "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'CheckpointDelayStart')";

		# In another database: the lock on that page of pg_class would stop new sessions.
		$node->sql('CREATE EXTENSION injection_points; CREATE TABLE empty (); CREATE TABLE warm ()', 'template1');
		$node->open_window;
		my $session = warm_session($node,
			"\\connect template1\n$vacuum warm; TABLE empty; SELECT count(relacl) FROM pg_class");
		$node->sql('SELECT bulk_io_flush()');
		my @paused = $node->references('pg_class', sub { pause($node, $session, INSERTED, "$vacuum empty") });
		$node->release(BEFORE_RAISE);
		$node->wait_until("$delayed OR EXISTS (SELECT FROM bulk_io_checkpoints WHERE staggered)");
		my $waited = $node->sql("SELECT $delayed");
		resume($node, $session, INSERTED);
		$node->timed_checkpoint;

		$node->survives_tearing_ok(
			also => [ "\\connect template1\nSELECT reltuples FROM pg_class WHERE relname = 'empty'", 0 ]);
		$node->reached_ok(join(', ', map { "$_->{type} $_->{kind}" } @paused), 'INPLACE plain', 'it had no image');
		$node->reached_ok($waited, 't', 'the checkpoint waited for it');
	},

	# The checkpoint finds no buffers, so the file lacks changes from before its redo point.
	'DROP before its unlink' => sub {
		my ($node) = @_;

		$node->sql('CREATE TABLE dropped AS SELECT 0 AS n; CHECKPOINT');
		my $file = $node->file_of('dropped');
		my $stale = $node->newest_lsn_on_disk($file);
		$node->dirty('dropped');
		$node->open_window;
		my ($inside) = $node->references('dropped', sub { $node->dirty('dropped') });
		pause($node, warm_session($node, 'SELECT'), 'stagger-buffers-dropped', 'DROP TABLE dropped');
		$node->close_window;
		my $left = $node->newest_lsn_on_disk($file);

		$node->survives_tearing_ok(also => [ "SELECT to_regclass('dropped') IS NULL", 't' ]);
		$node->reached_ok($inside->{kind}, 'plain', 'the window has no image');
		$node->reached_ok($left, $stale, 'the file was there, and out of date');
	});

done_testing();
