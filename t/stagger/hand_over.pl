# A staggered checkpoint that is handed over to core between two groups.
use strict;
use warnings FATAL => 'all';

use BulkIO::Stagger qw(launch_staggering begin_timed);
use BulkIO::SwitchOff;
use Test::More;

my $pages = BulkIO::SwitchOff::PAGES;
my $node = launch_staggering('main', settings => { checkpoint_completion_target => 0.9 });
my $version = 0;

$node->create_paged_table('t', $pages);
$node->sql('CHECKPOINT');

for my $setting (qw(enabled elevator))
{
	$node->dirty('t');
	begin_timed($node);
	$node->wait_until("limited_by = 'schedule' FROM bulk_io_progress");
	$node->dirty('t');
	$version += 2;
	$node->reconfigure("bulk_io.$setting" => 'off');

	my $row = BulkIO::SwitchOff::core_paces($node, $setting);
	is($row->{stagger_groups}, 1, "$setting: the extension raises no further group");
	like($row->{fallback}, qr/"bulk_io.$setting" was/, "$setting: the row says why");
	cmp_ok($row->{buffers_left_to_core}, '>', $pages / 2, "$setting: core wrote the rest");
	$node->crash;
	is($node->sql('SELECT count(*), min(n), max(n) FROM t'), "$pages|$version|$version", "$setting: nothing is lost");
	$node->reconfigure('bulk_io.enabled' => 'on', 'bulk_io.elevator' => 'partitioned');
}

done_testing();
