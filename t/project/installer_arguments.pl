# The scripts that build a server for real use refuse bad arguments before they start.
use strict;
use warnings FATAL => 'all';

use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $new = "$scratch/new";
append_to_file("$scratch/file", "Source: postgresql-17\n");
mkdir "$scratch/locked", 0555;

sub refused
{
	my ($script, $arguments, $message) = @_;
	command_fails_like([ "scripts/$script", @$arguments ], qr/^$script: error: .*\Q$message/m, "$script: $message");
	return;
}

for my $script (qw(build-debs install-server))
{
	command_like([ "scripts/$script", '--help' ], qr/^Usage: .*--stagger/m, "$script has help");
	refused($script, ['--stagger'], 'name a folder');
	refused($script, [ '--staggr', $new ], 'unknown option');
	refused($script, [ $new, $new ], 'name only one');
	refused($script, [$_], 'is in use') for $scratch, "$scratch/file";
}

refused('build-debs', [ $new, '--suite' ], 'needs a value');
refused('build-debs', [ '--suite', 'Debian 13', '--mirror', 'file:///m', $new ], 'not the name of a Debian release');
refused('build-debs', [ '--suite', 'trixie', '--mirror', 'nearby', $new ], 'is not a URL');
refused('build-debs', [ '--dsc', $_, $new ], 'not a .dsc file of postgresql-18') for "$scratch/file", "$scratch/missing";
refused('install-server', ["$scratch/two words"], 'cannot handle');
refused('install-server', ["$scratch/locked/pg"], 'cannot write to');
ok(!-e $new, 'and nothing was made');

# A tree with only the files of the first patch, and a configure that stops there.
my $tree = "$scratch/tree";
mkdir $tree;
system_or_bail('env', '-C', $ENV{BULK_IO_TREE}, qw(cp --parents), slurp_file('core-hook.patch') =~ m{^\+\+\+ b/(\S+)}mg, $tree);
system_or_bail(qw(patch -R -p1 --no-backup-if-mismatch -d), $tree, '-i', File::Spec->rel2abs('core-hook.patch'));
append_to_file("$tree/configure", "#!/bin/sh\nPACKAGE_VERSION='18.0'\nexit 1\n");
chmod 0755, "$tree/configure" or die "could not make it executable: $!";

local $ENV{TMPDIR} = $scratch;
refused('install-server', [ '--source', $tree, $new ], 'Configuring PostgreSQL failed');
refused('install-server', [ '--source', $tree, '--stagger', $new ], 'core-stagger.patch does not apply');
is_deeply([ glob "$new/*" ], [], 'a failure leaves the prefix empty');

done_testing();
