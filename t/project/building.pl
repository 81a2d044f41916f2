# Other builds of the library: without libaio, and for another patch.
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

done_testing();
