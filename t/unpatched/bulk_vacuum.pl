# Vacuum keeps to its cost settings, and is not slowed when it is needed.
use strict;
use warnings FATAL => 'all';

use BulkIO::BulkWork qw(launch_metered start_clients cancel);
use Test::More;
use Time::HiRes qw(time);

my $node = launch_metered('main', settings => { autovacuum_freeze_max_age => 100_000, autovacuum_max_workers => 1, autovacuum_naptime => 1 });

$node->sql(
	q{CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT i AS id, repeat('x', 100) AS pad FROM generate_series(1, 30000) AS i;
	CREATE TABLE hashed WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 20000) AS id;
	CREATE INDEX buckets ON hashed USING hash (id) WITH (fillfactor = 10)});
$node->sql('VACUUM t, hashed');
my $clients = start_clients($node);

# A loaded machine can only make these take longer.  Each page costs one nap.
sub check_naps
{
	my ($sql, $relation, $name, $nap) = @_;
	my $pages = $node->sql("SELECT pg_relation_size('$relation') / 8192");
	my $start = time;

	$node->sql("SET vacuum_cost_delay = 2; SET vacuum_cost_limit = 10; SET vacuum_cost_page_hit = 10; SET vacuum_cost_page_miss = 10; $sql");
	cmp_ok(time - $start, '>=', $pages * ($nap // 0.002), "$name takes its naps");
	return;
}

check_naps('VACUUM (DISABLE_PAGE_SKIPPING) t', 't', 'VACUUM');
check_naps('SET vacuum_cost_limit = 2; VACUUM (DISABLE_PAGE_SKIPPING) t', 't', 'VACUUM that is far over its limit', 0.008);
check_naps('ANALYZE t', 't', 'ANALYZE');
$node->sql('DELETE FROM hashed WHERE id = 1');
check_naps('VACUUM (INDEX_CLEANUP on) hashed', 'buckets', 'the vacuum of a hash index');

my $crawl = 'SET vacuum_cost_delay = 4; SET vacuum_cost_limit = 1; SET vacuum_cost_page_hit = 100; VACUUM (DISABLE_PAGE_SKIPPING) t, t, t, t';

sub reason_ok
{
	my ($kind, $reason, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return $node->wait_ok("count(*) = 1 FROM bulk_io_activity WHERE kind = '$kind' AND relation = 't'::regclass AND not_slowed_reason $reason", $name);
}

my $vacuum = $node->begin($crawl);
reason_ok('vacuum', 'IS NULL', 'a vacuum beside clients may be slowed');
my $falls_behind = sub {
	$node->sql('UPDATE t SET id = id WHERE id <= 2500');
	$node->sql("SELECT count(*) FROM bulk_io_activity WHERE not_slowed_reason LIKE '%dead rows%'");
};
ok(eval { $node->wait_for('the table falls behind', $falls_behind, 0.2); 1 }, 'but not while its table gains dead rows');
cancel($node, $vacuum);

$node->sql(
	'ALTER TABLE t SET (autovacuum_enabled = on, autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0,
		autovacuum_vacuum_cost_delay = 4, autovacuum_vacuum_cost_limit = 1);
	UPDATE t SET id = id WHERE id % 50 = 0');
$node->reconfigure(autovacuum => 'on');
reason_ok('autovacuum', "LIKE '%worker is busy%'", 'autovacuum is not slowed while no worker is free');
$node->reconfigure(autovacuum => 'off');
$node->sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'autovacuum worker'");

$node->sql('SET synchronous_commit = off; DO $$ BEGIN FOR i IN 1 .. 101000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$');
$node->reconfigure(autovacuum => 'on');
reason_ok('autovacuum', "LIKE '%wraparound%'", 'nor to prevent wraparound');

cancel($node, $clients);
$node->stop_ok;
done_testing();
