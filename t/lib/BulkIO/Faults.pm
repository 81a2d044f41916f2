# For tests of failing I/O on the patched server: a node with the shim, fsync on,
# injection points, and a table "t" whose right contents are known.
package BulkIO::Faults;

use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Exporter 'import';
use Test::More;

our @EXPORT_OK = qw(COMMANDS PAGES RING_COMMAND RUN_PAGES
  launch_faulty change change_and_evict prepare_ring press_cleaner buffers stored_ok recovers_ok);

use constant { PAGES => 200, RUN_PAGES => 32 };

# The commands that write t's dirty pages, and leave it in the same file.
use constant COMMANDS => {
	'checkpoint' => 'CHECKPOINT',
	'bulk_io_flush' => "SELECT bulk_io_flush('t')",
	'relation flush' => 'BEGIN; ALTER TABLE t SET TABLESPACE other; ROLLBACK',
};

# This one dirties the pages itself, in a ring, once they are out of the pool.
use constant RING_COMMAND =>
  "VACUUM (FREEZE, TRUNCATE off, BUFFER_USAGE_LIMIT '512kB') t";

# Options as for launch().
sub launch_faulty
{
	my ($name, %options) = @_;
	my $node = BulkIO::Cluster->launch(
		$name, %options,
		shim => 1,
		settings => {
			fsync => 'on',
			shared_buffers => '32MB',
			max_connections => 10,
			'bulk_io.combine_limit' => RUN_PAGES,
			%{ $options{settings} // {} }
		});
	my $probe = $node->library('probe');

	$node->sql(
		qq{CREATE EXTENSION pg_buffercache;
		CREATE EXTENSION pg_prewarm;
		CREATE EXTENSION injection_points;
		CREATE FUNCTION probe_buffers(regclass, text) RETURNS int AS '$probe' LANGUAGE C;
		CREATE FUNCTION probe_lock_then_flush(regclass, int, int) RETURNS void AS '$probe' LANGUAGE C;
		CREATE FUNCTION probe_fill_sync_queue() RETURNS bool AS '$probe' LANGUAGE C});
	$node->create_tablespace('other');
	$node->create_paged_table('t', PAGES);
	$node->{version} = 0;
	$node->{file} = $node->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");
	return $node;
}

# Change every page of t.
sub change
{
	my ($node) = @_;
	$node->dirty('t');
	$node->{version}++;
	return;
}

# Change every page of t, and leave it in the kernel's cache alone.
sub change_and_evict
{
	my ($node) = @_;
	change($node);
	$node->sql("SELECT pg_buffercache_evict_relation('t')");
	return;
}

sub prepare_ring
{
	my ($node) = @_;
	change($node);
	$node->sql("CHECKPOINT; SELECT pg_buffercache_evict_relation('t')");
	return;
}

# Turn the clock sweep, with t dirty, until the cleaner has made such a call.
sub press_cleaner
{
	my ($node, $kind) = @_;

	$node->sql(
		"CREATE TABLE IF NOT EXISTS ballast WITH (fillfactor = 10) AS
		SELECT repeat('x', 500) FROM generate_series(1, 1024)");
	$node->wait_for(
		'the cleaner writes',
		sub {
			change($node);
			$node->sql(
				"SELECT count(pg_prewarm('ballast', first_block => g % 32 * 32, last_block => g % 32 * 32 + 31)),
					count(pg_sleep(0.001))
				FROM generate_series(0, 127) g");
			return scalar $node->calls($kind);
		});
	return;
}

sub buffers
{
	my ($node, $state) = @_;
	return $node->sql("SELECT probe_buffers('t', '$state')");
}

# Test that every change to t survives its eviction from the pool.
sub stored_ok
{
	my ($node, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $stdout, $stderr) = $node->psql(
		'postgres',
		"SELECT buffers_skipped FROM pg_buffercache_evict_relation('t') \\gset
		SELECT :buffers_skipped, count(*), min(n), max(n) FROM t");
	return is($stdout . $stderr,
		join('|', 0, PAGES, $node->{version}, $node->{version}), $name);
}

# Test that nothing is left held, and that a checkpoint then stores everything.
sub recovers_ok
{
	my ($node, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(buffers($node, 'held'), 0, "$name: no pin, lock or I/O flag is left");
	$node->heal;
	is($node->sql("CHECKPOINT; SELECT probe_buffers('t', 'dirty')"),
		0, "$name: the next checkpoint succeeds");
	return stored_ok($node, "$name: the file is right");
}

1;
