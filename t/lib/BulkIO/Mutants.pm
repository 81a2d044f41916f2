# The tests must notice a missing safeguard.  A mutant is a server with one
# taken out, and names the test that must then fail, and how.
package BulkIO::Mutants;

use strict;
use warnings FATAL => 'all';

use BulkIO::CoreSuites qw(chosen);
use BulkIO::ServerVariant qw(check_edits library_variant server_variant);
use Exporter 'import';
use File::Basename qw(dirname);
use File::Path qw(remove_tree);
use IPC::Run;
use List::Util qw(first);
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(run_mutants);

# Only failures go to standard error.
sub _first_failure
{
	my ($name, $script, $case) = @_;
	my $failure = '';
	local $ENV{TESTDATADIR} = PostgreSQL::Test::Utils::tempdir;
	local $ENV{TESTLOGDIR} = "$ENV{TESTLOGDIR}/mutant_" . $name =~ s/\W+/_/gr;
	local $ENV{BULK_IO_SHARED} = $ENV{TESTDATADIR};
	local $ENV{BULK_IO_ONLY} = defined $case ? "^\Q$case\E\$" : '';

	IPC::Run::run([ $^X, '-MBulkIO::FailFast', $script ], '>' => '/dev/null', '2>' => \$failure);
	remove_tree($ENV{TESTDATADIR});
	return $failure;
}

# Returns the mutant's folder, and the variables that make a test use it.
sub _build
{
	my ($test, $case, @edits) = @_;

	if ($test =~ m{^unpatched/})
	{
		my $server = $ENV{"BULK_IO_STOCK_$case"} or return;
		my $folder = library_variant($server, @edits);
		return ($folder, BULK_IO_STOCK => $server, BULK_IO_LIBRARY_FOLDER => $folder);
	}

	my ($bindir) = run_command([ 'pg_config', '--bindir' ]);
	my $staggers = $test =~ m{^stagger/};
	my $prefix = server_variant($staggers ? $ENV{BULK_IO_STAGGER} : dirname($bindir), @edits);
	return ($prefix, $staggers ? (BULK_IO_STAGGER => $prefix) : (PATH => "$prefix/bin:$ENV{PATH}"));
}

# Each mutant is
#   name => [file, text, replacement, ..., test, the first check in it that must fail]
# with one or more edits as for server_variant().  A test under t/stagger runs
# on a mutant of $BULK_IO_STAGGER, and any other on one of the default server.
# After a space, the test may name the only one of its cases to run.  One under
# t/unpatched names there the version whose server it runs on.
sub run_mutants
{
	my (%mutants) = @_;

	for my $name (chosen(sort keys %mutants))
	{
		my @words = @{ $mutants{$name} };
		my $symptom = pop @words;
		my ($test, $case) = split / /, pop @words, 2;
		my @edits = map { [ splice @words, 0, 3 ] } 1 .. @words / 3;
		my $script = first { -e } "t/$test.pl", "t/faults/$test.pl", glob "t/*/$test.pl";

		if ($ENV{BULK_IO_PATTERNS_ONLY})
		{
			is(eval { check_edits(@edits); 1 } ? $script && '' : $@, '', "$name: it still fits the source, and has its test");
			next;
		}
		my ($folder, %environment) = _build($test, $case, @edits);

	  SKIP:
		{
			skip "$name: there is no PostgreSQL $case", 1 unless $folder;
			local @ENV{ keys %environment } = values %environment;
			like(_first_failure($name, $script, $case), qr/Failed test '.*\Q$symptom\E/, "$name: $script catches it");
			remove_tree(dirname($folder));
		}
	}
	return;
}

1;
