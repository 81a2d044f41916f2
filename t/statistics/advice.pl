# Each finding of bulk_io_advice() comes when its trouble does, and not otherwise.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant {
	WAL => 'checkpoints are forced by WAL',
	IMAGES => 'full-page images dominate WAL',
	BACKENDS => 'backends do the writing',
	DISK => 'the disk is at its limit',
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

# The findings, but for one about the disk if a loaded machine has really earned it.
sub findings
{
	my ($advice) = @_;
	my $slow = $node->sql('SELECT count(*) FROM bulk_io_checkpoints WHERE write_time + sync_time + yield_time >= 1000');
	return [ grep { $_ ne 'nothing wrong' && ($_ ne DISK || $slow < 2) } keys %$advice ];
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
is($node->sql('SET ROLE watcher; SELECT finding FROM bulk_io_advice()'), 'too few checkpoints', 'pg_monitor may ask; with no history it says so');

my $advice = advice_after(sub { touch(small => 50); $node->timed_checkpoint });
is_deeply(findings($advice), [], 'a quiet server has nothing wrong');
ok($advice->{'nothing wrong'} || $advice->{ +DISK }, 'and is told so');

$advice = advice_after(sub { touch(small => 1500); $node->timed_checkpoint });
like($advice->{ +IMAGES }{evidence}, qr/^3\d MB of WAL held 45\d\d images/, 'one change to each page: images dominate');
like($advice->{ +IMAGES }{suggestion}, qr/wal_compression = lz4.*checkpoint_timeout/, 'with the settings to try');
is_deeply(findings($advice), [IMAGES], 'and a table that fits the pool has no other trouble');

$advice = advice_after(sub { touch(small => 300); log_megabytes(20); $node->timed_checkpoint });
is_deeply(findings($advice), [], 'much WAL with few images, within max_wal_size, is no finding');

$advice = advice_after(sub { touch(large => 8000) for 1 .. 2; $node->timed_checkpoint });
like($advice->{ +BACKENDS }{suggestion}, qr/bulk_io.cleaner = on/, 'a table beyond the pool: backends do the writing');

$advice = advice_after(
	sub {
		$node->sql('CREATE TABLE copied AS TABLE large; SELECT count(*) FROM copied; DROP TABLE copied');
		touch(small => 1500);
		$node->sql("SELECT bulk_io_flush('small'); SELECT count(pad) FROM large WHERE id > 0; SELECT pg_stat_force_next_flush()");
		$node->timed_checkpoint;
	});
ok(!$advice->{ +BACKENDS }, 'but not when they only load or flush') or diag $advice->{ +BACKENDS }{evidence};

$node->reconfigure(max_wal_size => '64MB');
$advice = advice_after(sub { $node->checkpoint_after("SELECT count(pg_logical_emit_message(true, '', repeat('x', 1048576))) FROM generate_series(1, 34)") });
like($advice->{ +WAL }{evidence}, qr/^[34] of the last [34] .* 64 MB/, 'a small max_wal_size forces checkpoints');
my ($size) = $advice->{ +WAL }{suggestion} =~ /max_wal_size = '(\d+)GB'/;
my $hours_wal = $node->sql(
	'SELECT 3600 * sum(wal_bytes) / extract(epoch FROM sum(gap)) / 2 ^ 30
	FROM (SELECT wal_bytes, started_at - lag(started_at) OVER (ORDER BY id) AS gap FROM bulk_io_checkpoints) WHERE gap IS NOT NULL');
cmp_ok($size, '>=', 1.9 * $hours_wal, 'the suggestion holds checkpoint_timeout at that rate');
$node->reconfigure(max_wal_size => "${size}GB");
ok(!advice()->{ +WAL }, 'and once it is followed, the finding goes');

$node->reconfigure('bulk_io.combine_limit' => 10);
$node->disturb(write => 'delay', ms => 60);
$advice = advice_after(sub { touch(small => 200); $node->timed_checkpoint });
like($advice->{ +DISK }{evidence}, qr/3 found no time to rest/, 'slow writes: the disk is at its limit');

$node->heal;
$node->reconfigure('bulk_io.min_write_rate' => '1MB');
$advice = advice_after(sub { touch(small => 200); $node->timed_checkpoint });
ok(!grep({ $_ eq DISK } @{ findings($advice) }), 'checkpoints that take as long, but sleep, are no finding');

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

done_testing();
