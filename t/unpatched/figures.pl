# PostgreSQL's own counters and log lines count what the extension writes for a checkpoint.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use JSON::PP qw(decode_json);
use List::Util qw(sum);
use PostgreSQL::Test::Utils;
use Test::More;

use constant { PAGES => 6000, POOL => 16384 };

# Catalogs, the commit log and the maps add a few.
use constant SLACK => 60;

my $primary = BulkIO::Cluster->launch(
	'primary',
	stock => 1,
	init => [ allows_streaming => 1 ],
	settings => { shared_buffers => POOL, 'bulk_io.min_write_rate' => '100MB', track_io_timing => 'on', log_line_prefix => '%m [%p] ' });
my $major = $primary->major;

sub about_ok
{
	my ($count, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(abs($count - $expected) <= SLACK, $name) || diag "got $count, expected about $expected";
}

sub counters
{
	my ($node) = @_;
	my $pages = $major >= 18 ? 'write_bytes / 8192' : 'writes';
	my $io = "SELECT sum($pages) FROM pg_stat_io WHERE object = 'relation' AND backend_type";
	my $columns = $major >= 16 ? "($io = 'checkpointer') AS io_checkpointer, ($io <> 'checkpointer') AS io_others," : '';

	return $node->row(
		$major >= 17
		? "SELECT $columns buffers_written AS buffers, write_time FROM pg_stat_checkpointer"
		: "SELECT $columns buffers_checkpoint AS buffers, checkpoint_write_time AS write_time, buffers_backend, buffers_clean
			FROM pg_stat_bgwriter");
}

sub lines
{
	my ($text) = @_;
	my @lines;
	while ($text =~ /point complete: wrote (\d+) buffers \(([\d.]+)%\).* write=([\d.]+) s, sync=[\d.]+ s, total=([\d.]+) s/g)
	{
		push @lines, { buffers => $1, percentage => $2, write => $3 * 1000, total => $4 * 1000 };
	}
	return @lines;
}

# The checkpointer reports its counts before it goes back to sleep.
sub settle
{
	my ($node) = @_;
	$node->wait_until("wait_event = 'CheckpointerMain' AND NOT EXISTS (TABLE bulk_io_progress)
		FROM pg_stat_activity WHERE backend_type = 'checkpointer'");
	return;
}

# Returns how far the counters have moved, and the new log lines.
sub measure
{
	my ($node, $action) = @_;
	settle($node);
	my $before = counters($node);
	my $offset = -s $node->logfile;

	$action->();
	settle($node);
	my $after = counters($node);
	return ({ map { $_ => $after->{$_} - $before->{$_} } keys %$after }, lines(slurp_file($node->logfile, $offset)));
}

sub counted_ok
{
	my ($moved, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	about_ok($moved->{buffers}, PAGES, "$name: the checkpointer's count");
	about_ok($moved->{buffers_backend}, 0, "$name: buffers_backend") if $major < 17;
	about_ok($moved->{io_checkpointer}, PAGES, "$name: pg_stat_io's checkpointer") if $major >= 16;
	about_ok($moved->{io_others}, 0, "$name: and its other rows") if $major >= 16;
	return;
}

# $how makes one checkpoint, and returns its row.
sub true_ok
{
	my ($node, $how, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $row;
	my ($moved, $line) = measure($node, sub { $row = $node->$how });

	cmp_ok($row->{buffers_written}, '>', PAGES / 2, "$name: the extension writes");
	counted_ok($moved, $name);
	about_ok($line->{buffers}, PAGES, "$name: the log line");
	is($line->{percentage}, sprintf('%.1f', $line->{buffers} * 100 / POOL), "$name: and its percentage");
	is(sprintf('%.0f', $line->{write}), $moved->{write_time}, "$name: the line and the counter agree on the time");
	about_ok($row->{buffers_written} + $row->{buffers_left_to_core}, PAGES, "$name: the row counts each page once");
	return ($row, $line);
}

$primary->worker_pid;
$primary->create_timer;
$primary->create_paged_table('t', PAGES);
$primary->dirty('t');
$primary->sql('CHECKPOINT');

$primary->dirty('t');
true_ok($primary, 'timed_checkpoint', 'spread');
$primary->dirty('t');
my ($row, $line) = true_ok($primary, sub { $primary->checkpoint(max_write_rate => '40MB') }, 'CHECKPOINT');
cmp_ok($line->{write}, '>=', $row->{throttle_time}, "write= includes the session's time");
cmp_ok($line->{total}, '>=', $line->{write}, 'and so does total=');

$primary->dirty('t');
my ($moved, @lines) = measure(
	$primary,
	sub {
		my $session = $primary->begin("SET bulk_io.max_write_rate = '1MB'; CHECKPOINT");
		$primary->wait_until('buffers_done > 4 * ' . SLACK . ' FROM bulk_io_progress');
		$primary->checkpoint_after("SELECT pg_cancel_backend($session->{pid})");
		$primary->finish($session);
		$primary->sql('CHECKPOINT');
	});
counted_ok($moved, 'cancelled');
about_ok($lines[0]{buffers}, PAGES, "cancelled: its checkpoint's line has all the pages");
about_ok($lines[1]{buffers}, 0, 'cancelled: and the next has none');

$primary->dirty('t');
($moved, @lines) = measure(
	$primary,
	sub {
		$primary->reconfigure('bulk_io.min_write_rate' => '1MB');
		$primary->sql('SELECT time_out()');
		$primary->wait_until('buffers_done > 4 * ' . SLACK . ' FROM bulk_io_progress');
		$primary->sql('CHECKPOINT');
		$primary->reconfigure('bulk_io.min_write_rate' => '100MB');
	});
counted_ok($moved, 'overtaken');
about_ok(sum(map { $_->{buffers} } @lines), PAGES, 'overtaken: the two lines share the pages');

# PostgreSQL 18's line is newer than some of Debian's versions of pgbadger.
if ($major < 18)
{
	my $log = PostgreSQL::Test::Utils::tempdir() . '/part.log';
	my $offset = -s $primary->logfile;

	for my $how (qw(checkpoint timed_checkpoint))
	{
		$primary->dirty('t');
		$primary->$how;
	}
	append_to_file($log, slurp_file($primary->logfile, $offset));
	system_or_bail(qw(pgbadger --quiet --format stderr --prefix), '%m [%p] ', '--pid-dir', $primary->basedir, '--outfile', "$log.json", $log);
	about_ok(decode_json(slurp_file("$log.json"))->{checkpoint_info}{wbuffer}, 2 * PAGES, 'pgbadger counts them');
}

for my $quiet ([ log_checkpoints => 'off', 'on' ], [ log_min_messages => 'fatal', 'warning' ])
{
	my ($setting, $off, $on) = @$quiet;

	$primary->reconfigure($setting => $off);
	for my $how (qw(checkpoint timed_checkpoint))
	{
		$primary->dirty('t');
		counted_ok((measure($primary, sub { $primary->$how }))[0], "$how under $setting = $off");
	}
	$primary->reconfigure($setting => $on);
	(undef, $line) = measure($primary, sub { $primary->checkpoint });
	about_ok($line->{buffers}, 0, "$setting: a later line does not count them");
}

my $standby = $primary->launch_standby('standby', stock => 1);
$standby->worker_pid;
for my $how (qw(timed_checkpoint checkpoint))
{
	$primary->dirty('t');
	$primary->sql('CHECKPOINT');
	$primary->wait_for_replay_catchup($standby);
	true_ok($standby, $how, "a standby's $how");
}
$standby->stop;

$primary->sql("SELECT pg_stat_reset_shared('" . ($major >= 17 ? 'checkpointer' : 'bgwriter') . "')");
is(counters($primary)->{buffers}, 0, 'a reset clears the count');
$primary->dirty('t');
$primary->sql('CHECKPOINT');
$primary->dirty('t');
$primary->restart;
about_ok(counters($primary)->{buffers}, 2 * PAGES, 'which lasts through a restart');
about_ok((lines($primary->log_content))[-1]{buffers}, PAGES, "the shutdown checkpoint's line has its own pages alone");

# Other readers of the line.
$primary->restart_with(
	shared_preload_libraries => 'bulk_io_elevator,' . $primary->library('log_reader'),
	logging_collector => 'on',
	log_destination => 'stderr,csvlog,jsonlog',
	log_filename => 'collected.log');
$primary->dirty('t');
$primary->sql('CHECKPOINT');
for my $file (map { $primary->data_dir . "/$_" } qw(shipped.log log/collected.csv log/collected.json))
{
	$primary->wait_for('the line is there', sub { -e $file && lines(slurp_file($file)) });
	about_ok((lines(slurp_file($file)))[0]{buffers}, PAGES, 'the line in ' . $file =~ s{.*/}{}r);
}

# Any locale will do under this name, since only its messages are used.
SKIP:
{
	my ($translations) = run_command([ $primary->installed_command('pg_config'), '--localedir' ]);
	skip 'this server has no German messages', 2 unless -e "$translations/de/LC_MESSAGES/postgres-$major.mo" && -d '/usr/lib/locale/C.utf8';
	local $ENV{LOCPATH} = PostgreSQL::Test::Utils::tempdir();
	symlink '/usr/lib/locale/C.utf8', "$ENV{LOCPATH}/de_DE.utf8" or die "symlink: $!";

	$primary->restart_with(lc_messages => 'de_DE.utf8', logging_collector => 'off', log_destination => 'stderr');
	$primary->dirty('t');
	$row = $primary->checkpoint(max_write_rate => '40MB');
	my ($buffers, $seconds, $ms) = $primary->log_content =~ /.*Checkpoint komplett: (\d+) Puffer[^\n]* Schreiben=(\d+),(\d{3}) s/s;
	about_ok($buffers, PAGES, 'a translated line has the pages');
	cmp_ok($seconds * 1000 + $ms, '>=', $row->{throttle_time}, 'and the time, with its own decimal mark');
	$primary->restart_with(lc_messages => 'C');
}

# The cleaner is no backend either.  From 17 on, only pg_stat_io tells of backends.
if ($major < 17)
{
	$primary->restart_with(shared_buffers => '16MB', logging_collector => 'off', log_destination => 'stderr');
	$primary->sql('CREATE INDEX ON t (id); ANALYZE t; CHECKPOINT');
	($moved) = measure(
		$primary,
		sub {
			$primary->reconfigure('bulk_io.cleaner' => 'on');
			$primary->sql(join '', map { "UPDATE t SET n = 0 WHERE id BETWEEN $_ * 100 AND $_ * 100 + 99; SELECT pg_sleep(0.02);" } 0 .. PAGES / 100);
			$primary->reconfigure('bulk_io.cleaner' => 'off');
			$primary->wait_until('NOT active FROM bulk_io_cleaner');
			$primary->sql('CHECKPOINT');
		});
	cmp_ok($moved->{buffers_clean}, '>', SLACK, 'the cleaner counts in buffers_clean');
	is($moved->{buffers_clean}, $primary->sql('SELECT pages_written FROM bulk_io_cleaner'), 'with all of its pages');
	about_ok(sum(@$moved{qw(buffers buffers_clean buffers_backend)}), PAGES, 'and pg_stat_bgwriter has each page once');
}
$primary->stop;

# As in stock, a failed checkpoint's writes are in the counters, and in no line.
my $failing = BulkIO::Cluster->launch('failing', shim => 1, stock => 1, settings => { fsync => 'on', data_sync_retry => 'on' });
$failing->create_paged_table('t', PAGES);
$failing->dirty('t');
$failing->{file} = $failing->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");
$failing->dirty('t');
($moved, @lines) = measure(
	$failing,
	sub {
		$failing->disturb(fsync => 'EIO', count => 1);
		like($failing->messages('CHECKPOINT'), qr/checkpoint request failed/, 'a checkpoint fails');
		$failing->sql('CHECKPOINT');
	});
counted_ok($moved, 'failed');
about_ok($lines[0]{buffers}, 0, "failed: the next checkpoint's line has none of them");

done_testing();
