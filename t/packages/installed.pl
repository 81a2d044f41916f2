# One command packages the extension for every version whose headers are installed.
use strict;
use warnings FATAL => 'all';

use BulkIO::DebianRoot;
use BulkIO::Installed qw(backup_ok main_job_ok monitoring_ok);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'a throwaway root needs root' if $> != 0;

# A release of Debian has one version, so this system draws on three.  None has 16; see rpm.pl.
my @majors = (15, 17, 18);
my $root = BulkIO::DebianRoot->new('forky');
$root->online(q{sed -i 'p; s/ forky / trixie /p; s/ trixie / bookworm /' /etc/apt/sources.list; apt-get update --error-on=any});
$root->do_without_llvm(@majors);
$root->do_without_main_cluster;
$root->online(join ' ', 'apt-get install -y git', map { "postgresql-server-dev-$_" } @majors);

# The script installs its own tools.
my $url = $root->add_repository;
$root->online("git clone -q $url /clone; cd /clone; DEB_BUILD_OPTIONS='noopt noautodbgsym' scripts/build-debs --installed '/the packages'");
is_deeply([ map { s/_.*//r } sort grep { !/^\./ } slurp_dir($root->path('/the packages')) ],
	[ map { "postgresql-$_-bulk-io-elevator" } @majors ], 'a package for each version');
is($root->offline('git -C /clone status --porcelain --ignored'), '', 'and the clone is as it was');

# Side by side, with nothing but their own dependencies to bring the servers.
$root->online("rm -r /clone; apt-get install -y pgbackrest '/the packages'/*.deb");
for my $major (@majors)
{
	main_job_ok($root, "/usr/lib/postgresql/$major/bin", "PostgreSQL $major");
	monitoring_ok($root->path("/usr/share/postgresql/$major/bulk_io_elevator"), "PostgreSQL $major");
	ok(-s $root->path("/usr/share/doc/postgresql-$major-bulk-io-elevator/$_"), "PostgreSQL $major: has $_") for qw(README.md copyright);
}
backup_ok($root, '/usr/lib/postgresql/18/bin', 'pgBackRest on 18');

$root->offline('apt-get purge -y "postgresql-*-bulk-io-elevator"');
is($root->offline('find /usr /etc -name "*bulk?io*"'), '', 'purging leaves nothing');

done_testing();
