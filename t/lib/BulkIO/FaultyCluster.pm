# A cluster with fsync on whose system calls can be made to fail (see
# t/faults/shim.c), and a table "t" whose right contents are known.
package BulkIO::FaultyCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::Cluster';

use Carp qw(croak);
use Errno ();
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

# Compile t/faults/NAME.c, once; returns the path.
sub library
{
	my ($name) = @_;
	our $folder //= PostgreSQL::Test::Utils::tempdir;
	my $library = "$folder/$name.so";
	return $library if -e $library;

	my ($headers) = run_command([ 'pg_config', '--includedir-server' ]);
	system_or_bail(qw(cc -shared -fPIC -Wall -Werror -D_GNU_SOURCE),
		"-I$headers", '-o', $library, "t/faults/$name.c");
	return $library;
}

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
	my $probe = library('probe');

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

sub _rules
{
	my ($self) = @_;
	return $self->{rules} //= PostgreSQL::Test::Utils::tempdir;
}

sub start
{
	my ($self, @options) = @_;
	local $ENV{BULK_IO_FAULTS} = $self->_rules;
	local $ENV{LD_PRELOAD} = library('shim');
	return $self->SUPER::start(@options);
}

# Wait for the server to go down by itself, and start it again.
sub recover
{
	my ($self) = @_;
	$self->wait_for('the server stops',
		sub { !-e $self->data_dir . '/postmaster.pid' });
	$self->_update_pid(0);
	$self->heal;
	$self->start;
	return;
}

# Disturb a kind of call with one of the shim's actions or an errno's name.
# Options: ms, skip, count, file (t's by default) and process, a part of its title.
sub disturb
{
	my ($self, $kind, $fault, %options) = @_;
	my $rule = $self->_rules . "/$kind";
	my @words = (
		$fault =~ /^E/ ? ('fail', Errno->can($fault)->()) : ($fault, $options{ms} // 0),
		$options{skip} // 0,
		$options{count} // 1_000_000,
		'*/' . ($options{file} // $self->{file}),
		'*' . ($options{process} // '') . '*');

	unlink $rule, "$rule.calls";
	append_to_file("$rule.new", "@words\n");
	rename "$rule.new", $rule or croak "could not rename $rule.new: $!";
	return;
}

# The titles of the processes whose calls have matched the rule, one for each.
sub calls
{
	my ($self, $kind) = @_;
	my $file = $self->_rules . "/$kind.calls";
	my @titles = -e $file ? split(/\n/, slurp_file($file)) : ();
	return @titles;
}

sub heal
{
	my ($self) = @_;
	unlink grep { !/\.calls$/ } glob($self->_rules . '/*');
	return;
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
