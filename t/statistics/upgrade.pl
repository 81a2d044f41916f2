# The SQL objects of each release work with this library, and can be updated
# under the views and grants that users have put on them.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main');
my $objects = q{SELECT proname, pg_get_function_arguments(oid) FROM pg_proc WHERE proname ~ '^bulk_io_' ORDER BY 1;
	SELECT attrelid::regclass::text, attname, atttypid::regtype FROM pg_attribute
	WHERE attrelid::regclass::text ~ 'bulk_io_' ORDER BY 1, attnum};
my $privileges = q{SELECT proname, proacl::text FROM pg_proc WHERE proname ~ '^bulk_io_' UNION ALL
	SELECT relname, relacl::text FROM pg_class WHERE relname ~ '^bulk_io_' ORDER BY 1, 2};
my $users = 'TABLE on_view; TABLE on_function; TABLE on_flushes; TABLE on_progress';

$node->sql('CREATE ROLE watcher; CREATE DATABASE old; CREATE DATABASE restored');
$node->sql(
	q{CREATE EXTENSION bulk_io_elevator VERSION '1.0';
	GRANT SELECT ON bulk_io_checkpoints TO watcher;
	GRANT EXECUTE ON FUNCTION bulk_io_checkpoints() TO watcher;
	REVOKE EXECUTE ON FUNCTION bulk_io_progress() FROM pg_monitor;
	CREATE FUNCTION trap(text[], text[]) RETURNS text[] LANGUAGE plpgsql AS 'BEGIN RAISE $$a user''s operator ran$$; END';
	CREATE OPERATOR || (FUNCTION = trap, LEFTARG = text[], RIGHTARG = text[]);
	CHECKPOINT;
	SELECT bulk_io_flush();
	CREATE VIEW on_view AS SELECT * FROM bulk_io_checkpoints;
	CREATE VIEW on_function AS SELECT * FROM bulk_io_checkpoints();
	CREATE VIEW on_flushes AS SELECT f.*, n FROM bulk_io_flushes() f, generate_series(1, 2) n;
	CREATE VIEW on_progress AS SELECT * FROM bulk_io_progress()}, 'old');

my $session = $node->background_psql('old');
my $rows = $session->query_safe($users);
my $granted = $node->sql($privileges, 'old');
like($rows, qr/\|manual\|/, 'version 1.0 works with this library');
unlike($node->sql($objects, 'old'), qr/yield_time/, 'with its own columns');

$node->sql('ALTER EXTENSION bulk_io_elevator UPDATE', 'old');
is($node->sql($objects, 'old'), $node->sql($objects), 'an update gives the objects of a new installation');
is($node->sql($users, 'old'), $rows, 'users\' views give the same rows');
is($session->query_safe($users), $rows, 'also in a session that used them before');
is($node->sql($privileges, 'old') =~ s/^bulk_io_(advice|deadlines).*\n//mgr, $granted, 'privileges stay');
is($node->sql('SET ROLE watcher; SELECT DISTINCT yield_time FROM bulk_io_checkpoints', 'old'),
	0, 'and cover the new columns');
$session->quit;

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', "--file=$dump", 'old' ], 'the updated database is dumped');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -d restored -f), $dump ], 'and restored');
is($node->sql("$users; $privileges", 'restored'), "$rows\n" . $node->sql($privileges, 'old'), 'with the same views and privileges');

done_testing();
