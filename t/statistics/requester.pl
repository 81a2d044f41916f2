# Who asked for a checkpoint or a flush, and with which command, but never in what words.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $is_stock = $0 =~ /unpatched/;
my $node = BulkIO::Cluster->launch('main', stock => $is_stock, init => [ allows_streaming => 1 ]);
my $last = 'SELECT requested_by_user, requested_by_application, requested_by_command FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1';

# Send the commands as one string.
sub as_operator
{
	my ($sql, $database) = @_;
	local $ENV{PGAPPNAME} = 'nightly';

	system_or_bail($node->installed_command('psql'), qw(-Xq -o /dev/null -U <b>op -d), $node->connstr($database // 'postgres'), '-c', $sql);
	return;
}

sub command_of
{
	my ($view) = @_;
	return $node->sql("SELECT requested_by_command FROM bulk_io_$view ORDER BY id DESC LIMIT 1");
}

$node->sql(
	q{CREATE ROLE "<b>op" LOGIN CREATEDB IN ROLE pg_checkpoint;
	CREATE ROLE watcher IN ROLE pg_monitor;
	CREATE ROLE outsider;
	GRANT CREATE ON SCHEMA public TO "<b>op";
	GRANT SELECT ON bulk_io_checkpoints TO outsider, "<b>op";
	GRANT EXECUTE ON FUNCTION bulk_io_checkpoints TO outsider, "<b>op";
	CREATE PROCEDURE settle(text) LANGUAGE plpgsql AS 'BEGIN CHECKPOINT; END';
	CREATE FUNCTION settled(text) RETURNS void LANGUAGE sql AS 'CHECKPOINT';
	CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C';
	CREATE DATABASE unicode TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'});

as_operator(q{ALTER ROLE CURRENT_USER PASSWORD 'secret'; checkpoint /* secret */; SELECT 'secret'});
my $all = '<b>op|nightly|CHECKPOINT';
is($node->sql("SET ROLE $_; $last"), $all, "$_ sees the user, the application and the command's tag") for 'watcher', '"<b>op"';
is($node->sql("SET ROLE outsider; $last"), '<b>op|nightly|<insufficient privilege>', 'anyone else is not shown the command');
$node->restart;
is($node->sql("$last OFFSET 1"), $all, 'a restart keeps them');
is($node->sql($last), '||', 'nobody asks for a shutdown checkpoint');

$node->sql('SET SESSION AUTHORIZATION "<b>op"; CHECKPOINT');
is((split /\|/, $node->sql($last))[0], $node->sql('SELECT session_user'), 'the user is the one who logged in');

$node->sql("\\encoding UTF8\nCREATE EXTENSION bulk_io_elevator; CREATE ROLE \"z\xC3\xA9\" LOGIN SUPERUSER", 'unicode');
$node->safe_psql('unicode', 'CHECKPOINT', extra_params => [ '--username' => "z\xC3\xA9" ]);
like($node->sql($last, 'unicode'), qr/^z\xC3\xA9\|/, 'a name is whole in its own encoding');
like($node->sql("CREATE EXTENSION bulk_io_elevator; $last", 'latin'), qr/^z\?\?\|/, 'and safe to read in another');

for my $case (
	[ checkpoints => 'DO', q{DO 'BEGIN CHECKPOINT; /* secret */ END'} ],
	[ checkpoints => 'CALL', q{CALL settle('secret')} ],
	[ checkpoints => 'SELECT', q{SELECT settled('secret')} ],
	[ flushes => 'SELECT', q{SELECT bulk_io_flush(), 'secret'} ],
	$is_stock ? () : (
		[ checkpoints => 'CREATE DATABASE', 'CREATE DATABASE secret STRATEGY file_copy' ],
		[ checkpoints => 'DROP DATABASE', 'DROP DATABASE secret' ],
		[ flushes => 'CREATE SEQUENCE', 'CREATE UNLOGGED SEQUENCE s /* secret */' ]))
{
	my ($view, $tag, $sql) = @$case;

	as_operator($sql);
	is(command_of($view), $tag, "$view: $sql");
}

$node->sql('SET track_activities = off; CHECKPOINT');
is(command_of('checkpoints'), 'CHECKPOINT', 'the tag does not depend on track_activities');

unless ($is_stock)
{
	$node->backup('secret', backup_options => ['--label=secret']);
	is(command_of('checkpoints'), 'BASE_BACKUP', 'a replication command has a tag too');

	$node->restart_with(wal_level => 'minimal', max_wal_senders => 0, wal_skip_threshold => 0);
	as_operator(q{CREATE TABLE loaded AS SELECT 'secret'});
	is(command_of('flushes'), 'COMMIT', 'and so has the end of a transaction');
}

unlike($node->sql('TABLE bulk_io_checkpoints; TABLE bulk_io_flushes'), qr/secret/, 'no view has the text of a query');
$node->stop;
my $saved = join '', map { slurp_file($_) } glob $node->data_dir . '/pg_stat/bulk_io_elevator.*';
ok($saved =~ /nightly/ && $saved !~ /secret/, 'nor has any file');

done_testing();
