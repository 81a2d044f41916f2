# A ShimCluster of PostgreSQL 18 with fsync on, injection points, and a table "t"
# whose right contents are known.
package BulkIO::FaultyCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::ShimCluster';

use PostgreSQL::Test::Utils;
use Test::More;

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

sub launch
{
	my ($class, $name, %options) = @_;
	my $self = $class->SUPER::launch(
		$name, %options,
		settings => {
			fsync => 'on',
			shared_buffers => '32MB',
			max_connections => 10,
			'bulk_io.combine_limit' => RUN_PAGES,
			%{ $options{settings} // {} }
		});
	my $probe = $self->library('probe');

	$self->sql(
		qq{CREATE EXTENSION pg_buffercache;
		CREATE EXTENSION pg_prewarm;
		CREATE EXTENSION injection_points;
		CREATE FUNCTION probe_buffers(regclass, text) RETURNS int AS '$probe' LANGUAGE C;
		CREATE FUNCTION probe_lock_then_flush(regclass, int, int) RETURNS void AS '$probe' LANGUAGE C;
		CREATE FUNCTION probe_fill_sync_queue() RETURNS bool AS '$probe' LANGUAGE C});
	$self->create_tablespace('other');
	$self->create_paged_table('t', PAGES);
	$self->{version} = 0;
	$self->{file} = $self->sql("CHECKPOINT; SELECT pg_relation_filepath('t')");
	return $self;
}

# Change every page of t.
sub change
{
	my ($self) = @_;
	$self->dirty('t');
	$self->{version}++;
	return;
}

# Change every page of t, and leave it in the kernel's cache alone.
sub change_and_evict
{
	my ($self) = @_;
	$self->change;
	$self->sql("SELECT pg_buffercache_evict_relation('t')");
	return;
}

sub prepare_ring
{
	my ($self) = @_;
	$self->change;
	$self->sql("CHECKPOINT; SELECT pg_buffercache_evict_relation('t')");
	return;
}

# Turn the clock sweep, with t dirty, until the cleaner has made such a call.
sub press_cleaner
{
	my ($self, $kind) = @_;

	$self->sql(
		"CREATE TABLE IF NOT EXISTS ballast WITH (fillfactor = 10) AS
		SELECT repeat('x', 500) FROM generate_series(1, 1024)");
	$self->wait_for(
		'the cleaner writes',
		sub {
			$self->change;
			$self->sql(
				"SELECT count(pg_prewarm('ballast', first_block => g % 32 * 32, last_block => g % 32 * 32 + 31)),
					count(pg_sleep(0.001))
				FROM generate_series(0, 127) g");
			return scalar $self->calls($kind);
		});
	return;
}

sub buffers
{
	my ($self, $state) = @_;
	return $self->sql("SELECT probe_buffers('t', '$state')");
}

# Test that every change to t survives its eviction from the pool.
sub stored_ok
{
	my ($self, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, $stdout, $stderr) = $self->psql(
		'postgres',
		"SELECT buffers_skipped FROM pg_buffercache_evict_relation('t') \\gset
		SELECT :buffers_skipped, count(*), min(n), max(n) FROM t");
	return is($stdout . $stderr,
		join('|', 0, PAGES, $self->{version}, $self->{version}), $name);
}

# Test that nothing is left held, and that a checkpoint then stores everything.
sub recovers_ok
{
	my ($self, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is($self->buffers('held'), 0, "$name: no pin, lock or I/O flag is left");
	$self->heal;
	is($self->sql("CHECKPOINT; SELECT probe_buffers('t', 'dirty')"),
		0, "$name: the next checkpoint succeeds");
	return $self->stored_ok("$name: the file is right");
}

# Stop, and test that the server has never complained of its own state.
sub stop_ok
{
	my ($self) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->heal;
	$self->stop;
	return is_deeply(
		[
			grep { /TRAP:|resource was not closed|refcount leak/ }
			  split(/\n/, slurp_file($self->logfile))
		],
		[],
		'no failed assertion or leaked resource');
}

1;
