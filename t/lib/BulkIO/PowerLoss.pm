# Rounds of load, power loss, recovery and checking.
#
#   BULK_IO_SEED          the first round's seed; each later round adds 1
#   BULK_IO_POWER_LOSSES  rounds, on the two file systems together; half as many
#                         again are staggered, and as many are on unpatched servers
package BulkIO::PowerLoss;

use strict;
use warnings FATAL => 'all';

use BulkIO::Client qw(features_at_work);
use BulkIO::Power qw(launch_on_disk start_with cut_power);
use BulkIO::Workload;
use IPC::Run;
use POSIX qw(ceil);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

# Each crash can orphan some files, so a cluster is not kept for ever.
use constant ROUNDS_PER_CLUSTER => 25;

my %CHOICES = (
	'bulk_io.elevator' => [ (BulkIO::Cluster::ELEVATORS) x 3, 'off' ],
	'bulk_io.engine' => [ BulkIO::Cluster::ENGINES, qw(libaio auto) ],
	'bulk_io.combine_limit' => [qw(32kB 256kB 1MB)],
	'bulk_io.queue_depth' => [ 1, 4, 64 ],
	'bulk_io.write_behind' => [qw(on on off)],
	'bulk_io.cleaner' => [qw(on auto)],
	'bulk_io.readahead' => [qw(os adaptive random sequential)],
	'bulk_io.yield' => [qw(on on on off)],
	'bulk_io.max_write_rate' => [qw(0 0 200MB)],
	'bulk_io.max_shutdown_time' => [qw(0 1s)],
	'bulk_io.max_recovery_time' => [qw(0 0 1s)],
	debug_io_direct => [ '', 'data' ],
	wal_level => [qw(minimal replica)],
	wal_skip_threshold => [qw(0 2MB)],
	shared_buffers => [qw(2MB 8MB 64MB)],
	max_wal_size => [qw(8MB 256MB)],
	checkpoint_flush_after => [qw(0 0 256kB)],
	backend_flush_after => [qw(0 0 256kB)],
	bgwriter_flush_after => [qw(0 512kB)],
	bgwriter_lru_maxpages => [ 0, 100 ],
	io_method => [qw(sync worker)]);

# In their stead: checkpoints that are driven, and paced, by WAL.
my %STAGGERED_CHOICES = (
	'bulk_io.elevator' => ['partitioned'],
	'bulk_io.stagger_fpw' => ['on'],
	'bulk_io.partitions' => [ 2, 16, 64 ],
	wal_level => ['replica'],
	wal_log_hints => ['on'],
	max_wal_size => [qw(4MB 8MB 16MB)]);

# On an unpatched server: spread checkpoints that the worker soon brings to an end.
my %UNPATCHED_CHOICES = (
	'bulk_io.elevator' => [BulkIO::Cluster::ELEVATORS],
	'bulk_io.min_write_rate' => [qw(50MB 500MB)],
	'bulk_io.write_behind' => ['off'],
	'bulk_io.readahead' => ['os'],
	shared_buffers => [qw(8MB 64MB)]);

my %FIRST_VERSIONS = (debug_io_direct => 16, io_method => 18);

sub _pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

# The injection points that these settings lead to.
sub _points
{
	my ($settings) = @_;
	my @points = qw(checkpoint-begin before-sync);

	return @points if $settings->{'bulk_io.elevator'} eq 'off';
	push @points, qw(checkpoint-planned run-copied run-written);
	push @points, qw(writeback-started writeback-waited)
	  if !$settings->{debug_io_direct} && ($settings->{'bulk_io.yield'} eq 'on' || $settings->{'bulk_io.max_write_rate'});

	return @points if $settings->{'bulk_io.engine'} !~ /auto|libaio/;
	push @points, qw(fsync-submitted after-sync);
	push @points, 'run-submitted' if $settings->{debug_io_direct};
	return @points;
}

sub _draw
{
	my ($seed, $major, %options) = @_;
	my %choices = (%CHOICES, $options{staggered} ? %STAGGERED_CHOICES : (), $options{unpatched} ? %UNPATCHED_CHOICES : ());

	delete @choices{ grep { $FIRST_VERSIONS{$_} > $major } keys %FIRST_VERSIONS };

	# The first numbers of neighbouring seeds are alike.
	srand $seed;
	srand int rand 2**31;
	my %settings = map { $_ => _pick(@{ $choices{$_} }) } sort keys %choices;
	my %round = (
		settings => \%settings,
		host => (sort keys %{ BulkIO::Cluster->HOSTS })[ $seed / 2 % 3 ],
		checksums => _pick(1, 1, 0),

		# Early writeback and the making of WAL files begin after a second of clients.
		seconds => ($seed % 5 < 2 ? 1.8 : 0.4) + rand 0.8,
		checkpoint_pause => _pick(0, 0.05, 0.3),
		point => _pick('', 'bulk-io-' . _pick(_points(\%settings))));

	# Three rounds in four force no checkpoint, so recovery must start from the worker's.
	@round{qw(major point only_spread signal)} = ($major, '', $seed % 4 != 0, _pick('', '', 'TERM', 'STOP'))
	  if $options{unpatched};
	return \%round unless $options{staggered};

	# Two rounds in three force no checkpoint, so recovery must find a staggered one.
	$round{only_staggered} = $seed % 3 != 0;
	$round{point} = _pick($round{point}, $round{point}, qw(stagger-before-raise stagger-before-marker));
	return \%round;
}

sub _describe
{
	my ($round) = @_;
	my %all = (%$round, %{ $round->{settings} });
	return join ' ', map { "$_=$all{$_}" } grep { !ref $all{$_} } sort keys %all;
}

# What a failed program printed; nothing if it succeeded.
sub _complaints
{
	my @command = @_;
	my $output = '';
	return if IPC::Run::run(\@command, '>&' => \$output);
	return "$command[0]: $output";
}

sub _set_checksums
{
	my ($node, $wanted) = @_;

	system_or_bail($node->installed_command('pg_checksums'), '--no-sync',
		$wanted ? '--enable' : '--disable',
		$node->data_dir)
	  if $wanted != ($node->{checksums} // 1);
	$node->{checksums} = $wanted;
	return;
}

# Whoever waits at the point can block this session too, hence the timeout.
sub _reach
{
	my ($node, $point) = @_;
	my $timed_out;
	my $status = $node->psql(
		'postgres',
		qq{SET statement_timeout = '2s';
		SELECT injection_points_attach('$point', 'wait') \\gset
		DO \$\$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE wait_event = '$point') LOOP
				PERFORM pg_sleep(0.005), pg_stat_clear_snapshot();
			END LOOP;
		END \$\$},
		timeout => 3,
		timed_out => \$timed_out);
	return !$timed_out && $status == 0;
}

# Let the worker see a checkpoint through, and then signal it in the middle of
# another.  Returns where the round has got to.
sub _disturb_worker
{
	my ($node, $round) = @_;
	my $worker = $node->worker_pid;
	my $is_workers = 'requested_by IS NULL';

	return 'a random time' unless $round->{only_spread};
	$node->wait_until("bool_or(buffers_written > 0) FROM bulk_io_checkpoints WHERE $is_workers AND started_at > pg_postmaster_start_time()");
	return 'a random time' unless $round->{signal};

	$node->sql(
		qq{SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s';
		DO \$\$ BEGIN
			WHILE NOT EXISTS (SELECT FROM bulk_io_progress WHERE $is_workers AND buffers_done < buffers_total) LOOP
				PERFORM pg_sleep(0.001);
			END LOOP;
		END \$\$;
		COPY (SELECT WHERE false) TO PROGRAM 'kill -$round->{signal} $worker'});

	# A stopped worker may own a buffer's I/O, and core would wait for that.
	$round->{signal} eq 'STOP' ? sleep 0.3 : $node->checkpoint(elevator => 'off');
	return "SIG$round->{signal} to the worker";
}

# Returns where the power was cut, and then all that went wrong.
sub _play
{
	my ($node, $workload, $round) = @_;
	my $offset = -s $node->logfile;

	_set_checksums($node, $round->{checksums});
	$node->{filter} = BulkIO::Cluster->HOSTS->{ $round->{host} };
	start_with($node, %{ $round->{settings} });
	$workload->allow_cloning(!$round->{only_staggered} && !$round->{only_spread});
	$workload->start(
		$round->{settings}{'bulk_io.stagger_fpw'} || $round->{only_spread} ? () : "CHECKPOINT; SELECT pg_sleep($round->{checkpoint_pause})",
		$round->{major} ? 'SELECT time_out(), pg_sleep(0.1)' : (),
		$round->{only_spread} ? () : "SELECT bulk_io_flush('ledger1'), pg_sleep(0.05), bulk_io_flush(), pg_sleep(0.1)");
	sleep $round->{seconds};
	$node->wait_until('bool_or(staggered) FROM bulk_io_checkpoints WHERE started_at > pg_postmaster_start_time()')
	  if $round->{only_staggered};
	$round->{at_work} = [ features_at_work($node) ];
	my $where =
		$round->{major} ? _disturb_worker($node, $round)
	  : $round->{point} && _reach($node, $round->{point}) ? $round->{point}
	  : 'a random time';
	cut_power($node);

	my @problems = $workload->finish;
	return ($where, @problems, 'the server does not start')
	  unless $node->start(fail_ok => 1);

	push @problems, 'recovery did not start from a staggered checkpoint'
	  if $round->{only_staggered} && !$node->log_contains(qr/recovery starts from a staggered/, $offset);
	push @problems, $workload->differences,
	  _complaints(qw(pg_amcheck --heapallindexed),
		'--host' => $node->host,
		'--port' => $node->port,
		'postgres');
	$node->stop;

	# A cut in CREATE DATABASE can leave this file of core's, whose name pg_checksums rejects.
	unlink glob $node->data_dir . '/base/*/pg_filenode.map.tmp';
	push @problems, _complaints($node->installed_command('pg_checksums'), '--check', $node->data_dir)
	  if $round->{checksums};
	push @problems, grep { /TRAP:|PANIC:|terminated by signal|invalid page/ }
	  split /\n/, slurp_file($node->logfile, $offset);
	return ($where, @problems);
}

# Options: staggered; or unpatched, the prefixes of servers that take turns.
sub run
{
	my ($default_seed, %options) = @_;
	my $long = $ENV{BULK_IO_LONG};
	my $rounds = ceil(($ENV{BULK_IO_POWER_LOSSES} || ($long ? 500 : 24)) / 2);
	my $first = $ENV{BULK_IO_SEED} // ($long ? int rand 1e9 : $default_seed);
	my ($node, $workload, %cuts, %at_work);
	my $commits = 0;
	my @servers = @{ $options{unpatched} // [ $options{staggered} ? $ENV{BULK_IO_STAGGER} : undef ] };
	my $turns = @servers * ceil($rounds / @servers / ROUNDS_PER_CLUSTER);
	my $per_cluster = ceil($rounds / $turns);

	diag "$rounds power losses, from BULK_IO_SEED=$first";
	for my $seed ($first .. $first + $rounds - 1)
	{
		if (($seed - $first) % $per_cluster == 0)
		{
			push @servers, shift @servers;
			$node = launch_on_disk("from_$seed", stock => !!$options{unpatched}, prefix => $servers[-1]);
			$workload = BulkIO::Workload->new($node);
			$node->stop;
		}

		my $round = _draw($seed, $node->major, %options);
		my $before = $workload->commits;
		note "seed $seed: " . _describe($round);
		my ($where, @problems) = _play($node, $workload, $round);
		$cuts{$where}++;
		$at_work{$_}++ for @{ $round->{at_work} };
		$commits += $workload->commits - $before;
		next if ok(!@problems, "seed $seed: nothing is lost in a cut at $where");

		diag join "\n", "BULK_IO_SEED=$seed " . _describe($round), @problems;
		last;
	}

	cmp_ok($commits, '>', 0, 'there were commits to lose');
	diag "$commits commits checked; cuts at ",
	  join ', ', map { "$_: $cuts{$_}" } sort keys %cuts;
	diag "$_ had been at work in $at_work{$_} rounds" for sort keys %at_work;
	return;
}

1;
