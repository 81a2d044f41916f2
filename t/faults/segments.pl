# A run of dirty pages that crosses from one 1 GB segment file to the next.
use strict;
use warnings FATAL => 'all';

use BulkIO::Faults qw(launch_faulty);
use Test::More;

use constant { SEGMENT_PAGES => 131_072, PAGE => 8192, EACH_SIDE => 20 };

my $node = launch_faulty('main');
$node->create_paged_table('big', 0);
my $file = $node->sql("SELECT pg_relation_filepath('big')");

# A hole reads as new pages, and with no free space map rows go after them.
$node->stop;
truncate($node->data_dir . "/$file", (SEGMENT_PAGES - EACH_SIDE) * PAGE)
  or die "could not extend $file: $!";
$node->start;
$node->sql(
	"INSERT INTO big SELECT g, 0, repeat('x', 500) FROM generate_series(1, 2 * @{[EACH_SIDE]}) g"
);

my $tail = "ctid >= '(@{[ SEGMENT_PAGES - 2 * EACH_SIDE ]},0)'";
my $version = 0;

for my $engine ($node->ENGINES)
{
	$node->use_engine($engine);
	for my $command ('CHECKPOINT', "SELECT bulk_io_flush('big'); CHECKPOINT")
	{
		for my $segment ($file, "$file.1")
		{
			my $name = "$engine, $command, $segment";
			$node->disturb(fsync => 'watch', file => $segment);
			$node->sql(
				"SET enable_seqscan = off; UPDATE big SET n = n + 1 WHERE $tail; $command"
			);
			$version++;
			is(scalar $node->calls('fsync'), 1, "$name: the segment is synced");
		}

		$node->crash;
		is( $node->sql(
				"SET enable_seqscan = off; SELECT count(*), min(n), max(n) FROM big WHERE $tail"
			),
			join('|', 2 * EACH_SIDE, $version, $version),
			"$engine, $command: the data is right after a crash");
		is( -s $node->data_dir . "/$file",
			SEGMENT_PAGES * PAGE,
			"$engine, $command: nothing is written past the segment's end");
	}
}

$node->stop_ok;
done_testing();
