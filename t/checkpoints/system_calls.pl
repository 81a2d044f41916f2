# What is reported of a checkpoint, by us and by core, is what strace sees.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Strace;
use List::Util qw(sum0);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = BulkIO::Cluster->launch('main',
	settings => { fsync => 'on', log_checkpoints => 'on' });
$node->sql('CREATE EXTENSION pg_prewarm; CREATE EXTENSION pg_buffercache');
$node->create_tablespace('second');
$node->create_paged_table('a', 900);
$node->create_paged_table('b', 300);
$node->create_paged_table('c', 600, tablespace => 'second');

my $strace =
  BulkIO::Strace->start($node, qw(pwrite64 pwritev fsync sync_file_range));
my $checkpointer = $node->checkpointer_pid;

# The pool gets the tables in pieces, interleaved and backwards.
$node->sql(
	q{SELECT pg_prewarm(t, 'buffer', 'main', piece * 50, piece * 50 + 49)
	FROM generate_series(5, 0, -1) piece, unnest('{a,b,c}'::regclass[]) t
	ORDER BY piece DESC});

# The definitions of the ordering figures, applied to the system calls.
sub figures_of
{
	my @writes = @_;
	my %figures = map { $_ => 0 }
	  qw(buffers_written writes tablespace_switches sequential_writes backward_seeks file_switches);
	my (%last, $last_space);

	for my $write (@writes)
	{
		my ($space) = $write->{path} =~ m{^(base|global|pg_tblspc/\d+)};
		my (undef, $size, $offset) = @{ $write->{arguments} };
		my $before = $last{$space};

		$figures{writes}++;
		$figures{buffers_written} += $size / 8192;
		$figures{tablespace_switches}++ if $space ne ($last_space // $space);
		if (!$before) { }
		elsif ($before->{path} ne $write->{path}) { $figures{file_switches}++ }
		elsif ($offset == $before->{end}) { $figures{sequential_writes}++ }
		elsif ($offset < $before->{end}) { $figures{backward_seeks}++ }
		$last{$space} = { path => $write->{path}, end => $offset + $size };
		$last_space = $space;
	}
	return \%figures;
}

sub books
{
	return $node->row(
		q{SELECT writes, write_bytes, writebacks, fsyncs, buffers_written, num_done
		FROM pg_stat_io, pg_stat_checkpointer
		WHERE backend_type = 'checkpointer' AND object = 'relation' AND context = 'normal'});
}

# Dirty the tables and checkpoint; returns the row, the plan and the calls.
sub traced_checkpoint
{
	my %settings = @_;
	my $done = books()->{num_done};
	my $row;

	$node->dirty($_, 'id % 200 <> 199') for qw(a b c);
	my $plan = $node->row(
		"SELECT * FROM bulk_io_plan() WHERE elevator = '$settings{elevator}'");
	my @calls = grep { $_->{pid} == $checkpointer } $strace->calls_during(
		sub {
			$node->sql(
				join('', map { "SET bulk_io.$_ = '$settings{$_}';" } keys %settings)
				  . 'CHECKPOINT');
		});
	$node->wait_until("num_done > $done FROM pg_stat_checkpointer");
	return ($node->last_checkpoint, $plan, @calls);
}

sub named
{
	my ($pattern, @calls) = @_;
	return grep { $_->{call} =~ $pattern } @calls;
}

# Once to warm up, so that no query dirties a catalog page between plan and checkpoint.
traced_checkpoint(elevator => 'sorted') for 1 .. 2;

my %rows;
for my $engine (qw(vectored single))
{
	for my $elevator (BulkIO::Cluster::ELEVATORS)
	{
		my $name = "$elevator, $engine";
		my $before = books();
		my $log_start = -s $node->logfile;
		my ($row, $plan, @calls) =
		  traced_checkpoint(elevator => $elevator, engine => $engine);
		my $after = books();
		my $seen = figures_of(named(qr/pwrite/, @calls));
		my @ordering = grep { $_ ne 'buffers_written' } keys %$seen;
		my $pages = $seen->{buffers_written};
		my $advised =
		  sum0 map { $_->{arguments}[1] } named(qr/sync_file_range/, @calls);

		is_deeply({ %$row{ keys %$seen } }, $seen, "$name: the row");
		is_deeply({ %$plan{@ordering} }, { %$seen{@ordering} }, "$name: the plan")
		  if $engine eq 'vectored';
		is_deeply(
			{ map { $_ => $after->{$_} - $before->{$_} } keys %$after },
			{
				writes => $seen->{writes},
				write_bytes => $pages * 8192,
				writebacks => $pages,
				fsyncs => scalar named(qr/fsync/, @calls),
				buffers_written => $pages,
				num_done => 1
			},
			"$name: pg_stat_io and pg_stat_checkpointer");
		is($advised, $pages * 8192, "$name: all is handed to writeback");
		ok($node->log_contains(qr/wrote $pages buffers/, $log_start),
			"$name: the log");
		is($row->{buffers_left_to_core}, 0, "$name: nothing is left to core");
		$rows{$elevator}{$engine} = $row;
	}
}

my %vectored = map { $_ => $rows{$_}{vectored} } keys %rows;
cmp_ok($vectored{fifo}{backward_seeks}, '>=', 5, 'fifo seeks backwards');
is($vectored{$_}{backward_seeks}, 0, "$_ never does")
  for qw(sorted tablespace_rr);
is($vectored{sorted}{tablespace_switches}, 1, 'sorted visits each tablespace once');
cmp_ok($vectored{tablespace_rr}{tablespace_switches},
	'>=', 8, 'tablespace_rr takes turns');
is($vectored{tablespace_rr}{writes}, $vectored{sorted}{writes},
	'without breaking a run');
is($vectored{sorted}{writes}, 18, 'a run ends at a clean page, or at 1 MB');
is($rows{sorted}{single}{writes}, 1792, 'single writes page by page');

my (undef, undef, @calls) =
  traced_checkpoint(elevator => 'sorted', combine_limit => '32kB');
is((grep { $_->{arguments}[1] > 32768 } named(qr/pwrite/, @calls)),
	0, 'combine_limit bounds a write');
is(scalar named(qr/fsync/, @calls), 0, 'auto leaves no relation to fsync()');
is_deeply(
	[ map { $_->{block} * 8192 } $node->rows('SELECT block FROM bulk_io_last_writes ORDER BY write_number') ],
	[ map { $_->{arguments}[2] } named(qr/pwrite/, @calls) ],
	'bulk_io_last_writes has the writes in order');

$node->reconfigure(checkpoint_flush_after => 0);
$node->checkpoint;
(undef, undef, @calls) = traced_checkpoint(elevator => 'sorted');
is(scalar named(qr/sync_file_range/, @calls),
	0, 'checkpoint_flush_after = 0 turns writeback off');

my $usage = q{SELECT sum(usagecount) FROM pg_buffercache
	WHERE relfilenode = pg_relation_filenode('b')};
$node->sql("SELECT pg_buffercache_evict_relation('b')");
$node->dirty('b');
my $before = $node->sql($usage);
$node->checkpoint;
is($node->sql($usage), $before, 'writing a page is no use of it');
$node->dirty('b');
like(
	$node->sql(
		"SELECT bulk_io_flush('c'); EXPLAIN (ANALYZE, BUFFERS) SELECT bulk_io_flush('b')"
	),
	qr/Buffers: shared (hit=\d{1,2} )?written=300$/m,
	'nor is it a hit');

$strace->stop;
done_testing();
