# DROP DATABASE waits for other sessions in fifty plain sleeps of 100 ms, each of which a signal would end.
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

# The timer ends six of them while it backs off, and six more if a busy host makes it start again.
for my $priority (qw(auto bulk))
{
	my $start = Time::HiRes::time();
	my (undef, $pid, $error) = $node->psql('postgres', "SELECT pg_backend_pid(); SET bulk_io.priority = $priority; DROP DATABASE occupied");

	like($error, qr/being accessed by other users/, "under the priority $priority, DROP DATABASE gives up");
	cmp_ok(Time::HiRes::time() - $start, '>', 3, "under the priority $priority, it keeps its patience");
	cmp_ok($timers->count_of($pid), '<', 25, "under the priority $priority, its timer falls silent");
	cmp_ok($timers->count_of($pid), '>', 0, 'as bulk work, it had set that timer') if $priority eq 'bulk';
}

$occupant->kill_kill;
cancel($node, $clients);
$node->stop_ok;
done_testing();
