# PostgreSQL's recovery suite, without the extension and with it.
#
#   BULK_IO_RECOVERY_TESTS  a shell pattern of the tests to run; all by default
use strict;
use warnings FATAL => 'all';

use BulkIO::CoreSuites qw(chosen extension_settings);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

my $tests = "$ENV{BULK_IO_TREE}/src/test";
my $pattern = $ENV{BULK_IO_RECOVERY_TESTS} // '*';

# A test that preloads a library of its own would displace ours.
sub keep_preloaded
{
	my ($file) = @_;
	my $text = slurp_file($file);

	$text =~ s/(shared_preload_libraries\s*=\s*)'?(\w+)'?(?=["\n])/$1'bulk_io_elevator,$2'/g
	  or return;
	unlink $file;
	append_to_file($file, $text);
	return;
}

for my $case (chosen('unloaded', 'preloaded'))
{
	my $folder = PostgreSQL::Test::Utils::tempdir;
	my %settings = $case eq 'preloaded' ? extension_settings() : ();

	system_or_bail('cp', '-R', "$tests/recovery", $folder);
	symlink "$tests/regress", "$folder/regress" or die "could not link: $!";
	append_to_file("$folder/extra.conf",
		join '', map { "$_ = '$settings{$_}'\n" } sort keys %settings);
	my @files = glob "$folder/recovery/t/$pattern.pl";
	if (%settings)
	{
		keep_preloaded($_) for @files;
	}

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
}

done_testing();
