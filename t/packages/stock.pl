# Build the package for Debian's own server, and use it on a throwaway system as docs/install.md says.
# Then install from a clone instead.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use BulkIO::Installed qw(backup_ok main_job_ok monitoring_ok);
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

my $folder = $ENV{BULK_IO_STOCK_DEBS};
unless ($folder)
{
	$folder = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()) . '/the package';
	# Bailing out would leave the other test's long build running.
	run_log([ 'scripts/build-debs', '--stock', $folder ]) or die 'the build failed';
}
my @files = grep { /\.deb$/ } slurp_dir($folder);
is_deeply([ grep { !/-bulk-io-elevator/ } @files ], [], 'no server is built');

my ($major, $suite) = map { /^postgresql-(\d+)-bulk-io-elevator_.*\.([a-z]+)_/ } @files;
my $root = BulkIO::DebianRoot->new($suite, map { "$folder/$_" } @files);
$root->online('apt-get install -y pgbackrest /debs/postgresql-*-bulk-io-elevator_*.deb');
$root->add_file(
	'/elevator.sql', q{
	CREATE EXTENSION bulk_io_elevator;
	CREATE TABLE t AS SELECT generate_series(1, 100000);
	SET bulk_io.elevator = 'sorted';
	CHECKPOINT;
	SELECT elevator, buffers_written > 400 FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1;
	SELECT feature, active FROM bulk_io_status();});

my $output = $root->offline(
	"pg_conftool $major main set shared_preload_libraries bulk_io_elevator
	pg_ctlcluster $major main start
	runuser -u postgres -- psql -At -v ON_ERROR_STOP=1 -f /elevator.sql
	pg_ctlcluster $major main stop");
like($output, qr/^sorted\|t$/m, 'the usual cluster gets its checkpoint from the extension');
like($output, qr/^checkpoints\|t$/m, 'and has the worker');
unlike($root->offline("dpkg -L postgresql-$major-bulk-io-elevator"), qr/preferences/, "the server's updates are not held back");

my $bindir = "/usr/lib/postgresql/$major/bin";
main_job_ok($root, $bindir, 'the package');
monitoring_ok($root->path("/usr/share/postgresql/$major/bulk_io_elevator"), 'the package');
backup_ok($root, $bindir, "pgBackRest on $major");

$root->do_without_llvm($major);
$root->online(
	"apt-get purge -y postgresql-$major-bulk-io-elevator
	apt-get install -y git gcc make libc6-dev libicu-dev libkrb5-dev libssl-dev postgresql-server-dev-$major");
ok(!-e $root->path("/usr/lib/postgresql/$major/lib/bulk_io_elevator.so"), 'the package is gone');

my $url = $root->add_repository;
my $make = "make -sC /clone -j\$(nproc) PG_CONFIG=$bindir/pg_config";
$root->offline("git clone -q $url /clone; $make install install-monitoring; rm -r /clone");
main_job_ok($root, $bindir, 'from a git URL');
monitoring_ok($root->path("/usr/share/postgresql/$major/bulk_io_elevator"), 'from a git URL');
is($root->offline("git clone -q $url /clone; $make uninstall uninstall-monitoring; find /usr ! -type d -path '*bulk_io*'"),
	'', 'uninstalling leaves no file');

done_testing();
