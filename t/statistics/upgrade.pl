# The SQL objects of each release can be updated under the views and grants that
# users have put on them.  Until then they work, or say what to do.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $is_stock = $0 =~ /unpatched/;
my $node = BulkIO::Cluster->launch('main', stock => $is_stock);
my ($current) = slurp_file('bulk_io_elevator.control') =~ /default_version = '(.*)'/;
my $members = q{(SELECT objid FROM pg_depend WHERE deptype = 'e'
	AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'bulk_io_elevator'))};
my $objects = qq{SELECT pg_get_functiondef(oid), proargnames, proargmodes, proallargtypes, proacl
		FROM pg_proc WHERE oid IN $members ORDER BY proname;
	SELECT relname, pg_get_viewdef(oid), relacl FROM pg_class WHERE oid IN $members ORDER BY 1;
	SELECT attrelid::regclass::text, attname, atttypid::regtype, attcollation FROM pg_attribute
		WHERE attrelid IN $members ORDER BY 1, attnum;
	SELECT pg_describe_object(classoid, objoid, objsubid), initprivs FROM pg_init_privs WHERE objoid IN $members ORDER BY 1};
my $privileges = q{SELECT proname, proacl::text FROM pg_proc WHERE proname ~ '^bulk_io_' UNION ALL
	SELECT relname, relacl::text FROM pg_class WHERE relname ~ '^bulk_io_' ORDER BY 1, 2};
my $users = 'TABLE on_view; TABLE on_function; TABLE on_flushes; TABLE on_progress';

is($node->sql('SELECT bulk_io_version()'), $current, 'the library reports its version');
ok($node->log_contains(qr/LOG:  loading bulk_io_elevator \Q$current\E$/m), 'and logs it at start-up');

# PostgreSQL runs no other script if there is one for the version that is asked for.
ok(-f "sql/bulk_io_elevator--$current.sql", 'a new installation has a script of its own');
is_deeply([ grep { slurp_file($_) =~ /^\s*(UPDATE|INSERT|DELETE|MERGE)\b/mi } glob 'sql/bulk_io_elevator--*.sql' ],
	['sql/bulk_io_elevator--1.0--1.1.sql'], 'only the released update from 1.0 edits a catalog');

$node->sql('CREATE ROLE watcher');
for my $version ('1.0', '1.1')
{
	my $old = "v$version" =~ tr/./_/r;

	$node->sql("CREATE DATABASE $old; CREATE DATABASE ${old}_restored");
	$node->sql("CREATE EXTENSION bulk_io_elevator VERSION '$version'; ALTER EXTENSION bulk_io_elevator UPDATE", $old);
	is($node->sql($objects, $old), $node->sql($objects), "$version: an update gives the objects of a new installation");

	$node->sql("DROP EXTENSION bulk_io_elevator; CREATE EXTENSION bulk_io_elevator VERSION '$version'", $old);
	$node->sql(
		q{GRANT SELECT ON bulk_io_checkpoints TO watcher;
		GRANT EXECUTE ON FUNCTION bulk_io_checkpoints() TO watcher;
		REVOKE EXECUTE ON FUNCTION bulk_io_progress() FROM pg_monitor;
		CREATE FUNCTION trap(text[], text[]) RETURNS text[] LANGUAGE plpgsql AS 'BEGIN RAISE $$a user''s operator ran$$; END';
		CREATE OPERATOR || (FUNCTION = trap, LEFTARG = text[], RIGHTARG = text[]);
		CHECKPOINT;
		SELECT bulk_io_flush();
		CREATE VIEW on_view AS SELECT * FROM bulk_io_checkpoints;
		CREATE VIEW on_function AS SELECT * FROM bulk_io_checkpoints();
		CREATE VIEW on_flushes AS SELECT f.*, n FROM bulk_io_flushes() f, generate_series(1, 2) n;
		CREATE VIEW on_progress AS SELECT * FROM bulk_io_progress()}, $old);

	my @functions = grep { !($is_stock && /readahead/) } split /\n/, $node->sql("SELECT proname FROM pg_proc WHERE proretset AND oid IN $members", $old);
	my (undef, undef, $errors) = $node->psql($old, join('', map { "SELECT FROM $_();" } @functions), on_error_stop => 0);
	if ($version eq '1.0')
	{
		is( scalar(() = $errors =~ /ERROR: .*ALTER EXTENSION bulk_io_elevator UPDATE\nDETAIL: .* 1\.0, .* \Q$current\E\./g),
			scalar @functions, "$version: each function asks for the update, whether it has rows or not");
	}
	else
	{
		is($errors, '', "$version: each function works before the update");
	}

	my $session = $node->background_psql($old, on_error_stop => 0);
	my $granted = $node->sql($privileges, $old);
	my $first_columns = 'SELECT id, kind, cause, buffers_written, not_staggered_reason FROM';
	$session->query($users);
	$session->{stderr} = '';

	$node->sql('ALTER EXTENSION bulk_io_elevator UPDATE', $old);
	my $rows = $node->sql($users, $old);
	is($node->sql("$first_columns $_", $old), $node->sql("$first_columns bulk_io_checkpoints"), "$version: the user's view $_ has the right rows")
	  for qw(on_view on_function);
	is($session->query_safe($users), $rows, "$version: also in a session from before the update");
	my %kept = map { $_ => 1 } split /\n/, $node->sql($privileges, $old);
	is_deeply([ grep { !$kept{$_} } split /\n/, $granted ], [], "$version: privileges stay");
	is($node->sql('SET ROLE watcher; SELECT count(yield_time) > 0 FROM bulk_io_checkpoints', $old), 't', "$version: and cover the new columns");
	$session->quit;

	my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
	$node->command_ok([ 'pg_dump', "--file=$dump", $old ], "$version: the updated database is dumped");
	$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d), "${old}_restored", '-f', $dump ], "$version: and restored");
	is($node->sql("$users; $privileges", "${old}_restored"), "$rows\n" . $node->sql($privileges, $old), "$version: with the same views and privileges");
}

# Too few columns, too many, and a wrong type.
for my $case (
	[ bulk_io_status => 'OUT a text, OUT b boolean' ],
	[ bulk_io_elevators => 'OUT a text, OUT b text, OUT c text' ],
	[ bulk_io_elevators => 'OUT a text, OUT b bigint' ])
{
	my ($function, $outputs) = @$case;

	like(
		$node->messages("BEGIN; CREATE FUNCTION other($outputs) RETURNS SETOF record AS 'bulk_io_elevator', '$function' LANGUAGE C; SELECT other()"),
		qr/ERROR: .*columns do not match.*\nHINT: .*ALTER EXTENSION/, "$function($outputs) is refused");
}

done_testing();
