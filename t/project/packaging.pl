# What can be told without building: which servers are refused, and that the descriptions agree.
use strict;
use warnings FATAL => 'all';

use File::Spec;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());

# Otherwise meson picks ccache, whose cache may be another account's.
local $ENV{CC} = 'cc';

# Write a program that prints these lines; returns its path.
sub program
{
	my ($name, @lines) = @_;
	my $path = "$scratch/$name";

	unlink $path;
	append_to_file($path, join("\n", '#!/bin/sh', 'cat <<END', @lines, "END\n"));
	chmod 0755, $path or die "could not make $path executable: $!";
	return $path;
}

for my $version ('14.9', '19devel', '19.1 (Vendor 18.04)')
{
	my $pg_config = program('pg_config', "PostgreSQL $version");
	my $refusal = qr/needs PostgreSQL 15 to 18, but \S+ is PostgreSQL \Q$version\E; /;

	command_fails_like([ 'make', '-s', "PG_CONFIG=$pg_config" ], qr/\A.*${refusal}run "make PG_CONFIG=.*\n\z/, "make refuses $version, in one line");
	command_checks_all([ 'meson', 'setup', "$scratch/meson", "-Dpg_config=$pg_config" ], 1, [qr/$refusal.*-Dpg_config=/], [], 'so does meson');
}

# Machines that have these packages.
SKIP:
{
	skip 'this is not a release of Debian', 1 unless slurp_file('/etc/os-release') =~ /^VERSION_CODENAME=\w/m;
	local $ENV{PATH} = "$scratch:$ENV{PATH}";
	my @build = ('scripts/build-debs', '--installed');
	my $output = "$scratch/debs";

	program('dpkg-query', 'installed postgresql-server-dev-all', 'not-installed postgresql-server-dev-17');
	command_fails_like([ @build, $output ], qr/error: no server headers are installed/, 'build-debs needs headers');

	program('dpkg-query', map { "installed postgresql-server-dev-$_" } 19, 14);
	command_fails_like([ @build, $output ], qr/\A.*needs PostgreSQL 15 to 18, and has not been ported to 14 19\n\z/,
		'and refuses other versions, in one line');
	command_fails_like([ @build, @$_, $output ], qr/error: --installed .* takes no other option/, "--installed refuses $_->[0]")
	  for ['--stock'], ['--stagger'], [qw(--suite trixie)];
	ok(!-e $output, 'nothing was made');

	program('dpkg-query', map { "installed postgresql-server-dev-$_" } 14, 16);
	command_fails_like([ @build, "$scratch/pg_config/debs" ], qr/\ALeaving out PostgreSQL 14, .*\n.*error: cannot write to/,
		'beside a ported version, another is only left out');
}

my $meta = decode_json(slurp_file('META.json'));
my $spec = slurp_file('packaging/rpm/bulk_io_elevator.spec');
my ($summary) = $spec =~ /^Summary: +(.+)/m;
my ($oldest, $too_new) = $meta->{prereqs}{runtime}{requires}{PostgreSQL} =~ /(\d+)\.0\.0/g;

is(slurp_file('packaging/debian/pgversions'), join('', map { "$_\n" } $oldest .. $too_new - 1), "the Debian packages have META.json's servers");
like($spec, qr/^Version: +\Q$meta->{version}\E$/m, "the RPM has META.json's version");
like(slurp_file('bulk_io_elevator.control'), qr/^comment = '\Q$meta->{abstract}\E'$/m, "the control file has META.json's abstract");
like($meta->{abstract}, qr/^\Q$summary/, "which begins with the RPM's summary");
like(slurp_file($_), qr/\Q$summary\E"?$/m, "$_ has that summary") for qw(Makefile packaging/debian/control.in);
like(slurp_file($_), qr/release status is $meta->{release_status}\./, "$_ has META.json's status")
  for qw(packaging/debian/control.in packaging/rpm/bulk_io_elevator.spec);

done_testing();
