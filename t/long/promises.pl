# What a release stored still opens, and what was written against it still works:
# on today's server, and with today's library on the release's own server.
use strict;
use warnings FATAL => 'all';

use BulkIO::Replay qw(launch_primary change_in_window write_out restore contents started_from_ok);
use BulkIO::Tearing qw(snapshot tear);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'the history of this checkout lacks the release' unless $ENV{BULK_IO_RELEASE};

my %servers = ('new server' => $ENV{BULK_IO_STAGGER}, 'new library' => $ENV{BULK_IO_RELEASE_PATCHES});
my %settings = (
	elevator => 'partitioned',
	engine => 'vectored',
	combine_limit => '512kB',
	queue_depth => 32,
	partitions => 4,
	min_write_rate => '2MB',
	max_write_rate => '10GB',
	max_iops => 100000,
	readahead => 'adaptive',
	write_behind => 'off',
	cleaner => 'on',
	stagger_fpw => 'on',
	history_size => 100);

my $built = PostgreSQL::Test::Utils::tempdir();
system_or_bail('cp', '-r', dirname($ENV{BULK_IO_RELEASE}) . '/src/examples/reverse_elevator', $built);
system_or_bail('make', '-s', '-C', "$built/reverse_elevator", "PG_CONFIG=$ENV{BULK_IO_RELEASE}/bin/pg_config");

local $ENV{BULK_IO_STAGGER} = $ENV{BULK_IO_RELEASE};
my $old = launch_primary(
	'release',
	settings => {
		shared_preload_libraries => "bulk_io_elevator, $built/reverse_elevator/reverse_elevator",
		map { ("bulk_io.$_" => $settings{$_}) } keys %settings
	});
is($old->sql(q{SELECT count(*) FROM pg_settings WHERE name ~ '^bulk_io\.' AND source <> 'configuration file'}),
	0, "each of the release's settings is set");

# A user's view on each of its views and functions fixes their columns.
my $members = q{pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bulk_io_elevator')};
my @sources = split /\n/, $old->sql(
	"SELECT relname FROM pg_class WHERE relkind = 'v' AND oid IN (SELECT objid FROM $members) UNION ALL
	SELECT proname || '()' FROM pg_proc WHERE proretset AND oid IN (SELECT objid FROM $members) OR proname = 'bulk_io_plan'");
my %views = map { $_ => 'user_' . s/\(\)/_call/r } @sources;
$old->sql("CREATE VIEW $views{$_} AS SELECT * FROM $_") for @sources;

sub by_line
{
	my ($node, $query) = @_;
	return split /\n/, $node->sql($query);
}

# What a program can rely on, a fact to a line.  A later release may add lines.
sub interface
{
	my ($node) = @_;
	return by_line(
		$node, qq{SELECT name, setting, unit, vartype, context, boot_val, min_val, max_val FROM pg_settings WHERE name ~ '^bulk_io\\.';
		SELECT name, unnest(enumvals) FROM pg_settings WHERE name ~ '^bulk_io\\.';
		SELECT attrelid::regclass, attnum, attname, atttypid::regtype FROM pg_attribute WHERE attrelid IN (SELECT objid FROM $members);
		SELECT proname, proargtypes::regtype[], pronargs, pronargdefaults, proacl
		FROM pg_proc WHERE oid IN (SELECT objid FROM $members);
		SELECT proname, a.* FROM pg_proc, unnest(proargnames, proallargtypes::regtype[]) WITH ORDINALITY a
		WHERE oid IN (SELECT objid FROM $members);
		SELECT feature FROM bulk_io_status();
		SELECT name FROM bulk_io_elevators});
}

sub history
{
	my ($node) = @_;
	return map { by_line($node, "SELECT '$_', * FROM user_bulk_io_$_") }
	  qw(checkpoints checkpoint_tablespaces checkpoint_relations flushes);
}

sub missing
{
	my ($wanted, @found) = @_;
	my %found = map { $_ => 1 } @found;
	return join "\n", grep { !$found{$_} } @$wanted;
}

$old->checkpoint(elevator => $_) for qw(fifo reverse);
$old->dirty('t');
$old->sql("SELECT bulk_io_flush('t')");
change_in_window($old);
$old->restart;
my @interface = interface($old);
my @history = history($old);
my $stopped_data = contents($old);
cmp_ok(scalar(grep { /^checkpoints\|/ } @history), '>=', 4, 'the release has saved its history');
$old->stop;
$old->backup_fs_cold('stopped');

$old->start;
my $redo = change_in_window($old);
my $synced = snapshot($old, $old->sql("SELECT pg_relation_filepath('t')"));
$old->dirty('t');
my $crashed_data = contents($old);
write_out($old);
$old->stop('immediate');
cmp_ok(tear($synced), '>', 0, 'and has crashed after a staggered checkpoint, with pages torn');
$old->backup_fs_cold('crashed');

sub works_ok
{
	my ($node, $name) = @_;

	is(missing(\@interface, interface($node)), '', "$name: the settings, views and functions are as they were");
	is(missing(\@history, history($node)), '', "$name: the history is whole");
	is($node->messages(join '', map { "TABLE $_;" } values %views), '', "$name: the user's views work");

	$node->dirty('t');
	cmp_ok($node->sql("SELECT bulk_io_flush('t')"), '>', 0, "$name: bulk_io_flush() writes");
	$node->dirty('t');
	my $row = $node->checkpoint(elevator => 'reverse');
	is("@$row{qw(elevator engine)} " . ($row->{fallback} // 'as asked'), 'reverse vectored as asked', "$name: the plug-in runs");
	return;
}

for my $name (sort keys %servers)
{
	local $ENV{BULK_IO_STAGGER} = $servers{$name};
	my $node = bless restore("$name stopped" =~ tr/ /_/r, $old, 'stopped', stagger => 1), 'BulkIO::StaggerCluster';

	$node->start;
	is(contents($node), $stopped_data, "$name: the stopped cluster opens");
	is($node->sql("SELECT installed_version, default_version <> installed_version FROM pg_available_extensions WHERE name = 'bulk_io_elevator'"),
		'1.0|t', "$name: with the release's SQL objects");
	works_ok($node, "$name, before the update");
	$node->sql('ALTER EXTENSION bulk_io_elevator UPDATE');
	works_ok($node, "$name, after the update");
	ok($node->stagger->{staggered}, "$name: it staggers");
	is($node->sql('SELECT bulk_io_reset() \gset' . "\nSELECT count(*) FROM user_bulk_io_checkpoints"), 0, "$name: bulk_io_reset() works");
	$node->stop;
	unlike($node->log_content, qr/WARNING|ERROR|FATAL/, "$name: the log has no complaint");

	$node = restore("$name crashed" =~ tr/ /_/r, $old, 'crashed', stagger => 1);
	$node->start;
	started_from_ok($node, $redo, $name);
	is(contents($node), $crashed_data, "$name: the release's WAL replays");
	$node->stop;
}

for my $script (grep { -f } glob dirname($ENV{BULK_IO_RELEASE}) . '/src/scripts/*')
{
	my $name = $script =~ s{.*/}{}r;
	my @flags = slurp_file($script) =~ /^#   (--[a-z-]+)/mg or next;
	is(missing(\@flags, slurp_file("scripts/$name") =~ /^#   (--[a-z-]+)/mg), '', "scripts/$name keeps its flags");
}

done_testing();
