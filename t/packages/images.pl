# Build both container images with buildah, and run what is in them.  No registry, container
# runtime or Kubernetes takes part: Debian with its own PostgreSQL 18 stands in for the base image.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use BulkIO::Installed qw(files_in main_job_ok monitoring_ok);
use CPAN::Meta::YAML;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

my $bindir = '/usr/lib/postgresql/18/bin';
my $root = BulkIO::DebianRoot->new('forky');
$root->do_without_llvm(18);
$root->do_without_main_cluster;

# What the Dockerfiles rely on in the official image, beside the server: this folder, and PG_MAJOR.
$root->online('apt-get install -y postgresql-18; apt-get clean; mkdir /docker-entrypoint-initdb.d /base');
$root->add_snapshot('/base/files.tar');
$root->add_file('/base/Dockerfile', "FROM scratch\nADD files.tar /\nENV PG_MAJOR=18\n");
$root->offline('mkdir /operand; tar -C /operand -xf /base/files.tar');

$root->online('apt-get install -y buildah netavark git binutils');
my $url = $root->add_repository;

# By default buildah asks for higher limits than a container that runs this test may have.
my $build = 'buildah --storage-driver vfs build --isolation chroot --network host --pull=never --ulimit nofile=1024:1024 --ulimit nproc=4096:4096';
$root->online("$build --tag localhost/base /base; git clone -q $url /clone");

# As left by a build for another server.
$root->offline('cd /clone; echo stale >src/base/worker.o; touch -d tomorrow src/base/worker.o');
$root->online("cd /clone; $build --build-arg BASE=localhost/base -f packaging/$_/Dockerfile --output type=local,dest=/$_ .; chmod 755 /$_")
  for qw(cnpg docker);

# The operator mounts the image under the extension's name, and adds its folders to two settings.
my ($cluster, $database) = @{ CPAN::Meta::YAML->read_string(slurp_file('packaging/cnpg/cluster.yaml')) };
my $postgresql = $cluster->{spec}{postgresql};
my $mount = "/extensions/$postgresql->{extensions}[0]{name}";
is($database->{spec}{cluster}{name}, $cluster->{metadata}{name}, "the example's database is in its cluster");
is_deeply(
	[ sort keys %{ files_in($root->path('/cnpg')) } ],
	[   sort 'lib/bulk_io_elevator.so', 'licenses/bulk_io_elevator/LICENSE',
		map { 'share/extension/' . s{.*/}{}r } glob 'bulk_io_elevator.control sql/bulk_io_elevator--*.sql'
	],
	"the extension image has CloudNativePG's layout, and nothing else");
is_deeply([ grep { !/^(libc|libm|ld-linux.*)\.so/ } $root->offline('objdump -p /cnpg/lib/*.so') =~ /NEEDED +(\S+)/g ],
	[], 'its library needs only the C library');

$root->offline("mkdir /operand/extensions; cp -a /cnpg /operand$mount");
my $output = main_job_ok(
	$root->inner('/operand'), $bindir, 'the extension image',
	settings => [
		"extension_control_path = '\$system:$mount/share'",
		"dynamic_library_path = '\$libdir:$mount/lib'",
		"shared_preload_libraries = '@{[ join ',', @{ $postgresql->{shared_preload_libraries} } ]}'"
	],
	first => qq{sql 'CREATE EXTENSION $database->{spec}{extensions}[0]{name}'; grep -h bulk_io_elevator.so /proc/\$(head -n 1 \$PGDATA/postmaster.pid)/maps});
like($output, qr{ \Q$mount\E/lib/bulk_io_elevator\.so$}m, 'the server has loaded the mounted library');

# The official entry point runs initdb, starts the server, and feeds that folder's files to psql.
my $image = $root->inner('/docker');
$output = main_job_ok(
	$image, $bindir, 'the server image',
	settings => [],
	first => q{cat /docker-entrypoint-initdb.d/*.sql | psql -Xq -v ON_ERROR_STOP=1; sql "SELECT 'made', extname FROM pg_extension"});
like($output, qr/^made\|bulk_io_elevator$/m, 'a new cluster gets the extension');
monitoring_ok($image->path('/usr/share/postgresql/18/bulk_io_elevator'), 'the server image');
is($image->offline('find /usr/bin -name gcc -o -name make'), '', 'the compiler stays behind');

done_testing();
