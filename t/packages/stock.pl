# Build the package for Debian's own server, and use it on a throwaway system as docs/install.md says.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

my $folder = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()) . '/the package';
# Bailing out would leave the other test's long build running.
run_log([ 'scripts/build-debs', '--stock', $folder ]) or die 'the build failed';
my @files = grep { /\.deb$/ } slurp_dir($folder);
is_deeply([ grep { !/-bulk-io-elevator/ } @files ], [], 'no server is built');

my ($major, $suite) = map { /^postgresql-(\d+)-bulk-io-elevator_.*\.([a-z]+)_/ } @files;
my $root = BulkIO::DebianRoot->new($suite, map { "$folder/$_" } @files);
$root->online('apt-get install -y /debs/postgresql-*-bulk-io-elevator_*.deb');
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

done_testing();
