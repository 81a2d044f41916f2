# A staggering node for one crash, with a table "t" whose right contents are known.
#
# A page gets an image when it is first changed after a checkpoint.  So to have
# records without one in a window, a case changes the page before it too.
package BulkIO::Crash;

use strict;
use warnings FATAL => 'all';

use BulkIO::CoreSuites qw(chosen);
use BulkIO::Stagger qw(launch_staggering);
use BulkIO::Tearing qw(snapshot tear);
use Exporter 'import';
use List::Util qw(pairkeys);
use Test::More;

our @EXPORT_OK = qw(PAGES run_cases extend shorten_to change_statement change file_of flush_wal references kinds_logged
  logged_change synced write_out session cut_power recovers_ok survives_ok survives_tearing_ok reached_ok);

use constant PAGES => 400;

# Give each case, name => code, a cluster of its own, just after a CHECKPOINT.
sub run_cases
{
	my @cases = @_;
	my %code = @cases;

	for my $case (chosen(pairkeys @cases))
	{
		my $node = launch_staggering($case =~ s/\W+/_/gr,
			settings => { shared_buffers => '32MB', enable_seqscan => 'off', 'bulk_io.partitions' => 4 });

		$node->{case} = $case;
		$node->sql(
			'CREATE EXTENSION amcheck; CREATE EXTENSION pg_visibility; CREATE EXTENSION pg_walinspect;
			CREATE TABLE t (id int PRIMARY KEY, n int, pad text)');
		extend($node, PAGES);
		$node->sql('SELECT count(pad) FROM t; CHECKPOINT');
		$code{$case}->($node);
		$node->teardown_node;
		$node->clean_node if Test::More->builder->is_passing;
	}
	return;
}

# Add pages of one row each.  The fill factor then keeps readers from pruning.
sub extend
{
	my ($node, $pages) = @_;
	my $first = @{ $node->{n} //= [] };

	$node->sql(
		"ALTER TABLE t SET (fillfactor = 10);
		INSERT INTO t SELECT $first + g, 0, repeat('x', 500) FROM generate_series(0, $pages - 1) g;
		ALTER TABLE t SET (fillfactor = 100)");
	push @{ $node->{n} }, (0) x $pages;
	return;
}

sub shorten_to
{
	my ($node, $pages) = @_;
	$node->sql("DELETE FROM t WHERE id >= $pages; VACUUM t");
	splice @{ $node->{n} }, $pages;
	return;
}

# The statement that changes these pages, or all, and reads no others.  It must be run.
sub change_statement
{
	my ($node, @pages) = @_;

	@pages = keys @{ $node->{n} } unless @pages;
	$node->{n}[$_]++ for @pages;
	return "UPDATE t SET n = n + 1 WHERE id = ANY ('{" . join(',', @pages) . "}')";
}

sub change
{
	my ($node, @pages) = @_;
	$node->sql(change_statement($node, @pages));
	return;
}

sub file_of
{
	my ($node, $relation) = @_;
	return $node->sql("SELECT pg_relation_filepath('$relation')");
}

sub flush_wal
{
	my ($node) = @_;
	return $node->sql("SELECT pg_logical_emit_message(true, '', '') \\gset\nSELECT pg_current_wal_flush_lsn()");
}

# Run the code; returns its records' references to the relation's pages, in order:
# hashes of type, description, fork, block and kind ('image', 'init' or 'plain').
sub references
{
	my ($node, $relation, $code) = @_;
	my $start = flush_wal($node);

	$code->();
	my $end = flush_wal($node);
	return $node->rows(
		"SELECT record_type AS type, description, relforknumber AS fork, relblocknumber AS block,
			CASE WHEN 'APPLY' = ANY (block_fpi_info) THEN 'image'
				WHEN record_type LIKE '%+INIT' THEN 'init' ELSE 'plain' END AS kind
		FROM pg_get_wal_block_info('$start', '$end', false)
		WHERE relfilenode = pg_relation_filenode('$relation') ORDER BY start_lsn, block_id");
}

# Likewise for t's main fork; returns the kinds that occur, as in 'image, plain'.
sub kinds_logged
{
	my ($node, $code) = @_;
	my %kinds = map { $_->{kind} => 1 } grep { $_->{fork} == 0 } references($node, 't', $code);
	return join ', ', sort keys %kinds;
}

sub logged_change
{
	my ($node, @pages) = @_;
	return kinds_logged($node, sub { change($node, @pages) });
}

# Call when a checkpoint has just completed: later writes to these files, t's by
# default, will tear.
sub synced
{
	my ($node, @files) = @_;
	$node->{snapshot} = snapshot($node, @files ? @files : file_of($node, 't'));
	return;
}

sub write_out
{
	my ($node, $relation) = @_;
	$node->sql("SELECT bulk_io_flush('$relation')");
	return;
}

# A session that the crash may end.
sub session
{
	my ($node, $sql) = @_;
	push @{ $node->{sessions} }, $node->begin($sql);
	return $node->{sessions}[-1];
}

sub cut_power
{
	my ($node) = @_;

	flush_wal($node);
	$node->stop('immediate');
	$node->finish($_) for splice @{ $node->{sessions} // [] };
	$node->{torn} = tear($node->{snapshot}) if $node->{snapshot};
	return;
}

# A query's output and errors, or why the server is down.
sub _outcome
{
	my ($node, $query) = @_;

	return join "\n", PostgreSQL::Test::Utils::slurp_file($node->logfile) =~ /((?:FATAL|PANIC|TRAP):.*)/g
	  unless $node->{_pid};
	my (undef, $stdout, $stderr) = $node->psql('postgres', $query);
	return $stdout . $stderr;
}

sub _digest
{
	my ($node) = @_;
	my (%rows, %ids);

	while (my ($id, $n) = each @{ $node->{n} })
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
	my ($node, %options) = @_;
	my ($query, @output) = @{ $options{also} // [''] };
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $offset = -s $node->logfile;

	$node->start(fail_ok => 1);
	is( _outcome(
			$node,
			"SELECT * FROM pg_check_visible('t');
			SELECT * FROM verify_heapam('t');
			SELECT n, count(*), sum(id) FROM t GROUP BY n ORDER BY n;
			SELECT bt_index_parent_check('t_pkey', heapallindexed => true) \\gset
			$query"),
		join("\n", _digest($node), @output),
		"$node->{case}: the data is right");
	is( 0 + $node->log_contains(qr/recovery starts from a staggered checkpoint/, $offset),
		$options{skipping} // 1,
		"$node->{case}: recovery skips only after a staggered checkpoint");
	cmp_ok($node->{torn}, '>', 0, "$node->{case}: pages were torn") if $node->{snapshot};
	return;
}

sub survives_ok
{
	my ($node, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	cut_power($node);
	recovers_ok($node, %options);
	return;
}

# Just after a checkpoint, tear a few pages and crash.  Not all: their new images
# would make up for whatever the checkpoint or recovery had lost.
sub survives_tearing_ok
{
	my ($node, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	synced($node);
	change($node, grep { $_ % 8 == 0 } keys @{ $node->{n} });
	write_out($node, 't');
	survives_ok($node, %options);
	return;
}

# Test a sign that the case went the way that it is meant to.
sub reached_ok
{
	my ($node, $got, $expected, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($got, $expected, "$node->{case}: $what");
}

1;
