# The example configuration, scraped through the real exporter.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use HTTP::Tiny;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $is_stock = $0 =~ /unpatched/;
my $node = BulkIO::Cluster->launch('main', stock => $is_stock);
$node->sql('CREATE ROLE monitor LOGIN IN ROLE pg_monitor');
$node->create_paged_table('t', 300);
my $row = $node->checkpoint(elevator => 'sorted');

my $file = $node->basedir . '/exporter.yml';
my $example = slurp_file('examples/prometheus/sql_exporter.yml');
my $place = 'host=' . $node->host . '&port=' . $node->port;
$example =~ s{host=/var/run/postgresql}{$place} or die 'the example has no host to replace';
append_to_file($file, $example);

my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $exporter = IPC::Run::start(
	[ 'prometheus-sql-exporter', '-config.file' => $file, '-web.listen-address' => $address ],
	'>', "$file.log", '2>&1');
END { local $? = $?; $exporter->kill_kill if $exporter; }

my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
my $page = '';
for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
{
	$page = $client->get("http://$address/metrics")->{content};
	last if $page =~ /^sql_bulk_io_feature/m;
	sleep 0.1;
}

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

my @alerted = slurp_file('examples/prometheus/alerts.yml') =~ /(sql_bulk_io_\w+\{col="\w+")/g;
ok(@alerted, 'there are alerts');
is_deeply([ grep { index($page, $_) < 0 } @alerted ], [], 'and all that they read is exported');
unlike(slurp_file("$file.log"), qr/"level":"(warn|error)"/, 'and the exporter has no complaint');

done_testing();
