# From the archive and from a clone, by make and by meson, into a server without the extension.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Basename qw(dirname);
use File::Spec;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $meta = decode_json(slurp_file('META.json'));
my $name = "bulk_io_elevator-$meta->{version}";

# The second folder of each builder compiles from the cache.
local @ENV{qw(CCACHE_DIR CCACHE_BASEDIR)} = ("$scratch/ccache", $scratch);
local $ENV{PATH} = "/usr/lib/ccache:$ENV{PATH}";

sub files_in
{
	my ($folder) = @_;
	return [ sort split /\n/, (run_command([ 'find', $folder, qw(! -type d -printf %P\n) ]))[0] ];
}

my $provided = $meta->{provides}{bulk_io_elevator};
my ($sql_version) = slurp_file('bulk_io_elevator.control') =~ /default_version = '(.*)'/;
ok($meta->{$_}, "META.json has $_") for qw(name abstract maintainer license);
is($meta->{'meta-spec'}{version}, '1.0.0', 'it follows the first specification');
like($_, qr/^\Q$sql_version\E\.\d+$/, "its version is the control file's, in three parts")
  for $meta->{version}, $provided->{version};
like(slurp_file('CHANGELOG.md'), qr/\A[^\n]*\n[^#]*^## \Q$sql_version\E$/m, 'the changelog begins with it');

my $origin = "$scratch/origin";
system_or_bail('cp', '-a', '.', $origin);
system_or_bail('rm', '-rf', "$origin/.git");
command_fails_like([ 'make', '-C', $origin, 'dist' ], qr/not a git clone/, 'make dist needs a commit');
system_or_bail('git', '-C', $origin, @$_)
  for [qw(init -q)], [qw(add .)], [qw(-c user.name=test -c user.email=test@localhost commit -qm test)];
command_ok([ 'make', '-C', $origin, 'dist', 'PG_CONFIG=false' ], 'but no server');

my ($archive, $clone) = ("$scratch/an archive/$name", "$scratch/a clone");
system_or_bail('unzip', '-q', "$origin/$name.zip", '-d', dirname($archive));
system_or_bail('git', 'clone', '-q', "file://$origin", $clone);
ok(-f "$archive/$_", "the archive holds $_") for 'META.json', 'CHANGELOG.md', 'core-hook.patch', @$provided{qw(file docfile)};
is_deeply([ grep { /\.(o|so|zip)$|^\.git/ } @{ files_in($archive) } ], [], 'and nothing built');
is_deeply([ grep { -f && !-x } map { "$archive/$_" } glob 'scripts/*' ], [], 'its scripts are executable');

# A copy of the server, which claims to have LLVM and lacks the extension.
my $server = "$scratch/pg";
my $pg_config = "$server/bin/pg_config";
system_or_bail('cp', '-a', dirname((run_command([qw(pg_config --bindir)]))[0]), $server);
system_or_bail('find', $server, qw{-depth ( -name bulk_io_elevator* -o -path */extension/bulk_io_elevator/* ) -delete});
system_or_bail('find', $server, qw(-name Makefile.global -exec sed -i), 's/^with_llvm\s*=.*/with_llvm = yes/', qw({} +));
my $bare = files_in($server);
local $ENV{PATH} = "$server/bin:$ENV{PATH}";

my %builders = (
	make => sub {
		my ($source, $target) = @_;
		return [ 'make', '-sC', $source, "PG_CONFIG=$pg_config", 'COPT=-O0 -g0', $target ];
	},
	meson => sub {
		my ($source, $target) = @_;
		my $build = "$source/build";
		system_or_bail('meson', 'setup', $build, $source, "-Dpg_config=$pg_config", '--buildtype=plain') unless -d $build;
		return [ 'ninja', '-C', $build, 'uninstall' ] if $target eq 'uninstall';
		return [ 'meson', $target eq 'installcheck' ? 'test' : $target, '-C', $build ];
	});

my ($expected, $count);
for my $source ($archive, $clone)
{
	for my $builder (sort keys %builders)
	{
		my $command = sub { $builders{$builder}->($source, @_) };
		my $label = "$builder, from " . ($source eq $clone ? 'the clone' : 'the archive');
		{
			local $ENV{DESTDIR} = "$scratch/staged files";
			command_ok($command->('install'), "$label: installs into DESTDIR");
			is_deeply(files_in($ENV{DESTDIR}), $expected //= files_in($ENV{DESTDIR}), 'the same files');
			is_deeply(files_in($server), $bare, 'and none into the server');
			command_ok($command->('uninstall'), 'uninstalls');
			is_deeply(files_in($ENV{DESTDIR}), [], 'all of them');
		}

		command_ok($command->('install'), "$label: installs");
		my $node = BulkIO::Cluster->launch('node' . ++$count);
		is($node->sql("SELECT setting FROM pg_config WHERE name = 'BINDIR'"), "$server/bin", 'into the server that runs');
		is($node->sql('SELECT bulk_io_version()'), $sql_version, "with the control file's version");
		$node->create_paged_table('t', 200);
		my $row = $node->checkpoint(elevator => 'sorted');
		ok($row->{elevator} eq 'sorted' && $row->{buffers_written} >= 200 && $row->{writes} < 100,
			'whose checkpoint is sorted and combined');
		if ($source eq $archive)
		{
			local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
			command_like($command->('installcheck'), qr/All \d+ tests passed/, 'and passes the SQL tests');
		}
		$node->stop;
		command_ok($command->('uninstall'), 'uninstalls');
		is_deeply(files_in($server), $bare, 'leaving the server as it was');
	}
}
is_deeply([ sort map { s{.*/}{}r } @$expected ],
	[ sort map { s{.*/}{}r } glob 'sql/bulk_io_elevator--*.sql bulk_io_elevator.{control,h,so}' ],
	'the files are the library, its header and its SQL, without bitcode');

done_testing();
