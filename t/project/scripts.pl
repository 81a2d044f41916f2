# Getting packages and the server's source, and regenerating the patches.
use strict;
use warnings FATAL => 'all';

use Digest::SHA qw(sha256_hex);
use File::Spec;
use List::Util qw(uniq);
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $patch = slurp_file('core-hook.patch');
my @files = $patch =~ m{^\+\+\+ b/(\S+)}mg;

cmp_ok(scalar(() = $patch =~ /^\+(?!\+\+ )/mg), '<=', 200, 'the patch adds at most 200 lines');
is(scalar(() = $patch =~ /^-(?!-- )/mg), 0, 'and removes none');

# A machine that has none of the packages, and a sudo that refuses.
{
	mkdir "$scratch/bin";
	append_to_file("$scratch/bin/$_", "#!/bin/sh\nexit 1\n") for qw(dpkg-query sudo);
	chmod 0755, glob "$scratch/bin/*" or die "could not make them executable: $!";
	local $ENV{PATH} = "$scratch/bin:$ENV{PATH}";
	my %needs = (
		demo => 'gcc .*libaio-dev',
		'demo --patched' => 'bison .*libaio-dev',
		test => 'bison .*shellcheck .*xfsprogs .*libkrb5-dev',
		lint => 'bison .*shellcheck',
		bench => 'bison .*fio');
	command_fails_like([ split / /, "scripts/$_" ], qr/have root run:\s+apt-get install .*$needs{$_}/,
		"$_ names all that is missing in one command")
	  for sort keys %needs;
}

# Enough of a source tree for the patch, before and after.
for my $tree (qw(edited postgresql-18.0))
{
	mkdir "$scratch/$tree";
	system_or_bail('env', '-C', $ENV{BULK_IO_TREE}, qw(cp --parents configure), @files, "$scratch/$tree");
}
system_or_bail(qw(patch -R -p1 --fuzz=0 --no-backup-if-mismatch -d), "$scratch/postgresql-18.0",
	'-i', File::Spec->rel2abs('core-hook.patch'));
my $tarball = "$scratch/postgresql-18.0.tar.bz2";
system_or_bail('tar', '-C', $scratch, '-cjf', $tarball, 'postgresql-18.0');

local $ENV{BULK_IO_CACHE} = "$scratch/cache";
local $ENV{BULK_IO_DOWNLOAD_URL} = "file://$tarball";
delete local $ENV{BULK_IO_SOURCE};
my @regenerate = ('scripts/make-patch', '--output', "$scratch/new.patch", "$scratch/edited");

append_to_file("$tarball.sha256", sha256_hex('something else') . "  postgresql-18.0.tar.bz2\n");
command_fails_like(\@regenerate, qr/does not match its checksum/, 'a download with a wrong checksum is refused');
is_deeply([ glob "$scratch/cache/source/*" ], [], 'and not kept');

unlink "$tarball.sha256";
append_to_file("$tarball.sha256", sha256_hex(slurp_file($tarball)) . "  postgresql-18.0.tar.bz2\n");

# Line numbers move with the minor release.
for my $source ([], [ '--source', $tarball ], [ '--source', "$scratch/postgresql-18.0" ])
{
	unlink "$scratch/new.patch";
	command_ok([ @regenerate, @$source ], 'source from ' . ($source->[1] // 'a download'));
	is(slurp_file("$scratch/new.patch") =~ s/^@@.*//mgr, $patch =~ s/^@@.*//mgr, 'gives the same patch');
}

command_fails_like([ @regenerate, '--source', "$scratch/missing" ], qr/does not exist/, 'a missing source is refused');
command_fails_like([ @regenerate, '--source', 'examples' ], qr/not the source of PostgreSQL 18/, 'so is a wrong one');

# The second patch is what a tree has beyond the first.
my $second = slurp_file('core-stagger.patch');
my @all_files = (@files, $second =~ m{^\+\+\+ b/(\S+)}mg);
for my $tree (qw(both neither))
{
	mkdir "$scratch/$tree";
	system_or_bail('env', '-C', $ENV{BULK_IO_STAGGER_TREE}, qw(cp --parents configure), uniq(@all_files), "$scratch/$tree");
}
system_or_bail(qw(patch -R -E -p1 --fuzz=0 --no-backup-if-mismatch -d), "$scratch/neither", '-i', File::Spec->rel2abs($_))
  for qw(core-stagger.patch core-hook.patch);
command_ok([ @regenerate, '--stagger', '--source', "$scratch/neither", "$scratch/both" ], '--stagger');
is(slurp_file("$scratch/new.patch") =~ s/^@@.*//mgr, $second =~ s/^@@.*//mgr, 'gives the second patch');

append_to_file("$scratch/edited/$files[0]", "\n" x 200);
command_fails_like(\@regenerate, qr/the limit is 200/, 'and a patch that has grown too large');

done_testing();
