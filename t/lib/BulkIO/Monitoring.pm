# The exporters of examples/prometheus on the loopback interface, and a server that stalls for them.
package BulkIO::Monitoring;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Carp qw(croak);
use Exporter qw(import);
use HTTP::Tiny;
use IPC::Run ();
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);

our @EXPORT_OK = qw(EXAMPLES STALL_CAUSE STALL_SECONDS fetch launch_monitored read_yaml serve stall start_sql_exporter);

use constant { EXAMPLES => 'examples/prometheus', STALL_CAUSE => 'synchronous standby', STALL_SECONDS => 2 };

my @running;

END
{
	local $?;    ## no critic (RequireInitializationForLocalVars)
	$_->kill_kill for @running;
}

# Perl has no YAML of its own, and the script that makes the queries needs Python's anyway.
sub read_yaml
{
	my ($text) = @_;

	IPC::Run::run([ '/usr/bin/python3', '-c', 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' ],
		'<', \$text, '>', \my $json)
	  or croak 'this is not YAML';
	return decode_json($json);
}

# A server with the role "monitor".  It names a standby that never comes, for which only stall() waits.
sub launch_monitored
{
	my (%options) = @_;
	my $node = BulkIO::Cluster->launch(
		'main', %options,
		settings => { wal_level => 'replica', max_wal_senders => 1, synchronous_standby_names => 'absent', synchronous_commit => 'local' });

	$node->sql('CREATE ROLE monitor LOGIN IN ROLE pg_monitor; CREATE TABLE stalled (n int)');

	# A stall is measured against the commits of calm times.
	$node->wait_for('commits have a baseline',
		sub { $node->sql('INSERT INTO stalled VALUES (0); SELECT count(commit_baseline) FROM bulk_io_devices') }, 0.2);
	return $node;
}

# Hold up so many commits for at least STALL_SECONDS, and return once the server has recorded that.
sub stall
{
	my ($node, $commits) = @_;
	my $waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
	my @sessions = map { $node->begin('SET synchronous_commit = on; INSERT INTO stalled VALUES (1)') } 1 .. $commits;

	$node->wait_until("count(*) = $commits $waiting");
	sleep STALL_SECONDS;
	$node->sql("SELECT pg_cancel_backend(pid) $waiting");
	$node->finish($_) for @sessions;
	$node->wait_until("commits_delayed >= $commits FROM bulk_io_stall_totals WHERE cause = '" . STALL_CAUSE . "'");
	return;
}

# The page at this address and path, or undef.
sub fetch
{
	my ($address, $path, %parameters) = @_;
	my $client = HTTP::Tiny->new(proxy => undef, http_proxy => undef);
	my $response = $client->get("http://$address/$path?" . $client->www_form_urlencode(\%parameters));

	return $response->{success} ? $response->{content} : undef;
}

# Run one of Prometheus's programs until the test ends; returns its address, once it answers.
sub serve
{
	my ($log, @command) = @_;
	my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();

	push @running, IPC::Run::start([ @command, "--web.listen-address=$address" ], '>', $log, '2>&1');
	eval { BulkIO::Cluster->wait_for("$command[0] answers", sub { defined fetch($address, 'metrics') }, 0.2); 1 }
	  or croak $@ . slurp_file($log);
	return $address;
}

# With the example's file, but for the server and, if given, the interval.
sub start_sql_exporter
{
	my ($node, $log, $interval) = @_;
	my $file = $node->basedir . '/sql_exporter.yml';
	my $example = slurp_file(EXAMPLES . '/sql_exporter.yml');
	my $place = 'host=' . $node->host . '&port=' . $node->port;

	$example =~ s{host=/var/run/postgresql}{$place} or croak 'the example has no host to replace';
	$example =~ s{interval: \K\w+}{$interval} if $interval;
	append_to_file($file, $example);
	return serve($log, 'prometheus-sql-exporter', "--config.file=$file");
}

1;
