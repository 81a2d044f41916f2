# bulk_io.enabled on a patched server.
use strict;
use warnings FATAL => 'all';

use BulkIO::SwitchOff;
use Test::More;

my $node = BulkIO::SwitchOff::run();

$node->restart_with(shared_buffers => '128MB', 'bulk_io.cleaner' => 'off', 'bulk_io.readahead' => 'sequential');
$node->create_tablespace('other');

# Turned off between the writes and the fsyncs.
$node->dirty('t');
$node->attach('bulk-io-before-sync', 'wait');
my $session = $node->begin("SET bulk_io.max_write_rate = '1GB'; CHECKPOINT");
$node->wait_at('bulk-io-before-sync');
$node->reconfigure('bulk_io.enabled' => 'off');
$node->release('bulk-io-before-sync');
$node->finish($session);
my $row = $node->last_checkpoint;
ok($row->{sync_engine} eq 'core' && !$row->{bytes_drained}, 'there is neither a drain nor an overlapped fsync');

for my $switch (qw(off on))
{
	my $works = $switch eq 'on';
	my $bulk = "FROM pg_stat_io WHERE backend_type = 'client backend' AND object = 'relation' AND context = 'bulkwrite'";

	$node->restart_with('bulk_io.enabled' => $switch);
	$node->sql("SELECT bulk_io_reset(), pg_stat_reset_shared('io')");
	$node->sql('SELECT count(*) FROM t');
	is($node->sql('SELECT coalesce(sum(bytes_advised), 0) > 0 FROM bulk_io_readahead'), $works ? 't' : 'f', "$switch: readahead advice");

	$node->sql("CREATE TABLE copy_$switch AS SELECT repeat('x', 1000) FROM generate_series(1, 40000); SELECT pg_stat_force_next_flush()");
	is($node->sql("SELECT write_bytes > writes * 8192 $bulk"), $works ? 't' : 'f', "$switch: write-behind");

	$node->sql("ALTER TABLE copy_$switch SET TABLESPACE other");
	is($node->sql('SELECT sum(buffers_written) > 0 FROM bulk_io_flushes'), $works ? 't' : 'f', "$switch: a flush ahead of core");
	like($node->last_flush->{fallback}, qr/"bulk_io.enabled" was off/, 'whose row says why') unless $works;
}

$node->reconfigure('bulk_io.enabled' => 'off', 'bulk_io.max_write_rate' => '1MB');
my $offset = -s $node->logfile;
$node->stop;
ok(!$node->log_contains(qr/is exceeding/, $offset), 'a ceiling that is not in force is not said to be exceeded');

done_testing();
