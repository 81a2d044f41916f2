# The example's alerts fire when they should, and only then, under Prometheus's own tool.
use strict;
use warnings FATAL => 'all';

use Cwd qw(abs_path);
use JSON::PP qw(encode_json);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;

my $rules = abs_path('examples/prometheus/alerts.yml');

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
	'feature{col="has_problem"}' => '0+0x20');
my @cases = (
	[ 'a healthy server', undef ],
	[ 'an idle one', undef, 'age{col="seconds"}' => '9000+60x20', 'age{col="wal_bytes"}' => '200+0x20' ],
	[ 'a slow disk that is always slow', undef, map { ("last_hour{col=\"commit_latency_$_\"}" => '40+0x20') } qw(before during) ],
	[ 'no checkpoint', 'BulkIOCheckpointOverdue', 'age{col="seconds"}' => '600+60x20' ],
	[ 'a late one', 'BulkIOCheckpointLate', 'progress{col="lateness"}' => '0+10000x20' ],
	[ 'a failure', 'BulkIOCheckpointFailed', 'totals{col="failed_checkpoints"}' => '4+0x10 5+0x9' ],
	[ 'a low ceiling', 'BulkIOCeilingExceeded', 'last_hour{col="ceilings_exceeded"}' => '6+0x20' ],
	[ 'a limit at risk', 'BulkIODeadlineAtRisk', 'deadline{col="at_risk"}' => '1+0x20' ],
	[ 'an episode between two scrapes', 'BulkIODeadlineAtRisk', 'deadline{col="times_at_risk"}' => '3+0x10 4+0x9' ],
	[ 'slow commits', 'BulkIOClientsSlowed', 'last_hour{col="commit_latency_during"}' => '80+0x20' ],
	[ 'a missing worker', 'BulkIOFeatureFailing', 'feature{col="has_problem"}' => '1+0x20' ]);

command_ok([ $ENV{BULK_IO_PROMTOOL}, qw(check rules --lint=all), $rules ], 'the rules are sound');

my $folder = PostgreSQL::Test::Utils::tempdir;
for my $case (@cases)
{
	my ($name, $alert, %changes) = @$case;
	my %series = (%healthy, %changes);
	my $test = {
		interval => '1m',
		input_series => [ map { { series => "sql_bulk_io_$_", values => $series{$_} } } sort keys %series ],
		promql_expr_test => [
			{
				expr => 'count by (alertname) (ALERTS{alertstate="firing"})',
				eval_time => '20m',
				exp_samples => [ $alert ? { labels => "{alertname=\"$alert\"}", value => 1 } : () ]
			}
		]
	};

	append_to_file("$folder/$name.yml", encode_json({ rule_files => [$rules], tests => [$test] }));
	command_ok([ $ENV{BULK_IO_PROMTOOL}, qw(test rules), "$folder/$name.yml" ], "$name: " . ($alert // 'no alert'));
}
is_deeply([ uniq sort map { $_->[1] // () } @cases ], [ sort(slurp_file($rules) =~ /alert: (\w+)/g) ], 'each alert has its case');

done_testing();
