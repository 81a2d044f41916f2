# The cleaner: switched by a reload, woken by evictions, within the ceilings.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;
use Time::HiRes qw(sleep time);

sub launch
{
	my ($name, %options) = @_;
	my $node = BulkIO::Cluster->launch($name, %options, settings => { shared_buffers => '16MB' });

	$node->create_paged_table('t', 8000);
	$node->sql('CREATE INDEX ON t (id); ANALYZE t');
	return $node;
}

# Dirties four pools' worth, with no ring, and with pauses for the cleaner.
sub churn
{
	my ($node) = @_;
	$node->sql(join '',
		map { "UPDATE t SET n = n + 1 WHERE id BETWEEN $_ * 100 AND $_ * 100 + 99; SELECT pg_sleep(0.02);" } 0 .. 79);
	return $node->row('TABLE bulk_io_cleaner');
}

# On a loaded machine the cleaner may fall behind, so it has several tries.
sub churn_until
{
	my ($node, $is_good) = @_;
	my $row;

	for (1 .. 10)
	{
		$node->sql('SELECT bulk_io_reset()');
		last if $is_good->($row = churn($node));
	}
	return $row;
}

sub switch_cleaner
{
	my ($node, $setting, %others) = @_;
	$node->reconfigure('bulk_io.cleaner' => $setting, %others);
	$node->wait_until("active = '$setting' FROM bulk_io_cleaner");
	$node->sql('SELECT bulk_io_reset()');
	return;
}

my $node = launch('patched');
is_deeply([ @{ churn($node) }{qw(pages_written lead backend_share)} ], [ 0, undef, undef ], 'it is off by default');

switch_cleaner($node, 'on');
my $row = churn_until($node, sub { $_[0]{pages_written} > 4000 && $_[0]{backend_share} < 0.5 });
cmp_ok($row->{pages_written}, '>', 4000, 'a reload turns it on');
cmp_ok($row->{writes}, '<', $row->{pages_written} / 4, 'its writes are combined');
ok($row->{estimated_demand} > 0 && $row->{lead} > 0 && $row->{wakeups} > 5, 'it follows the clock sweep');
cmp_ok($row->{backend_share}, '<', 0.5, 'and leaves the backends the lesser share');
$node->wait_until(
	"write_bytes >= $row->{pages_written} * 8192 FROM pg_stat_io
	WHERE backend_type = 'background worker' AND object = 'relation' AND context = 'normal'");

my $wakeups = 'SELECT wakeups FROM bulk_io_cleaner';
my $session = $node->background_psql('postgres');
my ($before, $start) = ($session->query_safe($wakeups), time);
sleep 3;
cmp_ok($session->query_safe($wakeups) - $before, '<=', time - $start, 'idle, it wakes at most once a second');
$session->quit;

switch_cleaner($node, 'on', bgwriter_lru_maxpages => 1000, bgwriter_delay => '10ms');
my $bgwriter = $node->sql('SELECT buffers_alloc FROM pg_stat_bgwriter');
churn($node);
$node->wait_until("buffers_alloc >= $bgwriter + 6000 FROM pg_stat_bgwriter");
pass('the background writer still sees every allocation');

switch_cleaner($node, 'off');
switch_cleaner($node, 'on', bgwriter_lru_maxpages => 0, 'bulk_io.max_write_rate' => '800kB');
$start = time;
$row = churn($node);
cmp_ok($row->{pages_written}, '<=', 100 * (time - $start + 1), 'it keeps to the ceilings');

# They must write the 6,000 pages that do not fit the pool, less the few that it gets to.
cmp_ok($row->{backend_writes}, '>', 4500, 'and backends do the rest');
cmp_ok($row->{backend_share}, '>', 0.75, 'which is most');
switch_cleaner($node, 'off', 'bulk_io.max_write_rate' => 0);
is(churn($node)->{pages_written}, 0, 'a reload turns it off');

switch_cleaner($node, 'on');
my $worker = "FROM pg_stat_activity WHERE backend_type = 'bulk_io worker'";
my $pid = $node->sql("SELECT pid $worker");
$node->create_tablespace('gone');
$node->sql('ALTER TABLE t SET TABLESPACE gone');
churn($node);
$node->sql('ALTER TABLE t SET TABLESPACE pg_default; DROP TABLESPACE gone');
my @open = map { my $file = readlink $_; $file // () } glob "/proc/$pid/fd/*";
ok(@open && !grep({ /pg_tblspc/ } @open), 'it closes dropped files') or diag "@open";

$node->sql("SELECT pg_terminate_backend(pid) $worker");
$node->wait_until("EXISTS (SELECT $worker AND pid <> $pid AND wait_event = 'BulkIOCleanerMain')");
pass('it comes back when terminated');

$node->restart_with(max_worker_processes => 0);
like($node->status('cleaner'), qr/^f\|.*max_worker_processes/, 'the status says when it has no worker');
$node->stop;

$node = launch('stock', stock => 1);
switch_cleaner($node, 'on');
$row = churn_until($node, sub { $_[0]{pages_written} > 2000 });
cmp_ok($row->{pages_written}, '>', 2000, 'on an unpatched server it polls');
is($row->{backend_share}, undef, 'and cannot see the backends\' writes');

done_testing();
