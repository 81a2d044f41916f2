# What an unpatched server says of itself, and what works there besides checkpoints.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use File::Spec;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main', stock => 1, settings => { fsync => 'on', 'bulk_io.writeback' => 'on', 'bulk_io.preallocate_wal' => 'on' });
my $combines = $node->major >= 17;
my $cure = qr/built without core-hook.patch.*Build PostgreSQL 18 with/s;

$node->worker_pid;
unlike($node->log_content, qr/WARNING/, 'it starts without a warning');
like($node->status($_), qr/^t\|/, "$_ is active") for qw(preload checkpoints checkpoint_statistics yield preallocate_wal);
$node->reconfigure('bulk_io.elevator' => 'off');
like($node->status('yield'), qr/^f\|.*elevator off/, 'nothing yields under the elevator off');
$node->reconfigure('bulk_io.elevator' => 'tablespace_rr', 'bulk_io.enabled' => 'off');
like($node->status($_), qr/^f\|bulk_io.enabled is off/, "nor is $_ active while switched off") for qw(enabled checkpoints yield);
$node->reconfigure('bulk_io.enabled' => 'on');
like($node->status($_), qr/^f\|.*optional core-hook.patch/, "$_ names the patch") for qw(core_hook overlapped_sync readahead write_behind);
like(
	$node->status('combined_writes'),
	$combines ? qr/^t\|.* up to (32|128) adjacent/ : qr/^f\|Before PostgreSQL 17/,
	'combining goes by the version');
like($node->messages($_), $cure, "this says that it has no effect: $_")
  for "SET bulk_io.readahead = 'adaptive'", 'SET bulk_io.write_behind = on', 'TABLE bulk_io_readahead';

$node->create_paged_table('t', 500);
$node->sql('SELECT bulk_io_flush()');
$node->dirty('t');
is($node->sql('SELECT dirty_buffers >= 500, estimated_shutdown_time > 0 FROM bulk_io_backlog'),
	't|t', 'the backlog works, with an estimate from the flush');
is( $node->sql(
		'SELECT count(*) FROM bulk_io_plan() WHERE buffers_planned >= 500 AND '
		  . ($combines ? 'writes < 100' : 'writes = buffers_planned')),
	4,
	'so does the plan');
is($node->sql("SELECT bulk_io_flush('t'); SELECT bulk_io_flush('t')"), "500\n0", 'and the flush');
like($node->checkpoint(engine => 'libaio')->{fallback},
	qr/debug_io_direct|need PostgreSQL 18|Before PostgreSQL 17/, 'an engine that cannot run says why');
$node->crash;
is($node->sql('SELECT sum(n) FROM t'), 500, 'the pages are on disk');

my $scratch = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
my $pg_config = $node->installed_command('pg_config');
{
	local @ENV{qw(PGHOST PGPORT)} = ($node->host, $node->port);
	$node->worker_pid;
	command_like([ 'make', '-s', 'installcheck', "PG_CONFIG=$pg_config", "EXTRA_REGRESS_OPTS=--outputdir='$scratch'" ],
		qr/All 1 tests passed/, 'make installcheck passes');
}

# Otherwise meson picks ccache, whose cache may be another account's.
local $ENV{CC} = 'cc';
command_ok([ 'meson', 'setup', "$scratch/meson", "-Dpg_config=$pg_config", '-Dwerror=true', '-Dbuildtype=plain' ],
	'meson configures');
command_ok([ 'meson', 'compile', '-C', "$scratch/meson" ], 'and builds');
my ($names) = run_command([ qw(nm --dynamic --defined-only --just-symbols), "$scratch/meson/bulk_io_elevator.so" ]);
is_deeply([ grep { !/^(_PG_init|Pg_magic_func|(pg_finfo_)?bulk_io_\w+)$/ } split /\n/, $names ],
	[], 'a library with no name that could clash with those of another');

$node->restart_with(dynamic_library_path => "$scratch/meson:\$libdir", 'bulk_io.cleaner' => 'on', shared_buffers => '2MB');
$node->wait_for('the cleaner writes',
	sub { $node->dirty('t'); $node->sql('SELECT pages_written > 0 FROM bulk_io_cleaner') eq 't' });
pass('in which the cleaner works');
$node->stop;
unlike($node->log_content, qr/FATAL: +terminating background/, 'the workers stop without a FATAL line');

done_testing();
