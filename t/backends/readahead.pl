# The advice that each policy gives the kernel, under each I/O method.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Strace;
use List::Util qw(max);
use Test::More;

my $node = BulkIO::Cluster->launch('main', settings => { max_files_per_process => 64 });
$node->sql('CREATE EXTENSION pg_prewarm; CREATE EXTENSION pg_buffercache');
$node->create_tablespace('other');
$node->create_paged_table('t', 5000);
$node->sql('CREATE INDEX ON t (id); VACUUM FREEZE ANALYZE t');
$node->sql(join '', map { "CREATE TABLE filler$_ AS SELECT 1;" } 1 .. 100);

my $by_index = 'SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;';
my $short = "$by_index SELECT sum(n) FROM t WHERE id BETWEEN 100 AND 104";
my $strace;

# The advice on t's heap while the commands run on a cold pool: "first+count".
sub advice
{
	my ($policy, $sql) = @_;
	my $path = $node->sql("SELECT pg_relation_filepath('t')");

	$node->sql("SELECT pg_buffercache_evict_relation('t'), bulk_io_reset()");
	my @calls = grep { $_->{path} eq $path }
	  $strace->calls_during(sub { $node->sql("SET bulk_io.readahead = $policy; $sql") });
	die "lasting advice: @{ $_->{arguments} }"
	  for grep { $_->{arguments}[2] ne 'POSIX_FADV_WILLNEED' } @calls;
	return map { $_->{arguments}[0] / 8192 . '+' . $_->{arguments}[1] / 8192 } @calls;
}

my @methods = qw(sync worker);
$node->stop;
$node->configure(io_method => 'io_uring');
if ($node->start(fail_ok => 1)) { push @methods, 'io_uring'; $node->stop; }
else { Test::More->builder->skip('this machine does not allow io_uring'); }

for my $method (@methods)
{
	$node->configure(io_method => $method);
	$node->start;
	$strace = BulkIO::Strace->start($node, 'fadvise64');

	is(advice('os', $short), 0, "$method: os makes no calls");
	is_deeply([ advice('random', $short) ], [ map { "$_+1" } 100 .. 104 ], "$method: random asks for each block");
	is_deeply([ advice('sequential', $short) ], [ '101+8', '109+12' ], "$method: sequential asks for a window");
	is(advice('sequential', "$by_index SELECT n FROM t WHERE id = ANY ('{100,900,2000,4000}')"), 0, "$method: but not for lone reads");
	is_deeply([ advice('adaptive', $short) ], [ map { "$_+1" } 101 .. 104 ], "$method: adaptive holds a short run back");

	cmp_ok(advice('adaptive', "$by_index SELECT sum(n) FROM t WHERE id BETWEEN 1000 AND 3000"),
		'==', 7, "$method: it leaves a long run to the kernel");

	my @backward = advice('adaptive', "$by_index SELECT n FROM t WHERE id BETWEEN 1000 AND 3000 ORDER BY id DESC");
	my @sizes = map { /\+(\d+)/ } @backward;
	is(max(@sizes), 16, "$method: and leads a backward one, in pieces that no device's limit cuts");
	my @starts = map { /^(\d+)/ } @backward;
	is_deeply([ grep { $starts[$_] >= $starts[ $_ - 1 ] } 9 .. $#starts ], [], "$method: the nearest first");
	is($node->sql("SELECT advice_calls > 15, bytes_advised >= 1990 * 8192, reads >= 1990 FROM bulk_io_readahead WHERE decision = 'backward'"),
		't|t|t', "$method: as the view shows");

	for my $policy (qw(adaptive random sequential))
	{
		is(advice($policy, $_), 0, "$method, $policy: no advice for: $_")
		  for 'SELECT sum(n) FROM t', "SELECT pg_prewarm('t', 'read')";
	}
	$strace->stop;
}

$node->configure(io_method => 'worker');
$node->start;
$strace = BulkIO::Strace->start($node, 'fadvise64');

for my $policy (qw(adaptive random sequential))
{
	cmp_ok(advice($policy, "SELECT pg_prewarm('t')"), '<=', 1, "$policy: pg_prewarm is left alone, but for its tail");
	is($node->sql("SELECT count(*) FROM pg_buffercache WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0"),
		5000, "$policy: and loads everything");
	is(advice($policy, "BEGIN; ALTER TABLE t SET TABLESPACE other; ROLLBACK"), 0, "$policy: so is SET TABLESPACE");
}

is_deeply(
	[ advice('os', "BEGIN; SET LOCAL bulk_io.readahead = random; $short; COMMIT; SELECT n FROM t WHERE id BETWEEN 200 AND 204") ],
	[ map { "$_+1" } 100 .. 104 ], 'advice ends with SET LOCAL');

my $close_files = join '', map { "TABLE filler$_;" } 1 .. 100;
is_deeply([ advice('adaptive', "$short; $close_files SELECT n FROM t WHERE id BETWEEN 200 AND 202") ],
	[ map { "$_+1" } 101 .. 104, 201, 202 ], 'advice goes on after the file is closed and reopened');

is(advice('adaptive', "SET debug_parallel_query = on; $short"), 4, 'a parallel worker follows the session');
is($node->sql("SELECT sum(reads) FROM bulk_io_readahead WHERE decision = 'exact'") >= 4, 1, 'and is counted');
$strace->stop;

$node->configure(shared_preload_libraries => 'bulk_io_elevator, pg_prewarm', 'bulk_io.readahead' => 'random');
$node->start;
$node->sql(
	"SELECT pg_buffercache_evict_relation('t');
	SELECT pg_prewarm('t', 'buffer', 'main', g, g) FROM generate_series(0, 4999, 2) g");
my $log_start = -s $node->logfile;
$node->restart;
$node->wait_for_log(qr/autoprewarm successfully prewarmed/, $log_start);
is($node->sql("SELECT reads >= 2500 FROM bulk_io_readahead WHERE decision = 'kernel'"),
	't', 'autoprewarm is left alone, however scattered its pages');
$node->stop;

$node->configure(debug_io_direct => 'data');
$node->start;
$strace = BulkIO::Strace->start($node, 'fadvise64');
is(advice('random', $short), 0, 'there is no advice under direct I/O');
like($node->status('readahead'), qr/direct I\/O/, 'as the status says');
$strace->stop;

done_testing();
