# With bulk_io.stagger_fpw off, the WAL is what stock writes.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use Test::More;

my %settings = (wal_level => 'replica', wal_keep_size => '1GB', checkpoint_completion_target => 0.00001);
my $stock = BulkIO::Cluster->launch('stock', stock => 1, settings => \%settings);
my $patched = BulkIO::Cluster->launch('patched', stagger => 1,
	settings => { %settings, 'bulk_io.elevator' => 'partitioned' });

$_->create_timer for $stock, $patched;

# One session does everything, even the waiting: another would set hint bits
# and hold back pruning at moments of its own.
$_->sql(
	qq{CREATE EXTENSION pg_walinspect;
	CREATE PROCEDURE timed_checkpoint() LANGUAGE plpgsql AS \$\$
	DECLARE
		last pg_lsn := (pg_control_checkpoint()).checkpoint_lsn;
		asked bool;
	BEGIN
		LOOP
			PERFORM pg_sleep(0.01);
			EXIT WHEN (pg_control_checkpoint()).checkpoint_lsn > last;
			asked := coalesce(asked, time_out() IS NULL);
		END LOOP;
	END \$\$}) for $stock, $patched;

my $changes = q{
	INSERT INTO t (n, tags, body) SELECT g, ARRAY[g % 7, g % 50], repeat(md5(g::text), CASE g % 100 WHEN 0 THEN 300 ELSE 3 END)
		FROM generate_series(1, 1000) g;
	UPDATE t SET body = body || 'x' WHERE id % 5 = 0;
	DELETE FROM t WHERE id % 11 = 0;};
my $workload = qq{
	CREATE TABLE t (id serial PRIMARY KEY, n int, tags int[], body text STORAGE EXTERNAL) WITH (fillfactor = 70);
	CREATE INDEX ON t USING hash (n);
	CREATE INDEX ON t USING gin (tags);
	CREATE INDEX ON t USING brin (id);
	$changes
	CALL timed_checkpoint();
	SELECT count(*) FROM t;
	$changes
	CALL timed_checkpoint();
	VACUUM t;
	$changes
	CHECKPOINT;
	$changes
	DROP TABLE t};

# The background writer logs running transactions and their locks by the clock.
sub records
{
	my ($node) = @_;
	my $start = $node->sql('CHECKPOINT; SELECT pg_current_wal_insert_lsn()');
	my $end = $node->sql("$workload; SELECT pg_current_wal_insert_lsn()") =~ s/.*\n//sr;

	return [
		split /\n/,
		$node->sql(
			"SELECT resource_manager, record_type, record_length, main_data_length, fpi_length, block_ref
			FROM pg_get_wal_records_info('$start', '$end')
			WHERE record_type NOT IN ('RUNNING_XACTS', 'LOCK') ORDER BY start_lsn")
	];
}

sub same_ok
{
	my ($name) = @_;
	my ($got, $expected) = (records($patched), records($stock));

	is(scalar(grep { /CHECKPOINT_REDO/ } @$expected), 3, "$name: the workload spans three checkpoints");
	cmp_ok(scalar(grep { /FPI_FOR_HINT/ } @$expected), '>', 10, "$name: with images for hint bits");
	cmp_ok(scalar(grep { /^(?!XLOG).*\(FPW\)/ } @$expected), '>', 50, "$name: and for changes");
	is_deeply($got, $expected, "$name: the same types, lengths, blocks and images");
	return;
}

same_ok('never on');

$patched->reconfigure('bulk_io.stagger_fpw' => 'on');
my ($staggered, $plain) = (records($patched), records($stock));
ok((grep { /^Stagger/ } @$staggered) && !(grep { /^Stagger/ } @$plain), 'with it on, the comparison sees markers');

# Leave the thresholds in force, for the next checkpoint to put aside.
$_->sql("SELECT pg_logical_emit_message(true, '', ''); CALL timed_checkpoint()") for $stock, $patched;
$patched->reconfigure('bulk_io.stagger_fpw' => 'off');
same_ok('off again');

done_testing();
