# The example's alerts fire when they should, and only then, under Prometheus's own tool.
use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use JSON::PP qw(encode_json);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;

my $rules = abs_path('examples/prometheus/alerts.yml');

my $folder = PostgreSQL::Test::Utils::tempdir;
my $longest = 'recent_waits{col="longest_seconds"}';

sub stalled { return qq{stall_seconds_total{col="seconds",cause="$_[0]"}} }

# Have promtool check what an expression gives, as a hash from labels to values.
sub expression_is
{
	my ($name, $interval, $series, $time, $expression, $expected) = @_;
	my $test = {
		interval => $interval,
		input_series => [ map { { series => "sql_bulk_io_$_", values => $series->{$_} } } sort keys %$series ],
		promql_expr_test => [
			{
				expr => $expression,
				eval_time => $time,
				exp_samples => [ map { { labels => $_, value => $expected->{$_} } } sort keys %$expected ]
			}
		]
	};
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	append_to_file("$folder/$name.yml", encode_json({ rule_files => [$rules], tests => [$test] }));
	return command_ok([ $ENV{BULK_IO_PROMTOOL}, qw(test rules), "$folder/$name.yml" ], $name);
}

# Each series has a value a minute, as start+step x count.
my %healthy = (
	'age{col="seconds"}' => '200+0x20',
	'age{col="checkpoint_timeout"}' => '300+0x20',
	'age{col="wal_bytes"}' => '900000000+0x20',
	'progress{col="lateness"}' => '2000+0x20',
	'totals{col="failed_checkpoints"}' => '4+0x20',
	'last_hour{col="ceilings_exceeded"}' => '1+0x20',
	'last_hour{col="commit_latency_before"}' => '2+0x20',
	'last_hour{col="commit_latency_during"}' => '15+0x20',
	'deadline{col="at_risk"}' => '0+0x18 1 1',
	'deadline{col="times_at_risk"}' => '3+0x20',
	'feature{col="has_problem"}' => '0+0x20',
	stalled('statement') => '70+0x20',
	stalled('unknown') => '0+0x20',
	$longest => '0.004+0x20');
my @cases = (
	[ 'a healthy server', undef ],
	[ 'an idle one', undef, 'age{col="seconds"}' => '9000+60x20', 'age{col="wal_bytes"}' => '200+0x20' ],
	[ 'a slow disk that is always slow', undef, map { ("last_hour{col=\"commit_latency_$_\"}" => '40+0x20') } qw(before during) ],
	[ 'two brief waits a second apart', undef, stalled('unknown') => '0+0x18 1.1 1.1', $longest => '0.004+0x18 0.06 0.06' ],
	[ 'one wait of half a second', undef, stalled('unknown') => '0+0x18 0.5 0.5', $longest => '0.004+0x18 0.5 0.5' ],
	[ 'counters that a crash has cleared', undef, stalled('statement') => '70+0x18 0 0', $longest => '0.004+0x18 0.3 0.3' ],
	[ 'a stall that is long over', undef, stalled('statement') => '70+0x9 74+0x10', $longest => '0.004+0x9 2.4 2.4 0.004+0x8' ],
	[ 'a stall', 'BulkIOClientsStalled', stalled('statement') => '70+0x18 74 74', $longest => '0.004+0x18 2.4 2.4' ],
	[ 'brief stalls all the time', 'BulkIOStallsRecurring', (map { (stalled($_) => '0+3x20') } qw(statement unknown)), $longest => '0.1+0x20' ],
	[ 'no checkpoint', 'BulkIOCheckpointOverdue', 'age{col="seconds"}' => '600+60x20' ],
	[ 'a late one', 'BulkIOCheckpointLate', 'progress{col="lateness"}' => '0+10000x20' ],
	[ 'a failure', 'BulkIOCheckpointFailed', 'totals{col="failed_checkpoints"}' => '4+0x10 5+0x9' ],
	[ 'a low ceiling', 'BulkIOCeilingExceeded', 'last_hour{col="ceilings_exceeded"}' => '6+0x20' ],
	[ 'a limit at risk', 'BulkIODeadlineAtRisk', 'deadline{col="at_risk"}' => '1+0x20' ],
	[ 'an episode between two scrapes', 'BulkIODeadlineAtRisk', 'deadline{col="times_at_risk"}' => '3+0x10 4+0x9' ],
	[ 'slow commits', 'BulkIOClientsSlowed', 'last_hour{col="commit_latency_during"}' => '80+0x20' ],
	[ 'a missing worker', 'BulkIOFeatureFailing', 'feature{col="has_problem"}' => '1+0x20' ]);

command_ok([ $ENV{BULK_IO_PROMTOOL}, qw(check rules --lint=all), $rules ], 'the rules are sound');

for my $case (@cases)
{
	my ($name, $alert, %changes) = @$case;

	expression_is("$name: " . ($alert // 'no alert'),
		'1m', { %healthy, %changes }, '20m',
		'count by (alertname) (ALERTS{alertstate="firing"})',
		{ $alert ? ("{alertname=\"$alert\"}" => 1) : () });
}
is_deeply([ uniq sort map { $_->[1] // () } @cases ], [ sort(slurp_file($rules) =~ /alert: (\w+)/g) ], 'each alert has its case');

my $ever = 'group by (alertname, cause) (max_over_time(ALERTS[1d]))';

# A migration that delays 1,762 commits by over a second.  At the least, they all wait at once, and one scrape sees it all.
for my $interval (15, 60)
{
	my ($quiet, $held) = (600 / $interval, 120 / $interval - 1);

	expression_is(
		"a migration, scraped every $interval s, fires with its cause",
		"${interval}s",
		{
			stalled('statement') => "0+0x$quiet 1.05+0x$quiet",
			stalled('unknown') => "0+0x$quiet 0+0x$quiet",
			$longest => "0.004+0x$quiet 1.05+0x$held 0.004+0x$quiet"
		},
		'20m', $ever,
		{ '{alertname="BulkIOClientsStalled",cause="statement"}' => 1 });
}

my %calm = (%healthy, 'deadline{col="at_risk"}' => '0+0x20');
s/x20$/x1440/ for values %calm;
expression_is('nothing fires in a calm day', '1m', \%calm, '1d', $ever, {});
expression_is(
	'nor in one with a stall of 60 ms each hour',
	'1m',
	{ %calm, stalled('unknown') => join(' ', map { 0.06 * $_ . '+0x59' } 0 .. 24), $longest => join(' ', ('0.06 0.06 0.004+0x57') x 25) },
	'1d', $ever, {});

done_testing();
