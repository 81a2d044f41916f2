# Build the Debian packages, and use them on a throwaway system as docs/install.md says.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

my $folder = $ENV{BULK_IO_DEBS};
unless ($folder)
{
	local $ENV{DEB_BUILD_OPTIONS} = $ENV{DEB_BUILD_OPTIONS} // 'nocheck noopt noautodbgsym';
	local $ENV{DEB_BUILD_PROFILES} = $ENV{DEB_BUILD_PROFILES} // 'nodoc pkg.postgresql.nollvm';
	$folder = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()) . '/the packages';
	run_log([ 'scripts/build-debs', $folder ]) or die 'the build failed';
}
my @files = grep { /\.deb$/ } slurp_dir($folder);
my ($suite, $staggers) = map { /^postgresql-18_.*\+bulkio\d{12}\.([a-z]+)(\.stagger)?_/ } @files
  or die "$folder has no packages from scripts/build-debs";
my $root = BulkIO::DebianRoot->new($suite, map { "$folder/$_" } @files);

my $packages = '$(find /debs -name "postgresql-*common*.deb") /debs/libpq5_*.deb /debs/postgresql-client-18_*.deb'
  . ' /debs/postgresql-18_*.deb /debs/postgresql-18-bulk-io-elevator_*.deb';

# Older releases of Debian have no PostgreSQL 18 to come from, or go back to.
my ($stock) = $root->online('apt-cache show postgresql-18 || true') =~ /^Version: (\S+)/m;
$root->online('apt-get install -y systemd apt-utils' . ($stock ? ' postgresql-18' : ''));
$root->online("apt-get install -y --download-only $packages");

$root->add_file(
	'/elevator.sql', q{
	CREATE EXTENSION bulk_io_elevator;
	CREATE TABLE t AS SELECT generate_series(1, 100000);
	SET bulk_io.elevator = 'sorted';
	SET bulk_io.yield = off;
	CHECKPOINT;
	SELECT elevator, buffers_written > 400, writes < 100 FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1;
	SELECT * FROM bulk_io_status();});

SKIP:
{
	skip 'the emulated machine is an amd64', 1 unless $root->online('dpkg --print-architecture') =~ /^amd64$/m;

	my $define = q{sql() { label=$1; shift; runuser -u postgres -- psql -At -v ON_ERROR_STOP=1 "$@" >/rows; sed "s/^/$label: /" /rows; }};
	my $before = q{sql before -c 'CREATE TABLE kept AS SELECT generate_series(1, 1000) n' -c 'SHOW server_version'};
	my $over = qq{apt-get install -y $packages
		sql over -c 'SHOW server_version'
		pg_conftool 18 main set shared_preload_libraries bulk_io_elevator
		systemctl restart postgresql\@18-main
		sql main -f /elevator.sql
		pg_createcluster 18 lift -o shared_preload_libraries=bulk_io_elevator
		systemctl start postgresql\@18-lift
		sql lift --cluster 18/lift -f /elevator.sql
		echo units: \$(systemctl is-active postgresql\@18-main postgresql\@18-lift)
		pg_dropcluster --stop 18 lift};
	my $back = $stock && qq{sql drop -c 'DROP EXTENSION bulk_io_elevator'
		pg_conftool 18 main remove shared_preload_libraries
		apt-get purge -y postgresql-18-bulk-io-elevator
		apt-get install -y --allow-downgrades libpq5=$stock postgresql-client-18=$stock postgresql-18=$stock
		sql back -c "SELECT current_setting('server_version'), sum(n), (SELECT count(*) FROM t) FROM kept"};
	my $output = $root->booted(join "\n", $define, $stock ? ($before, $over, $back) : $over);

	like($output, qr/^over: 18\.\d+ \(Debian \S+\+bulkio\d{12}\.$suite/m, 'once installed, the patched server is running');
	like($output, qr/^main: sorted\|t\|t$/m, 'the usual cluster sorts and combines its checkpoint');
	like($output, qr/^lift: sorted\|t\|t$/m, 'so does one from pg_createcluster');
	like($output, qr/^units: active active$/m, 'both under systemd');
	like($output, qr/^lift: libaio\|t\|It overlaps fsyncs/m, 'libaio is built in');
	is($output =~ /^lift: core_stagger\|t/m ? '.stagger' : undef, $staggers, 'the version tells of the second patch');

	skip "$suite has no PostgreSQL 18 of its own", 1 unless $stock;
	like($output, qr/^before: \S+ \(Debian \Q$stock\E\)$/m, 'the cluster began on stock');
	like($output, qr/^back: \S+ \(Debian \Q$stock\E\)\|500500\|100000$/m, 'and is back on it, with all its rows');
}

# A newer, unpatched release appears in a repository.
$root->offline(
	"apt-get install -y $packages" . '
	mkdir -p /repo/p/DEBIAN; cd /repo
	for name in postgresql-18 postgresql-client-18; do
		printf "Package: $name\nVersion: 18.99-1\nArchitecture: all\nMaintainer: test\nDescription: test\n" >p/DEBIAN/control
		dpkg-deb --build p .
	done
	apt-ftparchive packages . >Packages
	echo "deb [trusted=yes] file:/repo ./" >/etc/apt/sources.list; apt-get update');
unlike($root->offline('apt-get -s dist-upgrade'), qr/^(Inst|Remv) /m, 'apt keeps the patched server');
like($root->offline('apt-get purge -y postgresql-18-bulk-io-elevator; apt-get -s dist-upgrade'),
	qr/^Inst postgresql-18 .*18\.99/m, 'until the extension is purged');

done_testing();
