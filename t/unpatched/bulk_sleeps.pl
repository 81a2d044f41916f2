# The timer of bulk work spares plain sleeps, each of which a signal would end.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(launch_metered start_clients start_tool cancel);
use BulkIO::Strace;
use Test::More;
use Time::HiRes ();

my $node = launch_metered('main');
my $timers = BulkIO::Strace->start($node, 'timer_settime');

$node->sql('CREATE DATABASE occupied TEMPLATE template0');
my $clients = start_clients($node);
my $occupant = start_tool($node, 'psql', '--dbname=occupied', '--command=SELECT pg_sleep(600)');
$node->wait_until("count(*) = 1 FROM pg_stat_activity WHERE datname = 'occupied'");

# DROP DATABASE waits for other sessions in fifty plain sleeps of 100 ms.  The timer ends six of them while it
# backs off, and six more if a busy host makes it start again.  Returns how often the timer was set.
sub check_patience
{
	my ($priority) = @_;
	my $start = Time::HiRes::time();
	my (undef, $pid, $error) = $node->psql('postgres', "SELECT pg_backend_pid(); SET bulk_io.priority = $priority; DROP DATABASE occupied");

	like($error, qr/being accessed by other users/, "under the priority $priority, DROP DATABASE gives up");
	cmp_ok(Time::HiRes::time() - $start, '>', 3, "under the priority $priority, it keeps its patience");
	cmp_ok($timers->count_of($pid), '<', 25, "under the priority $priority, its timer falls silent");
	return $timers->count_of($pid);
}

check_patience('auto');

# If psql is late with the command, the first visit finds the session idle, and is the last.
$node->wait_for('the command has been visited', sub { check_patience('bulk') > 3 });

my $forces_parallel = $node->major >= 16 ? 'debug_parallel_query' : 'force_parallel_mode';
my $leader = $node->begin("SET bulk_io.priority = bulk; SET $forces_parallel = on; SELECT pg_sleep(600)");
ok(eval { $node->wait_for('the timer goes on', sub { $timers->count_of($leader->{pid}) > 25 }); 1 }, 'a leader that only waits keeps its timer');

$occupant->kill_kill;
cancel($node, $_) for $leader, $clients;
$node->stop_ok;
done_testing();
