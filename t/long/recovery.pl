# PostgreSQL's recovery suite, without the extension, with it, and with its
# CHECKPOINT commands turned into staggered checkpoints.
#
#   BULK_IO_RECOVERY_TESTS  a shell pattern of the tests to run; all by default
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::CoreSuites qw(chosen extension_settings);
use BulkIO::Stagger qw(stagger_settings);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $tests = "$ENV{BULK_IO_TREE}/src/test";
my $pattern = $ENV{BULK_IO_RECOVERY_TESTS} // '*';

# A test that preloads a library of its own would displace ours.
sub keep_preloaded
{
	my ($file, $libraries) = @_;
	my $text = slurp_file($file);

	$text =~ s/(shared_preload_libraries\s*=\s*)'?(\w+)'?(?=["\n])/$1'$libraries,$2'/g
	  or return;
	unlink $file;
	append_to_file($file, $text);
	return;
}

# The suite copies this cluster in place of running initdb.
local $ENV{INITDB_TEMPLATE} = PostgreSQL::Test::Utils::tempdir;
system_or_bail(qw(initdb --no-sync --auth trust --pgdata), $ENV{INITDB_TEMPLATE});

sub settings_for
{
	my ($case) = @_;

	return () if $case eq 'unloaded';
	return extension_settings() if $case eq 'preloaded';
	return (extension_settings(), stagger_settings(),
		shared_preload_libraries => 'bulk_io_elevator,' . BulkIO::Cluster->library('timed_checkpoints'));
}

for my $case (chosen(qw(unloaded preloaded staggered)))
{
	my $folder = PostgreSQL::Test::Utils::tempdir;
	my %settings = settings_for($case);

	system_or_bail('cp', '-R', "$tests/recovery", $folder);
	symlink "$tests/regress", "$folder/regress" or die "could not link: $!";
	append_to_file("$folder/extra.conf",
		join '', map { "$_ = '$settings{$_}'\n" } sort keys %settings);
	my @files = glob "$folder/recovery/t/$pattern.pl";
	if (%settings)
	{
		keep_preloaded($_, $settings{shared_preload_libraries}) for @files;
	}

	local $ENV{PATH} = $case eq 'staggered' ? "$ENV{BULK_IO_STAGGER}/bin:$ENV{PATH}" : $ENV{PATH};
	local $ENV{TEMP_CONFIG} = "$folder/extra.conf";
	local $ENV{TESTDATADIR} = "$folder/data";
	local $ENV{TESTLOGDIR} = "$ENV{TESTLOGDIR}/recovery_$case";
	local $ENV{REGRESS_SHLIB} = "$tests/regress/regress.so";
	local $ENV{enable_injection_points} = 'yes';
	mkdir $_ for @ENV{qw(TESTDATADIR TESTLOGDIR)};

	my $output = '';
	ok( @files && IPC::Run::run(
			[ qw(prove --timer --jobs 3), @files ],
			'>&' => \$output,
			init => sub { chdir "$folder/recovery" or die "chdir: $!" }),
		"$case: the recovery suite passes") or diag $output;
	note $output;
	diag "$case: ", $output =~ /^(Files=\d+, Tests=\d+)/m;
	next if $case ne 'staggered';

	my $recoveries = grep { /recovery starts from a staggered checkpoint/ }
	  map { split /\n/, slurp_file($_) } glob "$ENV{TESTLOGDIR}/*.log";
	cmp_ok($recoveries, '>', 0, "$case: recoveries started from staggered checkpoints");
	diag "$case: $recoveries such recoveries";
}

done_testing();
