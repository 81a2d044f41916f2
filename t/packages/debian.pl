# Build the Debian packages, install them into a throwaway root, and run an elevator there.
# Needs root and a Debian mirror.
use strict;
use warnings FATAL => 'all';

use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
local $ENV{ROOT} = "$scratch/root";

# Run shell code with the scripts' functions; returns its output.
sub outside
{
	my ($code, @arguments) = @_;
	my $output;
	IPC::Run::run([ 'bash', '-c', "source scripts/lib/build.sh; source scripts/lib/root.sh; $code", 'bash', @arguments ],
		'<', \undef, '>&', \$output) or die "$code @arguments failed: $output";
	note $output;
	return $output;
}

sub online { my ($code) = @_; return outside('in_root sh -ec "$1"', $code); }

# The cluster's port must not be one of this machine's.
sub offline
{
	my ($code) = @_;
	return outside('in_root unshare --net sh -ec "$1"', "ip link set lo up; $code");
}

{
	local $ENV{DEB_BUILD_OPTIONS} = $ENV{DEB_BUILD_OPTIONS} // 'nocheck noopt noautodbgsym';
	local $ENV{DEB_BUILD_PROFILES} = $ENV{DEB_BUILD_PROFILES} // 'nodoc pkg.postgresql.nollvm';
	system_or_bail('scripts/build-debs', "$scratch/the packages");
}
outside('bootstrap_root "$(debian_suite)" "$(debian_mirror)"; mv "$1" "$ROOT/debs"', "$scratch/the packages");

# As in docs/install.md.
my $packages = '$(find /debs -name "postgresql-*common*.deb") /debs/libpq5_*.deb /debs/postgresql-client-18_*.deb'
  . ' /debs/postgresql-18_*.deb /debs/postgresql-18-bulk-io-elevator_*.deb';
online("apt-get install -y iproute2 systemd apt-utils; apt-get install -y --download-only $packages");
offline("apt-get install -y $packages");
like(offline('pg_lsclusters'), qr/^18 +main +5432 /m, 'installing creates the usual cluster');

append_to_file(
	"$ENV{ROOT}/elevator.sql", q{
	CREATE EXTENSION bulk_io_elevator;
	SELECT version();
	CREATE TABLE t AS SELECT generate_series(1, 100000);
	SET bulk_io.elevator = 'sorted';
	CHECKPOINT;
	SELECT elevator, buffers_written > 400, writes < 100 FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1;
	SELECT 'libaio: ' || detail FROM bulk_io_status() WHERE feature = 'libaio';});
chmod 0644, "$ENV{ROOT}/elevator.sql" or die "could not make it readable: $!";

# Booting systemd would need the machine's cgroups, so run the unit's own commands.
my $unit = slurp_file("$ENV{ROOT}/lib/systemd/system/postgresql\@.service") =~ s/%i/18-lift/gr;
my ($start, $stop) = map { $unit =~ /^$_=-?(.*)/m } qw(ExecStart ExecStop);
my $output = offline(
	"pg_createcluster 18 lift; pg_conftool 18 lift set shared_preload_libraries bulk_io_elevator
	$start; runuser -u postgres -- psql --cluster 18/lift -At -v ON_ERROR_STOP=1 -f /elevator.sql; $stop");
like($output, qr/^PostgreSQL 18\.\d+ \(Debian \S+\+bulkio\d{12}\.[a-z]+\)/m, 'the version tells of the patch');
like($output, qr/^sorted\|t\|t$/m, 'a new cluster sorts and combines its checkpoint');
like($output, qr/^libaio: .*debug_io_direct/m, 'with libaio built in');
like(
	offline('mkdir /units; /lib/systemd/system-generators/postgresql-generator /units; ls /units/*
		systemd-analyze verify --man=no postgresql@18-lift.service'),
	qr/^postgresql\@18-lift.service$/m, 'systemd has a valid unit for it, to start at boot');

# A newer, unpatched release appears in a repository.
offline(
	'mkdir -p /repo/p/DEBIAN; cd /repo
	for name in postgresql-18 postgresql-client-18; do
		printf "Package: $name\nVersion: 18.99-1\nArchitecture: all\nMaintainer: test\nDescription: test\n" >p/DEBIAN/control
		dpkg-deb --build p .
	done
	apt-ftparchive packages . >Packages
	echo "deb [trusted=yes] file:/repo ./" >/etc/apt/sources.list; apt-get update');
unlike(offline('apt-get -s dist-upgrade'), qr/^(Inst|Remv) /m, 'apt keeps the patched server');
like(offline('apt-get purge -y postgresql-18-bulk-io-elevator; apt-get -s dist-upgrade'),
	qr/^Inst postgresql-18 .*18\.99/m, 'until the extension is purged');

done_testing();
