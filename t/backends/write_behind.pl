# Rings and relation flushes go out in runs, with no more WAL flushes.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

# With the WAL writer asleep, the session does its own flushes.
my $node = BulkIO::Cluster->launch('main',
	settings => { fsync => 'on', wal_writer_delay => '10s', wal_writer_flush_after => '1GB' });
my $file = $node->basedir . '/rows';
my $rows = "SELECT g AS id, repeat('x', 500) AS pad FROM generate_series(1, 6000) g";
$node->sql("COPY ($rows) TO '$file'");

# Mean pages to a write in that context, and the number of WAL flushes.
sub measure
{
	my ($setting, $context, $sql) = @_;
	my $output = $node->sql(
		qq{SET $setting; $sql; SELECT pg_stat_force_next_flush();
		SELECT sum(write_bytes / 8192 / nullif(writes, 0)) FILTER (WHERE context = '$context'),
			sum(fsyncs) FILTER (WHERE object = 'wal' AND context = 'normal')
		FROM pg_stat_get_backend_io(pg_backend_pid())});
	return $output =~ /([\d.]+)\|(\d+)\z/;
}

my %loads = (
	COPY => [ 'bulkwrite', "CREATE TABLE t (id int, pad text) WITH (fillfactor = 10)", "COPY t FROM '$file'" ],
	'CREATE TABLE AS' => [ 'bulkwrite', 'SELECT', "CREATE TABLE t WITH (fillfactor = 10) AS $rows" ],
	VACUUM => [
		'vacuum',
		"CREATE TABLE t WITH (fillfactor = 10) AS $rows; SELECT pg_buffercache_evict_relation('t')",
		'VACUUM FREEZE t'
	]);
$node->sql('CREATE EXTENSION pg_buffercache');

for my $name (sort keys %loads)
{
	my ($context, $setup, $load) = @{ $loads{$name} };
	my (%pages, %flushes);

	for my $setting (qw(off on))
	{
		$node->sql("DROP TABLE IF EXISTS t; $setup; CHECKPOINT");
		($pages{$setting}, $flushes{$setting}) = measure("bulk_io.write_behind = $setting", $context, $load);
	}
	cmp_ok($pages{off}, '==', 1, "$name: page by page when off");
	cmp_ok($pages{on}, '>=', 12, "$name: in runs when on, counted under $context");
	cmp_ok($flushes{on}, '<=', $flushes{off} + 1, "$name: with no more WAL flushes");

	$node->crash;
	is($node->sql('SELECT count(*), sum(id) FROM t'), '6000|18003000', "$name: the rows are all there");
}

for my $setting ("bulk_io.elevator = 'off'", "bulk_io.engine = 'single'")
{
	$node->sql('DROP TABLE t');
	my ($pages) = measure($setting, @{ $loads{'CREATE TABLE AS'} }[ 0, 2 ]);
	cmp_ok($pages, '==', 1, "nothing is combined under $setting");
}

$node->sql("DROP TABLE t; CREATE TABLE t WITH (fillfactor = 10) AS $rows");
my $flush = $node->last_flush;
is("@$flush{qw(cause relation buffers_left_to_core)}", 'core t 0', 'a commit under wal_level = minimal is a flush');
$node->sql("DROP TABLE t; BEGIN; CREATE TABLE t WITH (fillfactor = 10) AS $rows; CREATE TABLE u AS TABLE t; COMMIT");
$flush = $node->last_flush;
is($flush->{relations}, 2, 'of all its relations at once');
cmp_ok($flush->{buffers_written} / $flush->{writes}, '>=', 12, 'in runs');

done_testing();
