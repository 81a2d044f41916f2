# Running PostgreSQL's own suites on the patched server.
package BulkIO::CoreSuites;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Exporter 'import';
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(chosen extension_settings run_schedule);

# Those of these cases that $BULK_IO_ONLY, a regular expression, selects.
sub chosen
{
	my @cases = @_;
	my $pattern = $ENV{BULK_IO_ONLY} // '';
	my @chosen = grep { /(?:$pattern)/ } @cases;

	plan skip_all => "BULK_IO_ONLY selects none of: @cases" unless @chosen;
	return @chosen;
}

sub extension_settings
{
	return (
		shared_preload_libraries => 'bulk_io_elevator',
		'bulk_io.write_behind' => 'on',
		'bulk_io.cleaner' => 'on');
}

# Each elevator takes another engine, so that all are covered.
my %ENGINES = (
	fifo => 'single',
	sorted => 'vectored',
	tablespace_rr => 'auto',
	partitioned => 'libaio');

# A small pool and little WAL keep checkpoints and the cleaner at work.  At some
# sizes, 32MB among them, COPY lays rows out otherwise than select_views expects.
sub _start
{
	my ($case) = @_;
	my $staggered = $case eq 'staggered';
	my %settings = (
		shared_preload_libraries => '',
		autovacuum => 'on',
		bgwriter_lru_maxpages => 100,
		wal_level => 'replica',
		log_statement => 'none',
		max_prepared_transactions => 2,
		max_wal_size => '64MB',
		checkpoint_timeout => 30,
		synchronize_seqscans => 'off',
		shared_buffers => '8MB');

	%settings = (%settings, extension_settings(), BulkIO::Cluster->engine_settings($ENGINES{$case}), 'bulk_io.elevator' => $case)
	  if $ENGINES{$case};
	%settings = (
		%settings, extension_settings(),
		max_wal_size => '4MB',
		min_wal_size => '2MB',
		'bulk_io.elevator' => 'partitioned',
		'bulk_io.stagger_fpw' => 'on') if $staggered;
	return BulkIO::Cluster->launch($case,
		settings => \%settings,
		$staggered ? (stagger => 1, init => [ extra => ['--wal-segsize=1'] ]) : ());
}

# Run the schedule in src/test/FOLDER without the extension, under each
# elevator, and with staggered checkpoints.
sub run_schedule
{
	my ($folder, $driver, $schedule) = @_;
	my $source = "$ENV{BULK_IO_TREE}/src/test/$folder";

	for my $case (chosen('unloaded', BulkIO::Cluster::ELEVATORS, 'staggered'))
	{
		my $node = _start($case);
		my $output = "$ENV{TESTLOGDIR}/${folder}_$case";
		my $status = system_log(
			"$source/$driver", '--bindir=',
			'--host=' . $node->host, '--port=' . $node->port,
			"--dlpath=$source", "--inputdir=$source",
			"--expecteddir=$source", "--outputdir=$output",
			"--schedule=$source/$schedule");
		is($status, 0, "$case: the $folder suite passes")
		  or diag slurp_file("$output/regression.diffs");

		if ($case ne 'unloaded')
		{
			my $condition = $case eq 'staggered' ? 'staggered' : "elevator = '$case'";

			cmp_ok(
				$node->sql(
					"SELECT coalesce(sum(buffers_written), 0) FROM bulk_io_checkpoints WHERE $condition"
				),
				'>', 0,
				"$case: such checkpoints wrote pages meanwhile");
		}
		$node->stop;
		ok(!$node->log_contains(qr/TRAP:|PANIC:|resource was not closed/),
			"$case: no failed assertion or leaked resource");
	}
	return;
}

1;
