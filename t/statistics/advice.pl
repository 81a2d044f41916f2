# Each finding of bulk_io_advice() about checkpoints comes when its trouble costs the
# server something, and goes when its suggestion is followed.
use strict;
use warnings FATAL => 'all';

use BulkIO::Advice qw(follow set_system);
use BulkIO::Cluster;
use BulkIO::LatencyFile qw(restart_with_stalls);
use Test::More;

use constant {
	WAL => 'checkpoints are forced by WAL',
	IMAGES => 'full-page images dominate WAL',
	BACKENDS => 'backends do the writing',
	DISK => 'the disk is at its limit',
	STALLS => 'stalls from checkpoints',
};

my $node = BulkIO::Cluster->launch('main', shim => 1, settings => { shared_buffers => '32MB', 'bulk_io.min_write_rate' => '1GB' });
$node->create_timer;
$node->sql('CREATE ROLE watcher IN ROLE pg_monitor');
$node->sql("CREATE TABLE $_->[0] AS SELECT g AS id, 0 AS n, repeat('x', 900) AS pad FROM generate_series(1, 8 * $_->[1]) g; CREATE INDEX ON $_->[0] (id)")
  for [ small => 1500 ], [ large => 8000 ];
$node->sql('VACUUM (FREEZE, ANALYZE)');
$node->{file} = $node->sql("SELECT pg_relation_filepath('small')");

sub advice
{
	return { map { $_->{finding} => $_ } $node->rows('SELECT * FROM bulk_io_advice()') };
}

# The advice, had the clients had just one stall, at the end of the last checkpoint.
sub advice_with_stall
{
	my ($cause) = @_;
	my $at = $node->sql("SELECT extract(epoch FROM max(finished_at)) FROM bulk_io_checkpoints WHERE cause <> 'shutdown'");

	restart_with_stalls($node, { cause => $cause, finished_at => $at - 0.001, seconds => 0.001 });
	return advice();
}

# Of the findings about checkpoints, those that are there.
sub findings
{
	my ($advice) = @_;
	return [ grep { $advice->{$_} } WAL, IMAGES, BACKENDS, DISK ];
}

# Test that a calm server has none, unless a loaded machine has really made its clients suffer.
sub is_calm
{
	my ($advice, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $has_suffered = $node->sql(
		'SELECT EXISTS (TABLE bulk_io_stalls) OR EXISTS (SELECT FROM bulk_io_latency WHERE commit_max >= 10 OR read_max >= 250)
			OR EXISTS (SELECT FROM bulk_io_checkpoints WHERE commit_latency_during >= 10)');

  SKIP:
	{
		skip 'the machine has delayed the clients', 1 if $has_suffered eq 't' && !$advice->{'nothing wrong'};
		is_deeply([ keys %$advice ], ['nothing wrong'], $name);
	}
	return;
}

# Test that the finding goes once its suggestion is followed, and undo that.
sub goes
{
	my ($finding, $advice) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	follow($node, $advice->{$finding}{suggestion});
	ok(!advice()->{$finding}, "\"$finding\" goes after: $advice->{$finding}{suggestion}");
	set_system($node);
	return;
}

# The advice after three rounds of the code, on a fresh history.
sub advice_after
{
	my ($round) = @_;

	$node->sql('CHECKPOINT; SELECT bulk_io_reset()');
	$round->() for 1 .. 3;
	return advice();
}

# Dirty a row in every page, by way of the index, so that no ring is used.
sub touch
{
	my ($table, $pages) = @_;
	$node->sql(
		"SET enable_seqscan = off; SET enable_bitmapscan = off;
		SELECT count(*) FROM (SELECT FROM $table WHERE id <= 8 * $pages AND id % 8 = 1 FOR UPDATE) locked;
		SELECT pg_stat_force_next_flush()");
	return;
}

sub log_megabytes
{
	my ($count) = @_;
	$node->sql("SELECT count(pg_logical_emit_message(true, '', repeat('x', 1048576))) FROM generate_series(1, $count); SELECT pg_stat_force_next_flush()");
	return;
}

$node->sql('SELECT bulk_io_reset()');
like(
	$node->sql('SET ROLE watcher; SELECT finding, evidence FROM bulk_io_advice()'),
	qr/^too few checkpoints\|No stall is on record .* only 0\.$/,
	'pg_monitor may ask; with no history it says so');

my $advice = advice_after(sub { touch(small => 1500); $node->timed_checkpoint });
is_calm($advice, 'images that cost the clients nothing are no finding');
$advice = advice_with_stall('checkpoint');
like($advice->{ +IMAGES }{evidence}, qr/^3\d MB of WAL held 45\d\d images/, 'beside a stall they are');
ok(!$advice->{ +BACKENDS } && !$advice->{ +WAL }, 'and a table that fits the pool has no other trouble');
is( $advice->{ +IMAGES }{suggestion},
	$node->sql(
		q{SELECT format('Set wal_compression = %s.', method) FROM unnest('{lz4,zstd,pglz}'::text[]) WITH ORDINALITY m(method, rank), pg_settings
		WHERE name = 'wal_compression' AND method = ANY (enumvals) ORDER BY rank LIMIT 1}),
	'the method of compression is the best that this server has');
goes(IMAGES, $advice);

# Pages that are mostly a hole have small images, as compressed ones do.
$node->create_paged_table(sparse => 9000);
set_system($node, wal_compression => 'pglz', checkpoint_timeout => '10min');
advice_after(
	sub {
		$node->sql("UPDATE sparse SET pad = (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 15) g); SELECT pg_stat_force_next_flush()");
		$node->timed_checkpoint;
	});
$advice = advice_with_stall('checkpoint');
like($advice->{ +IMAGES }{suggestion}, qr/^Set checkpoint_timeout = '20min'/, 'under compression, only rarer checkpoints help');
$node->reconfigure('bulk_io.max_recovery_time' => '1h');
ok(!advice()->{ +IMAGES }, 'so under a limit there is nothing to say');
$node->reconfigure('bulk_io.max_recovery_time' => 0);
ok(advice()->{ +IMAGES }, 'until that is lifted');
goes(IMAGES, $advice);
$node->sql('DROP TABLE sparse');

advice_after(sub { touch(small => 300); log_megabytes(20); $node->timed_checkpoint });
is_deeply(findings(advice_with_stall('checkpoint')), [], 'much WAL with few images, within max_wal_size, is no finding');

$advice = advice_after(sub { touch(large => 8000) for 1 .. 2; $node->timed_checkpoint });
is_calm($advice, 'nor are writes by backends that nobody feels');
$advice = advice_with_stall('kernel writeback');
like($advice->{ +BACKENDS }{suggestion}, qr/bulk_io.cleaner = on/, 'beside a burst from the kernel: backends do the writing');
goes(BACKENDS, $advice);

advice_after(
	sub {
		$node->sql('CREATE TABLE copied AS TABLE large; SELECT count(*) FROM copied; DROP TABLE copied');
		touch(small => 1500);
		$node->sql("SELECT bulk_io_flush('small'); SELECT count(pad) FROM large WHERE id > 0; SELECT pg_stat_force_next_flush()");
		$node->timed_checkpoint;
	});
$advice = advice_with_stall('kernel writeback');
ok(!$advice->{ +BACKENDS }, 'but not when they only load or flush') or diag $advice->{ +BACKENDS }{evidence};

$node->reconfigure(max_wal_size => '64MB');
$advice = advice_after(sub { $node->checkpoint_after("SELECT count(pg_logical_emit_message(true, '', repeat('x', 1048576))) FROM generate_series(1, 34)") });
like($advice->{ +WAL }{evidence}, qr/^[34] of the last [34] .* 64 MB/, 'a small max_wal_size forces checkpoints');
my ($size) = $advice->{ +WAL }{suggestion} =~ /max_wal_size = '(\d+)GB'/;
my $hours_wal = $node->sql(
	'SELECT 3600 * sum(wal_bytes) / extract(epoch FROM sum(gap)) / 2 ^ 30
	FROM (SELECT wal_bytes, started_at - lag(started_at) OVER (ORDER BY id) AS gap FROM bulk_io_checkpoints) WHERE gap IS NOT NULL');
cmp_ok($size, '>=', 1.9 * $hours_wal, 'the suggestion holds checkpoint_timeout at that rate');

set_system($node, 'bulk_io.max_shutdown_time' => '1h', 'bulk_io.enabled' => 'off');
ok(!advice()->{ +WAL }, 'more WAL is not suggested under a limit that is not being kept');
set_system($node);

$advice = advice_with_stall('checkpoint');
is($advice->{ +STALLS }{suggestion}, $advice->{ +WAL }{suggestion}, 'a stall in such a checkpoint has the same remedy');
follow($node, $advice->{ +WAL }{suggestion});
$advice = advice();
ok(!$advice->{ +WAL } && !$advice->{ +STALLS } && $advice->{'stalls before a change'}, 'and once it is followed, both findings go');
$node->configure(max_wal_size => '10GB');
set_system($node);

$node->sql('CHECKPOINT');
like(advice_with_stall('checkpoint')->{ +STALLS }{suggestion}, qr/^Ask for checkpoints in a quiet hour/, 'no setting helps a CHECKPOINT command');

$node->reconfigure('bulk_io.combine_limit' => 10, checkpoint_timeout => '40min');
$node->disturb(write => 'delay', ms => 60);
$advice = advice_after(sub { touch(small => 200); $node->timed_checkpoint });
$node->heal;
is_calm($advice, 'busy checkpoints that nobody feels are no finding');
$advice = advice_with_stall('checkpoint');

# On a loaded machine, one of them may wait longer for something else.
like($advice->{ +DISK }{evidence}, qr/[23] found no time to rest/, 'beside a stall, the disk is at its limit');
like($advice->{ +DISK }{suggestion}, qr/^Set checkpoint_timeout = '60min'/, 'no more than an hour is suggested');
for my $limit (qw(bulk_io.max_recovery_time bulk_io.max_shutdown_time))
{
	set_system($node, $limit => '1h');
	like(advice()->{ +DISK }{suggestion}, qr/^Get a faster disk.* would work against $limit\.$/, "and nothing against $limit");
}
set_system($node);
goes(DISK, $advice);

$node->reconfigure('bulk_io.min_write_rate' => '1MB');
advice_after(sub { touch(small => 200); $node->timed_checkpoint });
$advice = advice_with_stall('checkpoint');
ok(!$advice->{ +DISK } || $node->sql('SELECT count(*) FROM bulk_io_checkpoints WHERE write_time + sync_time + yield_time >= 1000') >= 2,
	'checkpoints that take as long, but sleep, are no finding');

$node->reconfigure('bulk_io.yield' => 'off', fsync => 'on');
$advice = advice_after(
	sub {
		$node->disturb(fdatasync => 'delay', ms => 0, file => 'pg_wal/*');
		touch(small => 10);
		$node->attach('bulk-io-checkpoint-planned', 'wait');
		my $session = $node->begin('CHECKPOINT');
		$node->wait_at('bulk-io-checkpoint-planned');
		$node->disturb(fdatasync => 'delay', ms => 400, file => 'pg_wal/*');
		touch(small => 1);
		$node->heal;
		$node->release('bulk-io-checkpoint-planned');
		$node->finish($session);
	});
like("@{ $advice->{ +DISK } }{qw(evidence suggestion)}", qr/[23] slowed commits down.*bulk_io.yield = on/, 'slow commits during checkpoints are one');
goes(DISK, $advice);

done_testing();
