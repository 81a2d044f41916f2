# A server whose clients feel bulk work, and ways to watch that work.
package BulkIO::BulkWork;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Exporter 'import';
use IPC::Run ();
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

our @EXPORT_OK = qw(FLOOD launch_metered meter_wal start_clients chill start_tool cancel watch_for slowed_ok not_slowed_ok);

# A statement that writes WAL for ever, and changes no page.
use constant FLOOD => q{SELECT count(pg_logical_emit_message(false, '', repeat('x', 4000))) FROM (SELECT generate_series(1, 1e9::int)) AS s};

# WAL is on a disk of about 30 MB a second, where a commit alone takes 2 ms.
sub meter_wal
{
	my ($node) = @_;
	$node->disturb(fdatasync => 'meter', ms => 2, file => 'pg_wal/0*');
	return;
}

# Options as for launch().
sub launch_metered
{
	my ($name, %options) = @_;
	my $node = BulkIO::Cluster->launch(
		$name,
		stock => 1,
		shim => 1,
		init => [ allows_streaming => 1 ],
		%options,
		settings => {
			fsync => 'on',
			log_statement => 'none',
			shared_buffers => '16MB',
			wal_init_zero => 'off',
			max_connections => 30,
			%{ $options{settings} // {} }
		});

	meter_wal($node);
	return $node;
}

# Returns a session that commits up to a hundred times a second.
sub start_clients
{
	my ($node) = @_;
	my $session = $node->begin(
		q{SET bulk_io.priority = client;
		DO $$ BEGIN LOOP PERFORM pg_logical_emit_message(true, '', ''), pg_sleep(0.008); COMMIT; END LOOP; END $$});

	$node->wait_until('bool_or(commit_baseline IS NOT NULL) FROM bulk_io_devices');
	return $session;
}

# Take a relation out of the kernel's cache.
sub chill
{
	my ($node, $relation) = @_;
	my $file = $node->data_dir . '/' . $node->sql("SELECT pg_relation_filepath('$relation')");

	system_or_bail('dd', "of=$file", 'conv=notrunc,fdatasync', qw(oflag=nocache count=0 status=none if=/dev/null));
	return;
}

# Start one of the server's programs, whose messages go beside the server's log.  Returns its IPC::Run handle.
sub start_tool
{
	my ($node, $program, @arguments) = @_;
	local @ENV{qw(PGHOST PGPORT PGDATABASE PGAPPNAME)} = ($node->host, $node->port, 'postgres');

	delete $ENV{PGAPPNAME};
	return IPC::Run::start([ $node->installed_command($program), @arguments ], '>' => '/dev/null', '2>>' => $node->logfile . '.tools');
}

# Returns the session's messages.
sub cancel
{
	my ($node, $session) = @_;

	$node->sql("SELECT pg_cancel_backend($session->{pid})");
	return $node->finish($session);
}

# Returns a session that ends once bulk_io_activity has such a row, however briefly.
sub watch_for
{
	my ($node, $condition) = @_;
	return $node->begin(
		"SET bulk_io.priority = client;
		DO \$\$ BEGIN WHILE NOT EXISTS (SELECT FROM bulk_io_activity WHERE $condition) LOOP
			PERFORM pg_sleep(0.005), pg_stat_clear_snapshot();
			COMMIT;
		END LOOP; END \$\$");
}

sub _yield_time
{
	my ($node, $pid) = @_;
	return $node->sql("SELECT coalesce(sum(yield_time), 0) FROM bulk_io_activity WHERE pid = $pid");
}

sub slowed_ok
{
	my ($node, $session, $name) = @_;
	my $before = _yield_time($node, $session->{pid});
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $node->wait_ok(
		"count(*) = 1 FROM bulk_io_activity
		WHERE pid = $session->{pid} AND yield_time > $before + 20 AND not_slowed_reason IS NULL AND limited_by = 'clients'", $name);
}

# The session must be writing WAL.  "reason" is a part of what bulk_io_activity is to say.
sub not_slowed_ok
{
	my ($node, $session, $reason, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->wait_ok("count(*) = 1 FROM bulk_io_activity WHERE pid = $session->{pid} AND not_slowed_reason LIKE '%$reason%'", "$name: the view says so");
	my $before = _yield_time($node, $session->{pid});
	my $position = $node->sql('SELECT pg_current_wal_insert_lsn()');
	$node->wait_until("pg_current_wal_insert_lsn() - '$position' > 4e6");
	return is(_yield_time($node, $session->{pid}), $before, "$name: it does not sleep");
}

1;
