# Build the RPM with Debian's rpmbuild, install it, and run it.  PGDG's own server is not at hand:
# conda-forge's 16, whose folders are laid out alike, takes its place in /usr/pgsql-16.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use BulkIO::Installed qw(main_job_ok monitoring_ok);
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;
plan skip_all => 'micromamba is not installed' unless grep { -x "$_/micromamba" } split /:/, $ENV{PATH};

my $prefix = '/usr/pgsql-16';
my $version = decode_json(slurp_file('META.json'))->{version};
my $root = BulkIO::DebianRoot->new('bookworm');
$root->online('apt-get install -y rpm git unzip gcc make libc6-dev libaio-dev libssl-dev libicu-dev libkrb5-dev; useradd postgres');
$root->add_server(16, $prefix);
my $url = $root->add_repository;
$root->offline("git clone -q $url /clone; make -C /clone dist");

# Debian's packages are not in RPM's database, hence --nodeps.
my $build = 'cd /clone; rpmbuild -bb --nodeps --define "_topdir /rpm" --define "_sourcedir $PWD" packaging/rpm/bulk_io_elevator.spec';
like($root->offline("! ($build)"), qr/^error: .*name the server's version/m, 'the version must be named');
like($root->offline("! ($build --define 'pgmajorversion $_')"),
	qr/^error: .*needs PostgreSQL 15 to 18, and has not been ported to $_$/m, "$_ is refused")
  for 14, 19;

my $query = q{rpmspec -q --define 'pgmajorversion 18' /clone/packaging/rpm/bulk_io_elevator.spec --buildrequires};
like($root->offline($query), qr/^libaio-devel$ .* ^postgresql18-devel$/msx, "it builds with PGDG's headers, and libaio");
unlike($root->offline("$query --without libaio"), qr/libaio/, 'which can be left out');

$root->offline("$build --define 'pgmajorversion 16'");
my $package = "/rpm/RPMS/*/bulk_io_elevator_16-$version-1.*.rpm";
like($root->offline("rpm -qp --requires $package"), qr/^libaio\.so.* ^postgresql16-server$/msx, "the package needs PGDG's server");

my @files = split /\n/, $root->offline("rpm -qpl $package");
is_deeply(
	[ sort grep { !m{^$prefix/share/bulk_io_elevator\b|^/usr/share/(doc|licenses)/bulk_io_elevator_16|/\.build-id} } @files ],
	[   sort map { "$prefix/$_" } 'lib/bulk_io_elevator.so',
		'include/server/extension/bulk_io_elevator',
		'include/server/extension/bulk_io_elevator/bulk_io_elevator.h',
		map { 'share/extension/' . s{.*/}{}r } glob 'bulk_io_elevator.control sql/bulk_io_elevator--*.sql'
	],
	"its files are in PGDG's layout");
like("@files", qr{/\Q$_\E( |$)}, "with $_") for qw(LICENSE README.md docs/install.md);

$root->offline("rm -r /clone /rpm/BUILD; rpm --install --nodeps $package");
main_job_ok($root, "$prefix/bin", 'the RPM');
monitoring_ok($root->path("$prefix/share/bulk_io_elevator"), 'the RPM');
$root->offline('rpm --erase bulk_io_elevator_16');
is($root->offline("find $prefix -name 'bulk_io*'"), '', 'erasing it leaves nothing');

done_testing();
