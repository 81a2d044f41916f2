# A cut right after a checkpoint, when only the data files hold the changes.
# With fsync off the same cut must lose them, or it would prove nothing.
use strict;
use warnings FATAL => 'all';

use BulkIO::Disk 'xfs';
use BulkIO::Power qw(launch_on_disk start_with cut_power);
use Test::More;

use constant PAGES => 300;

my $node = launch_on_disk('main');
$node->create_paged_table('t', PAGES);
$node->stop;

# Returns how many of the changed rows are lost.
sub lost_after
{
	my ($commands, %settings) = @_;

	start_with($node, checkpoint_flush_after => 0, %settings);
	my $before = $node->sql('SELECT sum(n) FROM t');
	$node->dirty('t');
	$node->sql($commands);
	cut_power($node);

	$node->start;
	my $after = $node->sql('SELECT sum(n) FROM t');
	$node->stop;
	return $before + PAGES - $after;
}

for my $engine ($node->ENGINES, 'auto')
{
	for my $commands ('CHECKPOINT', "SELECT bulk_io_flush('t'); CHECKPOINT")
	{
		is(lost_after($commands, $node->engine_settings($engine)),
			0, "$engine: nothing is lost after $commands");
	}
}

is(lost_after('CHECKPOINT', fsync => 'off'),
	PAGES, 'the cut does drop what was not synced');

done_testing();
