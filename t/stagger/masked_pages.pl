# For every access method, a recovery that skips the windows' records, over torn
# pages, gives the same pages as replaying all WAL from an earlier backup.
use strict;
use warnings FATAL => 'all';

use BulkIO::Cluster;
use BulkIO::Replay qw(launch_primary started_from_ok);
use BulkIO::ServerVariant qw(server_variant);
use BulkIO::Stagger qw(BEFORE_MARKER BEFORE_RAISE finish_timed open_window);
use BulkIO::Tearing qw(snapshot tear);
use PostgreSQL::Test::Utils;
use Test::More;

use constant { GROUPS => 8, BATCH => 1500, BEFORE_MARKER => 'stagger-before-marker' };

# With a chunk to a page, one record's blocks are in different windows.  A
# mutant comes with that edit made, since relinking would undo its own.
local $ENV{BULK_IO_STAGGER} =
  $ENV{BULK_IO_TINY_CHUNKS} ? $ENV{BULK_IO_STAGGER} : server_variant($ENV{BULK_IO_STAGGER}, [BulkIO::Replay::TINY_CHUNKS]);

my $node = launch_primary('main', settings => { 'bulk_io.partitions' => GROUPS, shared_buffers => '128MB' });
my $masks = BulkIO::Cluster->library('masks');

$node->sql(
	qq{CREATE EXTENSION amcheck;
	CREATE EXTENSION bloom;
	CREATE EXTENSION pageinspect;
	CREATE EXTENSION pg_visibility;
	CREATE FUNCTION masked_page(bytea, bigint, text) RETURNS bytea AS '$masks' LANGUAGE C STRICT;
	CREATE FUNCTION slot_of(oid, oid, oid, bigint) RETURNS int AS '$masks' LANGUAGE C STRICT;

	CREATE SCHEMA s;
	CREATE TABLE s.t (id serial, n int, key text, spot point, tags int[], body text STORAGE EXTERNAL) WITH (fillfactor = 90);
	CREATE UNIQUE INDEX btree_unique ON s.t (id);
	CREATE INDEX btree_wide ON s.t (key);
	CREATE INDEX btree_repeats ON s.t (n);
	CREATE INDEX hash ON s.t USING hash (n);
	CREATE INDEX gist ON s.t USING gist (spot);
	CREATE INDEX spgist_text ON s.t USING spgist (key);
	CREATE INDEX spgist_point ON s.t USING spgist (spot);
	CREATE INDEX gin_direct ON s.t USING gin (tags) WITH (fastupdate = off);
	CREATE INDEX gin_pending ON s.t USING gin (tags) WITH (gin_pending_list_limit = 64);
	CREATE INDEX brin ON s.t USING brin (id, key) WITH (pages_per_range = 1);
	CREATE INDEX bloom ON s.t USING bloom (id, n);

	CREATE VIEW relations AS
	SELECT c.oid::regclass AS relation, pg_relation_filenode(c.oid) AS file, pg_relation_filepath(c.oid) AS path,
		CASE WHEN amname = 'bloom' THEN 'generic' ELSE coalesce(amname, 'sequence') END AS manager
	FROM pg_class c LEFT JOIN pg_am a ON a.oid = relam
	WHERE relnamespace = 's'::regnamespace OR relname ~ ('^pg_toast_' || 's.t'::regclass::oid)});

cmp_ok($node->sql('SELECT count(DISTINCT slot_of(1, 1, 1, block)) FROM generate_series(0, 127) block'),
	'>', 32, 'neighboring pages are in different slots');

my $inserted = 0;

# Keys follow id, so deleting a range of rows empties whole index pages.
sub insert
{
	my ($rows) = @_;
	$inserted += $rows;
	return qq{INSERT INTO s.t SELECT id, id / 500 * 3 + id % 3, lpad(id::text, 6, '0') || repeat(md5(id::text), 1 + (random() * 3)::int),
			point(id, random() * 50), ARRAY[0, 1 + id % 2, id / 4], CASE WHEN random() < 0.01 THEN repeat(md5(id::text), 200) END
		FROM (SELECT nextval('s.t_id_seq')::int id FROM generate_series(1, $rows)) q;};
}

sub some_rows
{
	my ($rows) = @_;
	my $from = int rand $inserted - $rows;
	return "id BETWEEN $from AND $from + $rows";
}

sub work
{
	my ($rows) = @_;
	$node->sql(
		join "\n",
		'SELECT setseed(' . rand(1) . ');',
		insert($rows),
		"UPDATE s.t SET body = left(md5(body), 3) WHERE random() < 0.03 AND ${\some_rows($rows * 2)};",
		"UPDATE s.t SET key = 'z' || key, n = n + 1 WHERE random() < 0.03 AND ${\some_rows($rows * 2)};",
		"SELECT FROM s.t WHERE ${\some_rows(10)} FOR UPDATE;",
		"DELETE FROM s.t WHERE ${\some_rows($rows)};",
		'BEGIN;', insert($rows / 10), 'ROLLBACK;');
	return;
}

sub vacuum { $node->sql('VACUUM (FREEZE, INDEX_CLEANUP on) s.t'); return }

$node->sql(insert(4 * BATCH));
vacuum();
$node->backup('early');

# Pages that these leave alone get their image in the window, and are rewound.
work(BATCH) for 1 .. 3;

# Records that need a table of their own: the deletion of a posting tree's page,
# of entries that a scan found dead, and the growth of BRIN's range map.
$node->sql(
	q{CREATE TABLE s.postings AS SELECT g AS id, ARRAY[0] AS tags FROM generate_series(1, 30000) g;
	CREATE INDEX gin_postings ON s.postings USING gin (tags) WITH (fastupdate = off);
	CREATE TABLE s.churn (n int, spot point);
	CREATE INDEX btree_churn ON s.churn (n) WITH (deduplicate_items = off);
	CREATE INDEX hash_churn ON s.churn USING hash (n);
	CREATE INDEX gist_churn ON s.churn USING gist (spot);
	INSERT INTO s.churn SELECT 1, point(1, 1) FROM generate_series(1, 1000);
	CREATE TABLE s.ranges (id int, pad char(500) DEFAULT '') WITH (fillfactor = 10);
	INSERT INTO s.ranges SELECT generate_series(1, 1300);
	CREATE INDEX brin_ranges ON s.ranges USING brin (id) WITH (pages_per_range = 1)});

open_window($node);
$node->sql(
	q{DELETE FROM s.postings WHERE id BETWEEN 3000 AND 27000;
	VACUUM s.postings;
	DELETE FROM s.churn;
	SET enable_seqscan = off;
	SET enable_bitmapscan = off;
	SELECT * FROM s.churn WHERE n = 1;
	SELECT * FROM s.churn WHERE n < 2;
	SELECT * FROM s.churn WHERE spot ~= point(1, 1);
	INSERT INTO s.churn SELECT 1, point(1, 1) FROM generate_series(1, 1000);
	INSERT INTO s.ranges SELECT generate_series(1, 100);
	SELECT brin_summarize_new_values('s.brin_ranges'), brin_desummarize_range('s.brin_ranges', 5);
	INSERT INTO s.t (n) VALUES (0) ON CONFLICT DO NOTHING;
	COPY s.postings (id) FROM STDIN;} . "\n1\n2\n\\.\n");
for my $group (1 .. GROUPS)
{
	work(BATCH);
	vacuum();
	$node->attach(BEFORE_MARKER, 'wait');
	$node->release(BEFORE_RAISE);
	$node->wait_at(BEFORE_MARKER);
	work(BATCH / 10);
	$node->attach(BEFORE_RAISE, 'wait') if $group < GROUPS;
	$node->release(BEFORE_MARKER);
	$node->wait_at(BEFORE_RAISE) if $group < GROUPS;
}
is(finish_timed($node)->{stagger_groups}, GROUPS, 'the checkpoint went group by group');
my $checkpoint = $node->row('SELECT * FROM pg_control_checkpoint()');
my @relations = $node->rows('TABLE relations');

# Written before the checkpoint's sync, so only what follows can tear.
my $synced = snapshot($node, map { $_->{path} } @relations);

# The kinds of record that name a block before its marker and before any image.
# pg_walinspect does not say which blocks a record initializes; its name may.
my %skipped = map { $_ => 1 } split /\n/, $node->sql(
	qq{WITH raises AS MATERIALIZED (
		SELECT start_lsn, ('x' || right(description, 16))::bit(64)::bigint AS slots
		FROM pg_get_wal_records_info('$checkpoint->{redo_lsn}', '$checkpoint->{checkpoint_lsn}') WHERE record_type = 'RAISE'),
	markers AS MATERIALIZED (SELECT start_lsn, slot FROM raises, generate_series(0, 63) slot WHERE slots >> slot & 1 = 1),
	blocks AS MATERIALIZED (
		SELECT start_lsn, resource_manager, record_type, slot_of(reltablespace, reldatabase, relfilenode, relblocknumber) AS slot,
			bool_or(block_fpi_length > 0 OR record_type LIKE '%INIT%')
				OVER (PARTITION BY relfilenode, relblocknumber ORDER BY start_lsn) AS rewound
		FROM pg_get_wal_block_info('$checkpoint->{redo_lsn}', '$checkpoint->{checkpoint_lsn}', false)
		WHERE relforknumber = 0 AND relfilenode IN (SELECT file FROM relations))
	SELECT DISTINCT resource_manager || '/' || record_type
	FROM blocks b JOIN markers m USING (slot) WHERE b.start_lsn < m.start_lsn AND NOT rewound});
note "skipped: @{[ sort keys %skipped ]}";
my %wanted = (
	Heap => 'INSERT UPDATE HOT_UPDATE DELETE LOCK HEAP_CONFIRM',
	Heap2 => 'MULTI_INSERT PRUNE_ON_ACCESS PRUNE_VACUUM_SCAN PRUNE_VACUUM_CLEANUP VISIBLE',
	Btree => 'INSERT_LEAF INSERT_UPPER SPLIT_L SPLIT_R DEDUP DELETE VACUUM MARK_PAGE_HALFDEAD UNLINK_PAGE',
	Hash => 'INSERT ADD_OVFL_PAGE SPLIT_ALLOCATE_PAGE SPLIT_COMPLETE DELETE VACUUM_ONE_PAGE MOVE_PAGE_CONTENTS SQUEEZE_PAGE',
	Gist => 'PAGE_UPDATE PAGE_SPLIT DELETE PAGE_DELETE',
	SPGist => 'ADD_LEAF ADD_NODE MOVE_LEAFS PICKSPLIT SPLIT_TUPLE VACUUM_LEAF VACUUM_REDIRECT',
	Gin => 'INSERT UPDATE_META_PAGE VACUUM_DATA_LEAF_PAGE DELETE_PAGE',
	BRIN => 'INSERT UPDATE SAMEPAGE_UPDATE REVMAP_EXTEND DESUMMARIZE',
	Generic => 'Generic');
for my $manager (sort keys %wanted)
{
	is_deeply([ grep { !$skipped{"$manager/$_"} } split ' ', $wanted{$manager} ],
		[], "$manager: the windows hold its kinds of record");
}

# Little enough that most pages have no later image to hide a mistake.
work(BATCH / 10);
$node->sql("SELECT pg_logical_emit_message(true, '', ''); SELECT bulk_io_flush()");
$node->stop('immediate');
cmp_ok(tear($synced), '>', 20, 'pages are torn');

my $reference = $node->restore('reference', 'early', stagger => 1);
system_or_bail('cp', '-a', $node->data_dir . '/pg_wal/.', $reference->data_dir . '/pg_wal');
$reference->start;
unlike($reference->log_content, qr/starts from a staggered/, 'the reference skips nothing');
ok($node->start(fail_ok => 1), 'the crashed server recovers');
started_from_ok($node, $checkpoint->{redo_lsn}, 'the crashed server');

# SP-GiST keeps a cache in its first page, without WAL.
for my $relation (@relations)
{
	my ($name, $manager) = @$relation{qw(relation manager)};
	my $first = $manager eq 'spgist' ? 1 : 0;
	my ($got, $expected) = map {
		[   split /\n/,
			$_->sql(
				"SELECT block, md5(page) FROM generate_series($first, pg_relation_size('$name') / 8192 - 1) block,
					masked_page(get_raw_page('$name', block), block, '$manager') page
				WHERE page IS NOT NULL ORDER BY block") ]
	} $node, $reference;

	ok(@$expected, "$name: there are pages to compare");
	is_deeply($got, $expected, "$name: the masked pages are the same");
}

my $map = "SELECT md5(string_agg(m::text, '')) FROM pg_visibility('s.t') m";
is($node->sql($map), $reference->sql($map), 'so is the visibility map, and the flag that the heap mask hides');
is( $node->messages(
		"SELECT bt_index_parent_check(relation, true) FROM relations WHERE manager = 'btree'")
	  . $node->sql("SELECT * FROM verify_heapam('s.t', check_toast => true); SELECT pg_check_visible('s.t'); SELECT pg_check_frozen('s.t')"),
	'', 'amcheck and pg_visibility find nothing');

done_testing();
