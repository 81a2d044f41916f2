# Who asked for a checkpoint or a flush, for those whom pg_stat_activity would tell.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

use constant WHO => 'requested_by_user, requested_by_application, requested_by_command';

for my $is_stock (0, 1)
{
	my $name = $is_stock ? 'unpatched' : 'patched';
	my $node = BulkIO::Cluster->launch($name, stock => $is_stock);
	my $last = 'SELECT ' . WHO . ' FROM bulk_io_checkpoints ORDER BY id DESC LIMIT 1';
	my $as_operator = sub {
		my ($sql, $database) = @_;
		$node->safe_psql($database // 'postgres', $sql, extra_params => [ '--username' => '<b>op' ]);
	};

	$node->sql(
		q{CREATE ROLE "<b>op" LOGIN CREATEDB IN ROLE pg_checkpoint;
		CREATE ROLE watcher IN ROLE pg_monitor;
		CREATE ROLE outsider;
		GRANT SELECT ON bulk_io_checkpoints TO outsider, "<b>op";
		GRANT EXECUTE ON FUNCTION bulk_io_checkpoints TO outsider, "<b>op";
		CREATE DATABASE unicode TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'});
	$node->sql('CREATE EXTENSION bulk_io_elevator', 'unicode');

	$as_operator->("SET application_name = 'nightly'; CHECKPOINT /* secret */;");
	my $all = '<b>op|nightly|CHECKPOINT /* secret */;';
	is($node->sql("SET ROLE $_; $last"), $all, "$name: $_ sees the user, the application and the command") for 'watcher', '"<b>op"';
	is($node->sql("SET ROLE outsider; $last"), '<b>op|nightly|<insufficient privilege>', "$name: anyone else is not shown the command");
	$node->restart;
	is($node->sql("$last OFFSET 1"), $all, "$name: a restart keeps them");
	is($node->sql($last), '||', "$name: nobody asks for a shutdown checkpoint");

	$node->sql('SET SESSION AUTHORIZATION "<b>op"; CHECKPOINT');
	is((split /\|/, $node->sql($last))[0], $node->sql('SELECT session_user'), "$name: the user is the one who logged in");

	$as_operator->('SELECT bulk_io_flush();');
	like($node->sql($last =~ s/checkpoints/flushes/r), qr/^<b>op\|.*\|SELECT bulk_io_flush\(\);$/, "$name: a flush has them too");

	$as_operator->("\\encoding UTF8\nCHECKPOINT /* " . "\xC3\xA9" x 300 . ' */', 'unicode');
	my $command = 'FROM (' . $last . ') newest';
	is($node->sql("SELECT octet_length(requested_by_command), length(requested_by_command) $command", 'unicode'),
		'254|134', "$name: a long command is cut between characters");
	like($node->sql("SELECT requested_by_command $command"), qr/^CHECKPOINT \/\* \?+$/, "$name: and is safe to read in another encoding");

	$node->sql('SET track_activities = off; CHECKPOINT');
	unlike($node->sql($last), qr/CHECKPOINT/, "$name: without track_activities there is no command");

	next if $is_stock;
	$as_operator->('CREATE DATABASE doomed; DROP DATABASE doomed;');
	like($node->sql($last), qr/^<b>op\|.*\|DROP DATABASE doomed;$/, "$name: a checkpoint that another command needs names it");
}

done_testing();
