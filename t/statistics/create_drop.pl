# The SQL objects can live in any schema, move, and go without a trace.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my $node = BulkIO::Cluster->launch('main');
$node->create_paged_table('t', 100);
$node->sql('CREATE ROLE operator IN ROLE pg_monitor, pg_checkpoint');

# The schemas of all functions, views and types that bear the extension's prefix.
my $homes = q{SELECT DISTINCT home::regnamespace FROM (
		SELECT proname, pronamespace FROM pg_proc UNION ALL
		SELECT relname, relnamespace FROM pg_class UNION ALL
		SELECT typname, typnamespace FROM pg_type) objects (name, home)
	WHERE name ~ 'bulk_io'};

sub works_in
{
	my ($schema, $name) = @_;
	my $as_operator = "SET ROLE operator; SET search_path = '';";
	my @views = $node->rows("SELECT viewname FROM pg_views WHERE viewname ~ '^bulk_io_'");

	is($node->sql($homes), $schema, "$name: every object is there");
	$node->sql("GRANT USAGE ON SCHEMA $schema TO operator; CHECKPOINT");
	$node->dirty('t');
	is( $node->sql(
			"$as_operator SELECT $schema.bulk_io_flush('public.t');
			SELECT relation FROM $schema.bulk_io_flushes ORDER BY id DESC LIMIT 1"),
		"100\npublic.t",
		"$name: a flush works, with no search path");
	cmp_ok(scalar @views, '>', 0, "$name: there are views");
	is($node->messages(join '', $as_operator, map { "TABLE $schema.$_->{viewname};" } @views),
		'', "$name: pg_monitor can read them all");
	return;
}

$node->sql('CREATE VIEW mine AS SELECT id FROM bulk_io_checkpoints');
like($node->messages('DROP EXTENSION bulk_io_elevator'), qr/view mine depends on/, "a user's view holds the extension back");
$node->sql('DROP EXTENSION bulk_io_elevator CASCADE');
is($node->sql($homes), '', 'DROP EXTENSION leaves no object');

# The library, and so the history, belong to the server and not to a database.
$node->dirty('t');
is($node->messages("SET bulk_io.elevator = 'fifo'; CHECKPOINT"), '', 'checkpoints go on');
$node->sql('CREATE EXTENSION bulk_io_elevator');
my $row = $node->last_checkpoint;
ok($row->{elevator} eq 'fifo' && $row->{buffers_written} >= 100, 'through the elevator, and on record');
$node->sql('DROP EXTENSION bulk_io_elevator');

my ($first, $second) = (q{"Bulk ""I/O"" $user's; --"}, '"select"');
$node->sql("CREATE SCHEMA $first; CREATE SCHEMA $second; CREATE EXTENSION bulk_io_elevator SCHEMA $first");
works_in($first, 'installed into a schema');
$node->sql("ALTER EXTENSION bulk_io_elevator SET SCHEMA $second; DROP SCHEMA $first");
works_in($second, 'moved to another');
$node->sql("ALTER SCHEMA $second RENAME TO $first");
works_in($first, 'with that renamed');

$node->sql("DROP SCHEMA $first CASCADE");
is($node->sql("SELECT count(*) FROM pg_extension WHERE extname = 'bulk_io_elevator'"), 0, 'it goes with its schema');

$node->restart_with(shared_preload_libraries => '');
is($node->messages('CHECKPOINT') . $node->sql('SELECT min(n), max(n) FROM t'), '4|4', 'and the server runs on without the library');

done_testing();
