# Other builds of the library: without libaio, for another patch, for an older server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = PostgreSQL::Test::Utils::tempdir();

# Otherwise meson picks ccache, whose cache may be another account's.
local $ENV{CC} = 'cc';

my $node = BulkIO::Cluster->launch('main', settings => { debug_io_direct => 'data', fsync => 'on' });
$node->create_paged_table('t', 10);

command_ok([ 'meson', 'setup', "$scratch/meson", '-Dpg_config=pg_config', '-Dlibaio=disabled', '-Dwerror=true' ],
	'meson configures out of tree');
command_ok([ 'meson', 'compile', '-C', "$scratch/meson" ], 'and builds');

$node->configure(dynamic_library_path => "$scratch/meson:\$libdir");
$node->restart;
$node->dirty('t');
like("@{ $node->checkpoint }{qw(engine sync_engine fallback)}", qr/^vectored core .*built without libaio/,
	'its library, built without libaio, falls back');
like($node->status('libaio'), qr/^f\|.*install libaio-dev/, 'and says how to get it');

# The same mismatch, seen from the other side.
system_or_bail('cp', '-a', '.', "$scratch/other");
system_or_bail('sed', '-i', 's/define CORE_API_VERSION .*/define CORE_API_VERSION 99/', "$scratch/other/src/base/core.h");
system_or_bail('make', '-s', '-C', "$scratch/other");
$node->configure(dynamic_library_path => "$scratch/other:\$libdir");
$node->restart;
like($node->status('core_hook'), qr/^f\|The server has version 1 .* needs version 99/, 'another version of the patch is named');
$node->dirty('t');
cmp_ok($node->checkpoint->{buffers_written}, '>=', 10, 'and the server is treated as an unpatched one');
$node->stop;

append_to_file("$scratch/old_pg_config", "#!/bin/sh\necho PostgreSQL 14.9\n");
chmod 0755, "$scratch/old_pg_config" or die "could not make it executable: $!";
command_fails_like([ 'make', "PG_CONFIG=$scratch/old_pg_config" ],
	qr/needs PostgreSQL 15 to 18, but .* is PostgreSQL 14.9; run "make PG_CONFIG=/, 'make refuses an older server');
command_checks_all([ 'meson', 'setup', "$scratch/old", "-Dpg_config=$scratch/old_pg_config" ],
	1, [qr/needs PostgreSQL 15 to 18, but .* is PostgreSQL 14.9; .*-Dpg_config=/], [], 'so does meson');

done_testing();
