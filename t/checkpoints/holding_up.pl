# No session's settings can hold everybody up.  A checkpoint that kept to these
# ceilings would take hours.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use constant CRAWL => "SET bulk_io.max_write_rate = '1kB'; CHECKPOINT";

my $node = BulkIO::Cluster->launch('main', init => [ allows_streaming => 1 ]);
$node->create_paged_table('t', 1000);

my %waiters = (
	'CHECKPOINT' => sub { $node->sql('CHECKPOINT') },
	'CHECKPOINT under the same ceiling' => sub { $node->sql(CRAWL) },
	'a fast backup' => sub { $node->sql("SELECT pg_backup_start('test', true)") },
	'DROP DATABASE' => sub { $node->sql('DROP DATABASE doomed') });

for my $name (sort keys %waiters)
{
	for my $client (qw(waiting dead))
	{
		$node->sql('CREATE DATABASE doomed; CHECKPOINT') if $name =~ /DROP/;
		$node->sql('SELECT bulk_io_reset()');
		$node->dirty('t');
		my $session = $node->begin(CRAWL);
		$node->wait_at('BulkIOThrottle');
		$session->{run}->kill_kill if $client eq 'dead';

		local $ENV{PGOPTIONS} = '-c statement_timeout=' . $node->TIMEOUT . 's';
		ok(eval { $waiters{$name}->(); 1 }, "$name does not wait for the ceiling of a $client client") or die $@;
		is($node->sql('SELECT ceiling_exceeded FROM bulk_io_checkpoints ORDER BY id LIMIT 1'),
			'Another session is waiting for a checkpoint.', "$name, $client client: the row says why");
		$node->finish($session) if $client eq 'waiting';
	}
}

$node->dirty('t', 'id < 100');
my $row = $node->checkpoint(max_write_rate => '2MB');
ok($row->{throttle_time} > 0 && !defined $row->{ceiling_exceeded}, 'alone, a session keeps its ceiling');

$node->sql('CREATE ROLE tenant; CREATE DATABASE rented OWNER tenant');
$node->sql("SET ROLE tenant; ALTER DATABASE rented SET bulk_io.$_") for "max_write_rate = '1kB'", 'max_iops = 1', 'engine = single';

# The command's messages, and its row.
sub checkpoint_in_rented
{
	my ($sets) = @_;

	$node->dirty('t');
	my (undef, undef, $messages) = $node->psql('rented', 'SET statement_timeout = ' . 1000 * $node->TIMEOUT . "; $sets CHECKPOINT");
	return ($messages, $node->last_checkpoint);
}

(my $messages, $row) = checkpoint_in_rented('');
unlike($messages, qr/ERROR/, "a database's owner cannot slow a superuser's CHECKPOINT") or die $messages;
is("@$row{qw(throttle_time engine)}", '0 vectored', "the server's values stand in");
like($messages, qr/WARNING: .* this database's value of "bulk_io.max_write_rate"\nDETAIL: .*"pg_checkpoint"/, 'with a warning');
is($node->sql('SHOW bulk_io.max_write_rate', 'rented'), '1kB', 'the session still has the setting');

(undef, $row) = checkpoint_in_rented('SET bulk_io.engine = single;');
is($row->{engine}, 'single', "the session's own choice counts");

$node->sql('GRANT pg_checkpoint TO tenant');
($messages, $row) = checkpoint_in_rented('SET bulk_io.max_write_rate = 0; SET bulk_io.max_iops = 0;');
is("$messages$row->{engine}", 'single', "and so does the database's, if its owner may checkpoint");

# The host has a fixed number of AIO slots for all its processes.
$node->create_tablespace('other');
$node->use_engine('libaio');
my $session = $node->background_psql('postgres');
my $pid = $session->query_safe('SET bulk_io.queue_depth = 256; SELECT pg_backend_pid()');
for my $command ('BEGIN; ALTER TABLE t SET TABLESPACE other; ROLLBACK', "SELECT bulk_io_flush('t')")
{
	$node->dirty('t');
	$session->query_safe("SELECT bulk_io_reset(); $command");
	is($node->sql("SELECT engine FROM bulk_io_flushes WHERE buffers_written >= 1000"), 'libaio', "$command: libaio wrote");
	unlike(slurp_file("/proc/$pid/maps"), qr/\[aio\]/, "$command: the session keeps no AIO context");
}
$session->query_safe('CREATE UNLOGGED TABLE numbered (id serial)');
like($node->last_flush->{fallback}, qr/too small/, 'a small flush takes none');
$session->quit;
$node->checkpoint;
like(slurp_file('/proc/' . $node->checkpointer_pid . '/maps'), qr/\[aio\]/, 'the checkpointer keeps its own');

done_testing();
