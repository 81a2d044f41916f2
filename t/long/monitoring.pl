# Real Prometheus scrapes a server through each file of queries, and runs every rule and every panel's query.
#
# CloudNativePG's exporter is part of its operator.  In its place, postgres_exporter, whose
# format it reads, runs the ConfigMap's queries under the prefix that CloudNativePG adds.
use strict;
use warnings FATAL => 'all';

use BulkIO::Monitoring qw(EXAMPLES STALL_CAUSE STALL_SECONDS fetch launch_monitored read_yaml serve stall start_sql_exporter);
use Cwd qw(abs_path);
use JSON::PP qw(decode_json encode_json);
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;

use constant COMMITS => 8;

my $node = launch_monitored();
my $folder = $node->basedir;
my $cause = STALL_CAUSE;

sub example { return read_yaml(slurp_file(EXAMPLES . "/$_[0]")) }

# Its own queries are left out, as an older exporter's fail on a newer server.
sub start_postgres_exporter
{
	my ($job, $file) = @_;
	local $ENV{DATA_SOURCE_NAME} = 'user=monitor dbname=postgres sslmode=disable ' . $node->connstr;

	return serve("$folder/$job.log", $ENV{BULK_IO_POSTGRES_EXPORTER},
		"--extend.query-path=$file", qw(--disable-default-metrics --disable-settings-metrics --no-collector.bgwriter));
}

$node->create_paged_table('t', 300);
$node->checkpoint;

my $queries = read_yaml(example('cloudnativepg.yml')->{data}{queries});
append_to_file("$folder/cloudnativepg.yml", encode_json({ map { ("cnpg_$_" => $queries->{$_}) } keys %$queries }));
my %addresses = (
	sql_exporter => start_sql_exporter($node, "$folder/sql_exporter.log", '1s'),
	postgres_exporter => start_postgres_exporter('postgres_exporter', EXAMPLES . '/postgres_exporter.yml'),
	cloudnativepg => start_postgres_exporter('cloudnativepg', "$folder/cloudnativepg.yml"));
my @jobs = sort keys %addresses;

# The Prometheus Operator makes such a job of a PodMonitor.
my $configuration = example('prometheus.yml');
my $relabelings = example('cloudnativepg_podmonitor.yml')->{spec}{podMetricsEndpoints}[0]{metricRelabelings};
push @{ $configuration->{scrape_configs} },
  { job_name => 'cloudnativepg', metric_relabel_configs => decode_json(encode_json($relabelings) =~ s/(source|target)L/$1_l/gr) };
$_->{static_configs} = [ { targets => [ $addresses{ $_->{job_name} } ] } ] for @{ $configuration->{scrape_configs} };
$_ = abs_path(EXAMPLES . "/$_") for @{ $configuration->{rule_files} };
$configuration->{global} = { scrape_interval => '1s', evaluation_interval => '1s' };
append_to_file("$folder/prometheus.yml", encode_json($configuration));
my $prometheus = serve("$folder/prometheus.log", $ENV{BULK_IO_PROMETHEUS},
	"--config.file=$folder/prometheus.yml", "--storage.tsdb.path=$folder/tsdb");
$node->wait_for('Prometheus is ready', sub { defined fetch($prometheus, '-/ready') });

sub api
{
	my ($path, %parameters) = @_;
	return decode_json(fetch($prometheus, "api/v1/$path", %parameters) // die "Prometheus refused $path @{[%parameters]}")->{data};
}

sub query { return @{ api('query', query => $_[0])->{result} } }

sub jobs_with { return [ uniq sort map { $_->{metric}{job} } query($_[0]) ] }

sub wait_for_jobs
{
	my ($expression) = @_;
	$node->wait_for("each job has $expression", sub { @{ jobs_with($expression) } == @jobs }, 0.5);
	return;
}

# A job's samples, without the labels that only tell where they came from.
sub samples
{
	my ($job, $names) = @_;
	my %samples;

	for my $sample (query(qq{{job="$job", __name__=~"$names"}}))
	{
		my %labels = %{ $sample->{metric} };

		delete @labels{ qw(job instance server driver host database user sql_job), $labels{__name__} =~ /commit_seconds/ ? 'col' : () };
		$samples{ join ',', map { "$_=$labels{$_}" } sort keys %labels } = $sample->{value}[1];
	}
	return \%samples;
}

my $stalled = qq{ALERTS{alertname="BulkIOClientsStalled", alertstate="firing", cause="$cause"}};
wait_for_jobs('count_over_time(sql_bulk_io_recent_waits[1h]) >= 3');
is_deeply(jobs_with($stalled), [], 'no alert blames the standby before the stall');

stall($node, COMMITS);
wait_for_jobs($stalled);
like($_->{annotations}{summary}, qr/stalled for about [\d.]+.*The cause: $cause\./, "$_->{labels}{job}: the stall's alert fires, and names the cause")
  for grep { ($_->{labels}{cause} // '') eq $cause && $_->{labels}{alertname} eq 'BulkIOClientsStalled' } @{ api('alerts')->{alerts} };

my $totals = $node->row('SELECT max(commits) AS commits, max(total_time) / 1000 AS seconds FROM bulk_io_commit_histogram');
wait_for_jobs($_)
  for "sql_bulk_io_commit_seconds_count == $totals->{commits}", qq{sql_bulk_io_commit_seconds_bucket{le="+Inf"} == $totals->{commits}},
  "abs(sql_bulk_io_commit_seconds_sum - $totals->{seconds}) < 1e-6", qq{sql_bulk_io_delayed_commits_total{cause="$cause"} >= } . COMMITS;

my $steady = 'sql_bulk_io_(commit_seconds_.*|.*_total|last_checkpoint|feature)';
for my $job (qw(postgres_exporter cloudnativepg))
{
	is_deeply([ sort keys %{ samples($job, '.*bulk_io.*') } ], [ sort keys %{ samples('sql_exporter', 'sql_bulk_io.*') } ],
		"$job: has the same series as sql_exporter");
	is_deeply(samples($job, $steady), samples('sql_exporter', $steady), "$job: and the same values");
}
like(fetch($addresses{postgres_exporter}, 'metrics'), qr/^# TYPE sql_bulk_io_commit_seconds histogram$/m, 'the histogram is typed as one');

# Without its thresholds, a rule has a result only if its metrics exist and their labels match.
my @rules = map { @{ $_->{rules} } } @{ api('rules')->{groups} };
is(scalar @rules, scalar(() = slurp_file(EXAMPLES . '/alerts.yml') =~ /- alert:/g), 'all rules are loaded');
for my $rule (@rules)
{
	is($rule->{health}, 'ok', "$rule->{name}: is evaluated");
	is_deeply(jobs_with($rule->{query} =~ s/ (>=?|==) / $1 bool /gr), \@jobs, "$rule->{name}: finds its metrics from each exporter");
}

# Grafana would fill in these variables.
sub as_grafana
{
	my ($text, $instance) = @_;
	my %variables = (instance => $instance, host => '.*', __rate_interval => '10m', __range => '1h');

	return $text =~ s{\$(\w+)}{$variables{$1} // die "there is no variable $1"}ger;
}

my $dashboard = decode_json(slurp_file(EXAMPLES . '/dashboard.json'));
my @targets = map {
	my $title = $_->{title};
	map { +{ %$_, name => "$title, $_->{legendFormat}" } } @{ $_->{targets} }
} @{ $dashboard->{panels} };
push @targets, map { +{ %$_, legendFormat => $_->{titleFormat} } } @{ $dashboard->{annotations}{list} };

for my $job (@jobs)
{
	my %shown;

	for my $target (@targets)
	{
		my @series = query(as_grafana($target->{expr}, $addresses{$job}));

		@series = grep { ($_->{metric}{cause} // '') eq $cause && $_->{value}[1] > 0 } @series if $target->{legendFormat} =~ /\{\{cause/;
		$shown{ $target->{legendFormat} } = $series[0]{value}[1] if @series == 1;
		ok(@series == 1 && $series[0]{value}[1] =~ /^\d/, "$job: the dashboard has a number for \"$target->{name}\"") or diag explain \@series;
	}
	cmp_ok($shown{$_}, '>=', STALL_SECONDS / 2, "$job: its $_ shows the stall") for 'p99', 'longest wait';
}

my %choices;
for my $variable (grep { $_->{type} eq 'query' } @{ $dashboard->{templating}{list} })
{
	my ($series, $label) = as_grafana($variable->{query}, '.*') =~ /^label_values\((.*), (\w+)\)$/;
	$choices{ $variable->{name} } = api("label/$label/values", 'match[]' => $series);
}
is_deeply($choices{instance}, [ sort values %addresses ], 'the dashboard offers each exporter');
is_deeply([ sort keys %choices ], [qw(host instance)], 'and has the variables that its queries use');
is_deeply(
	[ uniq sort map { $_->{matcher}{options} } map { @{ $_->{fieldConfig}{overrides} } } @{ $dashboard->{panels} } ],
	[ sort split /\n/, $node->sql('SELECT cause FROM bulk_io_stall_totals') ],
	'it has a colour for each cause');

unlike(slurp_file("$folder/$_.log"), qr/level(=|":")error|Error running query/i, "$_ has no complaint") for @jobs, 'prometheus';

done_testing();
