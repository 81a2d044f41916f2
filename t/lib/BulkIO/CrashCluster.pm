# A StaggerCluster for one crash, with a table "t" whose right contents are known.
#
# A page gets an image when it is first changed after a checkpoint.  So to have
# records without one in a window, a case changes the page before it too.
package BulkIO::CrashCluster;

use strict;
use warnings FATAL => 'all';
use parent 'BulkIO::StaggerCluster';

use BulkIO::CoreSuites qw(chosen);
use BulkIO::Tearing qw(snapshot tear);
use List::Util qw(pairkeys);
use Test::More;

use constant PAGES => 400;

# Give each case, name => code, a cluster of its own, just after a CHECKPOINT.
sub run_cases
{
	my ($class, @cases) = @_;
	my %code = @cases;

	for my $case (chosen(pairkeys @cases))
	{
		my $self = $class->launch($case =~ s/\W+/_/gr,
			settings => { shared_buffers => '32MB', enable_seqscan => 'off', 'bulk_io.partitions' => 4 });

		$self->{case} = $case;
		$self->sql(
			'CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility; CREATE EXTENSION pg_walinspect;
			CREATE TABLE t (id int PRIMARY KEY, n int, pad text)');
		$self->extend(PAGES);
		$self->sql('SELECT count(pad) FROM t; CHECKPOINT');
		$code{$case}->($self);
		$self->teardown_node;
		$self->clean_node if Test::More->builder->is_passing;
	}
	return;
}

# Add pages of one row each.  The fill factor then keeps readers from pruning.
sub extend
{
	my ($self, $pages) = @_;
	my $first = @{ $self->{n} //= [] };

	$self->sql(
		"ALTER TABLE t SET (fillfactor = 10);
		INSERT INTO t SELECT $first + g, 0, repeat('x', 500) FROM generate_series(0, $pages - 1) g;
		ALTER TABLE t SET (fillfactor = 100)");
	push @{ $self->{n} }, (0) x $pages;
	return;
}

sub shorten_to
{
	my ($self, $pages) = @_;
	$self->sql("DELETE FROM t WHERE id >= $pages; VACUUM t");
	splice @{ $self->{n} }, $pages;
	return;
}

# The statement that changes these pages, or all, and reads no others.  It must be run.
sub change_statement
{
	my ($self, @pages) = @_;

	@pages = keys @{ $self->{n} } unless @pages;
	$self->{n}[$_]++ for @pages;
	return "UPDATE t SET n = n + 1 WHERE id = ANY ('{" . join(',', @pages) . "}')";
}

sub change
{
	my ($self, @pages) = @_;
	$self->sql($self->change_statement(@pages));
	return;
}

sub file_of
{
	my ($self, $relation) = @_;
	return $self->sql("SELECT pg_relation_filepath('$relation')");
}

sub flush_wal
{
	my ($self) = @_;
	return $self->sql("SELECT pg_logical_emit_message(true, '', '') \\gset\nSELECT pg_current_wal_flush_lsn()");
}

# Run the code; returns its records' references to the relation's pages, in order:
# hashes of type, description, fork, block and kind ('image', 'init' or 'plain').
sub references
{
	my ($self, $relation, $code) = @_;
	my $start = $self->flush_wal;

	$code->();
	my $end = $self->flush_wal;
	return $self->rows(
		"SELECT record_type AS type, description, relforknumber AS fork, relblocknumber AS block,
			CASE WHEN 'APPLY' = ANY (block_fpi_info) THEN 'image'
				WHEN record_type LIKE '%+INIT' THEN 'init' ELSE 'plain' END AS kind
		FROM pg_get_wal_block_info('$start', '$end', false)
		WHERE relfilenode = pg_relation_filenode('$relation') ORDER BY start_lsn, block_id");
}

# Likewise for t's main fork; returns the kinds that occur, as in 'image, plain'.
sub kinds_logged
{
	my ($self, $code) = @_;
	my %kinds = map { $_->{kind} => 1 } grep { $_->{fork} == 0 } $self->references('t', $code);
	return join ', ', sort keys %kinds;
}

sub logged_change
{
	my ($self, @pages) = @_;
	return $self->kinds_logged(sub { $self->change(@pages) });
}

# Call when a checkpoint has just completed: later writes to these files, t's by
# default, will tear.
sub synced
{
	my ($self, @files) = @_;
	$self->{snapshot} = snapshot($self, @files ? @files : $self->file_of('t'));
	return;
}

sub write_out
{
	my ($self, $relation) = @_;
	$self->sql("SELECT bulk_io_flush('$relation')");
	return;
}

# A session that the crash may end.
sub session
{
	my ($self, $sql) = @_;
	push @{ $self->{sessions} }, $self->begin($sql);
	return $self->{sessions}[-1];
}

sub cut_power
{
	my ($self) = @_;

	$self->flush_wal;
	$self->stop('immediate');
	$self->finish($_) for splice @{ $self->{sessions} // [] };
	$self->{torn} = tear($self->{snapshot}) if $self->{snapshot};
	return;
}

# A query's output and errors, or why the server is down.
sub _outcome
{
	my ($self, $query) = @_;

	return join "\n", PostgreSQL::Test::Utils::slurp_file($self->logfile) =~ /((?:FATAL|PANIC|TRAP):.*)/g
	  unless $self->{_pid};
	my (undef, $stdout, $stderr) = $self->psql('postgres', $query);
	return $stdout . $stderr;
}

sub _digest
{
	my ($self) = @_;
	my (%rows, %ids);

	while (my ($id, $n) = each @{ $self->{n} })
	{
		$rows{$n}++;
		$ids{$n} += $id;
	}
	return map { "$_|$rows{$_}|$ids{$_}" } sort { $a <=> $b } keys %rows;
}

# Start after cut_power(), and test t, its index and its visibility map.  Options:
#   also      [a further query, its right output]
#   skipping  0 if the last complete checkpoint was not staggered
sub recovers_ok
{
	my ($self, %options) = @_;
	my ($query, @output) = @{ $options{also} // [''] };
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $offset = -s $self->logfile;

	$self->start(fail_ok => 1);
	is( $self->_outcome(
			"SELECT * FROM pg_check_visible('t');
			SELECT * FROM verify_heapam('t');
			SELECT n, count(*), sum(id) FROM t GROUP BY n ORDER BY n;
			SELECT bt_index_parent_check('t_pkey', heapallindexed => true) \\gset
			$query"),
		join("\n", $self->_digest, @output),
		"$self->{case}: the data is right");
	is( 0 + $self->log_contains(qr/recovery starts from a staggered checkpoint/, $offset),
		$options{skipping} // 1,
		"$self->{case}: recovery skips only after a staggered checkpoint");
	cmp_ok($self->{torn}, '>', 0, "$self->{case}: pages were torn") if $self->{snapshot};
	return;
}

sub survives_ok
{
	my ($self, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->cut_power;
	$self->recovers_ok(%options);
	return;
}

# Just after a checkpoint, tear a few pages and crash.  Not all: their new images
# would make up for whatever the checkpoint or recovery had lost.
sub survives_tearing_ok
{
	my ($self, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$self->synced;
	$self->change(grep { $_ % 8 == 0 } keys @{ $self->{n} });
	$self->write_out('t');
	$self->survives_ok(%options);
	return;
}

# Test a sign that the case went the way that it is meant to.
sub reached_ok
{
	my ($self, $got, $expected, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($got, $expected, "$self->{case}: $what");
}

1;
