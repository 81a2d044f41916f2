# Building and loading: what works where, and what each mistake is told.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $scratch = PostgreSQL::Test::Utils::tempdir();

# Otherwise meson picks ccache, whose cache may be another account's.
local $ENV{CC} = 'cc';

sub status
{
	my ($node, $feature) = @_;
	return $node->sql("SELECT active, detail FROM bulk_io_status() WHERE feature = '$feature'");
}

my $node = BulkIO::Cluster->launch('unloaded', settings => { shared_preload_libraries => '' });
like($node->messages('DROP EXTENSION bulk_io_elevator; CREATE EXTENSION bulk_io_elevator'),
	qr/WARNING: .*shared_preload_libraries/, 'without the preload, CREATE EXTENSION warns');
like(status($node, 'core_hook'), qr/^f\|Add bulk_io_elevator to/, 'the status names the cure');
like($node->messages("SELECT * FROM $_->{proname}()"), qr/ERROR: .*must be loaded via.*\nHINT/, "so does $_->{proname}()")
  for $node->rows("SELECT proname FROM pg_proc WHERE proname ~ '^bulk_io_(?!status)'");

$node->configure(shared_preload_libraries => 'bulk_io_elevator', 'bulk_io.elevator' => 'paternoster',
	'bulk_io.partitions' => 65);
$node->restart;
ok($node->log_contains(qr/"bulk_io.elevator": "paternoster"\n.*\n.*Available values: fifo, sorted/),
	'an unknown elevator in the file is reported at start-up');
ok($node->log_contains(qr/65 is outside the valid range/), 'like a value out of range');
is($node->sql('SHOW bulk_io.elevator') . ' ' . $node->checkpoint->{elevator},
	'tablespace_rr tablespace_rr', 'the default is shown, and used');
$node->reconfigure('bulk_io.elevator' => 'fifo');
$node->reconfigure('bulk_io.elevator' => 'escalator');
ok($node->log_contains(qr/"bulk_io.elevator": "escalator"/), 'a reload reports one too');
is($node->checkpoint->{elevator}, 'fifo', 'and keeps the last good one');

my $row = $node->checkpoint(engine => 'libaio');
like("@$row{qw(engine fallback)}", qr/^vectored .*debug_io_direct/, 'libaio on buffered files falls back');
like(status($node, 'libaio'), qr/^f\|.*debug_io_direct/, 'as the status explains');
$node->configure(debug_io_direct => 'data', fsync => 'on');
$node->restart;
$node->create_paged_table('t', 10);
is("@{ $node->checkpoint }{qw(engine sync_engine)}", 'libaio libaio', 'on direct files auto picks it');
like(status($node, 'libaio'), qr/^t/, 'and it is active');

command_ok([ 'meson', 'setup', "$scratch/meson", '-Dpg_config=pg_config', '-Dlibaio=disabled', '-Dwerror=true' ],
	'meson configures out of tree');
command_ok([ 'meson', 'compile', '-C', "$scratch/meson" ], 'and builds');

$node->configure(dynamic_library_path => "$scratch/meson:\$libdir");
$node->restart;
$node->dirty('t');
like("@{ $node->checkpoint }{qw(engine sync_engine fallback)}", qr/^vectored core .*built without libaio/,
	'its library, built without libaio, falls back');
like(status($node, 'libaio'), qr/^f\|.*install libaio-dev/, 'and says how to get it');

# The same mismatch, seen from the other side.
system_or_bail('cp', '-a', '.', "$scratch/other");
system_or_bail('sed', '-i', 's/define CORE_API_VERSION .*/define CORE_API_VERSION 99/', "$scratch/other/src/base/core.h");
system_or_bail('make', '-s', '-C', "$scratch/other");
$node->configure(dynamic_library_path => "$scratch/other:\$libdir");
$node->restart;
like(status($node, 'core_hook'), qr/^f\|The server has version 1 .* needs version 99/, 'another version of the patch is named');
is($node->messages('UPDATE t SET n = 1; CHECKPOINT'), '', 'and core carries on');
$node->stop;

append_to_file("$scratch/old_pg_config", "#!/bin/sh\necho PostgreSQL 15.4\n");
chmod 0755, "$scratch/old_pg_config" or die "could not make it executable: $!";
command_fails_like([ 'make', "PG_CONFIG=$scratch/old_pg_config" ],
	qr/needs PostgreSQL 18, but .* is PostgreSQL 15.4; run "make PG_CONFIG=/, 'make refuses an older server');
command_checks_all([ 'meson', 'setup', "$scratch/old", "-Dpg_config=$scratch/old_pg_config" ],
	1, [qr/needs PostgreSQL 18, but .* is PostgreSQL 15.4; .*-Dpg_config=/], [], 'so does meson');

done_testing();
