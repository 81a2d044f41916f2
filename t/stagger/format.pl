# What staggered checkpoints store is as src/stagger.md says.  Old WAL depends
# on it: a change here takes a new format version, and code that reads the old.
use strict;
use warnings FATAL => 'all';

use BulkIO::Stagger qw(launch_staggering begin_timed finish_timed);
use PostgreSQL::Test::Utils;
use Test::More;

use constant { PAGES => 1500, WAL_PAGE => 8192, WAL_PAGE_HEADER => 24 };

sub murmurhash32
{
	my ($h) = @_;

	$h = ($h ^ $h >> 16) * 0x85ebca6b & 0xffffffff;
	$h = ($h ^ $h >> 13) * 0xc2b2ae35 & 0xffffffff;
	return $h ^ $h >> 16;
}

sub slot_of
{
	my ($tablespace, $database, $relfilenode, $block) = @_;
	my $h = 0;

	$h = murmurhash32($h ^ $_) for $tablespace, $database, $relfilenode, 0, int($block / 128);
	return $h % 64;
}

my $node = launch_staggering('main', settings => { 'bulk_io.partitions' => 2 });
$node->sql('CREATE EXTENSION pg_walinspect');
$node->create_paged_table('t', PAGES);
$node->sql('CHECKPOINT');
$node->dirty('t');

# From a new segment, the first records cross into no other.
my $start = $node->sql('SELECT pg_switch_wal() \gset' . "\nSELECT pg_current_wal_insert_lsn()");
$node->attach('bulk-io-checkpoint-planned', 'wait');
begin_timed($node);
$node->wait_at('bulk-io-checkpoint-planned');
my $raised = $node->sql('SELECT pg_current_wal_insert_lsn()');
$node->dirty('t');
$node->release('bulk-io-checkpoint-planned');
finish_timed($node);

# A record's main data, and its position as a number.
sub main_data
{
	my ($type) = @_;
	my $record = $node->row(
		"SELECT file_name, file_offset, main_data_length AS length, start_lsn - '0/0' AS lsn
		FROM pg_get_wal_records_info('$start', '$raised'), pg_walfile_name_offset(start_lsn)
		WHERE record_type = '$type'");
	my $wal = slurp_file($node->data_dir . "/pg_wal/$record->{file_name}");
	my $bytes = substr($wal, $record->{file_offset}, 2 * WAL_PAGE);

	# The record may go on in the next page, after its header.
	substr($bytes, WAL_PAGE - $record->{file_offset} % WAL_PAGE, WAL_PAGE_HEADER, '');
	my ($info, $manager, $data) = unpack("x16 C C x6 x2 a$record->{length}", $bytes);

	return ($data, $record->{lsn}, $manager, $info);
}

my ($redo_data, $redo) = main_data('CHECKPOINT_REDO');
is($redo_data, pack('l L', 1, 1), 'the redo record has wal_level, then the version');

my ($marker, undef, @type) = main_data('OPEN');
is_deeply([ $marker, @type ], [ pack('L L Q Q', 1, 0, $redo, 0), 201, 0x10 ], 'a marker of no slots opens the windows');

($marker, undef, @type) = main_data('RAISE');
is("@type", '201 0', "the marker's resource manager and type");
is($marker, pack('L L Q Q', 1, 0, $redo, 0xffffffff), 'its version, redo pointer and slots');

my @file = split /\|/, $node->sql(
	"SELECT 1663, oid, pg_relation_filenode('t') FROM pg_database WHERE datname = current_database()");
my @expected = grep { slot_of(@file, $_) < 32 } 0 .. PAGES - 1;
ok(@expected > 0 && @expected < PAGES, 'the first group has some of the pages');
is( $node->sql(
		"SELECT string_agg(DISTINCT to_char(relblocknumber, 'FM0000'), ' ')
		FROM pg_get_wal_block_info('$raised', 'FFFFFFFF/0', false)
		WHERE relfilenode = $file[2] AND relforknumber = 0 AND block_fpi_length > 0"),
	join(' ', map { sprintf '%04d', $_ } @expected),
	'just those pages are logged whole after its raise');

done_testing();
