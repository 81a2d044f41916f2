# The example configuration, scraped through the real exporter.
use strict;
use warnings FATAL => 'all';

use BulkIO::Monitoring qw(EXAMPLES STALL_CAUSE STALL_SECONDS fetch launch_monitored stall start_sql_exporter);
use PostgreSQL::Test::Utils;
use Test::More;

my $is_stock = $0 =~ /unpatched/;
my $node = launch_monitored(stock => $is_stock);
$node->create_paged_table('t', 300);
my $row = $node->checkpoint(elevator => 'sorted');
stall($node, 2);

my $log = $node->basedir . '/exporter.log';
my $address = start_sql_exporter($node, $log);
my $queries = () = slurp_file(EXAMPLES . '/sql_exporter.yml') =~ /- name: bulk_io_/g;
my $page;
$node->wait_for(
	'each query is exported',
	sub {
		$page = fetch($address, 'metrics') // '';
		return $queries == (() = $page =~ /^# TYPE sql_bulk_io_/mg);
	},
	0.1);

sub metric
{
	my ($query, $labels) = @_;
	return ($page =~ /^sql_bulk_io_$query\{.*$labels.*\} (\S+)$/m)[0];
}

is(metric('totals', 'col="checkpoints"'), 1, 'the totals are exported');
is(metric('totals', 'col="buffers_written"'), $row->{buffers_written}, 'with their values');
is(metric('last_checkpoint', 'col="buffers_planned".*elevator="sorted"'), $row->{buffers_planned}, 'the last checkpoint');
is(metric('progress', 'col="running"'), 0, 'the progress');
like(metric('backlog', 'col="estimated_shutdown_time"'), qr/^[\d.]+$/, 'the backlog');
is(metric('feature', 'col="active".*feature="core_hook"'), $is_stock ? 0 : 1, 'the status');
is(metric('age', 'col="checkpoint_timeout"'), 3600, 'the age');
is(metric('deadline', 'col="at_risk".*setting="bulk_io.max_recovery_time"'), 0, 'the limits');

my $cause = 'cause="' . STALL_CAUSE . '"';
my $stalls = $node->row("SELECT * FROM bulk_io_stall_totals WHERE cause = '" . STALL_CAUSE . "'");
is(metric('stalls_total', $cause), $stalls->{stalls}, 'the stalls, by cause');
is(metric('stalls_total', 'cause="backup"'), 0, 'from zero, so that the first is a rise');
is(metric('delayed_commits_total', $cause), $stalls->{commits_delayed}, 'their commits');
cmp_ok(abs(1000 * metric('stall_seconds_total', $cause) - $stalls->{stall_time}), '<', 0.001, 'their time, in seconds');
cmp_ok(metric('recent_waits', 'col="longest_seconds"'), '>=', STALL_SECONDS, 'the longest wait');

my @buckets = $node->rows('SELECT * FROM bulk_io_commit_histogram ORDER BY shorter_than');
my $last = pop @buckets;
my %exported = $page =~ /^sql_bulk_io_commit_seconds_bucket\{.*le="([^"]+)".*\} (\S+)$/mg;
is(delete $exported{'+Inf'}, $last->{commits}, 'the histogram ends with all commits');
is_deeply(
	{ map { (1000 * $_ => $exported{$_}) } keys %exported },
	{ map { ($_->{shorter_than} => $_->{commits}) } @buckets },
	'has its bounds in seconds');
cmp_ok($last->{commits} - $exported{1.048576}, '>=', 2, 'and the stalled commits above a second');
is(metric('commit_seconds_count', ''), $last->{commits}, 'its count');
cmp_ok(abs(1000 * metric('commit_seconds_sum', '') - $last->{total_time}), '<', 0.001, 'its sum');

my @alerted = slurp_file(EXAMPLES . '/alerts.yml') =~ /(sql_bulk_io_\w+(?:\{col="\w+")?)/g;
ok(@alerted, 'there are alerts');
is_deeply([ grep { index($page, $_) < 0 } @alerted ], [], 'and all that they read is exported');
unlike(slurp_file($log), qr/"level":"(warn|error)"/, 'and the exporter has no complaint');

done_testing();
