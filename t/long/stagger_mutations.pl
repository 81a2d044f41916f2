# The crash tests must notice each safeguard that is taken out of staggered checkpoints.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use Test::More;

my ($xlog, $insert, $recovery, $stagger, $utils) =
  map { "src/backend/access/transam/xlog$_.c" } '', qw(insert recovery stagger utils);
my $buffers = 'src/backend/storage/buffer/bufmgr.c';
my $checkpoint = 'src/checkpoint/hooked.c';

# The case whose data must come back wrong, or not at all.
sub spoils
{
	my ($test, $case) = @_;
	return ("stagger/crash_$test $case", "$case: the data is right");
}

sub reads_bucket
{
	my ($redo) = @_;
	return (
		'src/backend/access/hash/hash_xlog.c', qr/^hash_xlog_$redo\(.*?\Kbucketbuf = hash_xlog_lock_bucket\(record\);/ms,
		'(void) XLogReadBufferForRedoExtended(record, 0, RBM_NORMAL, true, &bucketbuf);');
}

my @no_skipping = ($utils, 'else if (StaggerSkips(', 'else if (false && StaggerSkips(');
my @no_rescan = ($stagger, 'MarkDirtyBuffers(slots);', '');
my @no_renewal = ($insert, 'XLogRenewThresholds();', '');
my $note = 'StaggerNoteRewound(XLogRecGetBlock(record, block_id));';
my @images_forgotten = ($utils, $note, "{ if (willinit) $note }");
my @inits_forgotten = ($utils, $note, "{ if (!willinit) $note }");
my @always_armed = (
	$recovery,
	'if (info == XLOG_CHECKPOINT_ONLINE)',
	'if (info == XLOG_CHECKPOINT_REDO) StaggerBeginRecovery(xlogreader); if (info == XLOG_CHECKPOINT_ONLINE)');

my @no_retry = ($xlog, qr/MyThresholds = Insert->thresholds;\K\s+WALInsertLockRelease\(\);[^}]+InvalidXLogRecPtr;/, '');

run_mutants(
	'no skipping' => [ @no_skipping, spoils(window => 'update') ],
	'no skipping, DROP' => [ @no_skipping, spoils(races => 'DROP before its unlink') ],
	'no raise' => [ $stagger, 'XLogRaiseThresholds(slots);', '', spoils(window => 'update') ],
	'skipped blocks are compared' => [
		$recovery, 'if (StaggerSkips(', 'if (false && StaggerSkips(', spoils(window => 'wal_consistency_checking')
	],
	'images are forgotten' => [ @images_forgotten, spoils(window => 'image') ],
	'images are forgotten, SET TABLESPACE' => [ @images_forgotten, spoils(window => 'SET TABLESPACE') ],
	'inits are forgotten' => [ @inits_forgotten, spoils(window => 'init') ],
	'inits are forgotten, truncation' => [ @inits_forgotten, spoils(window => 'truncate and extend') ],
	(
		map { ("hash $_ reads its bucket" => [ reads_bucket($_), spoils(window => 'hash') ]) }
		  qw(delete move_page_contents squeeze_page)),
	'BRIN asks a skipped buffer' => [
		'src/backend/access/brin/brin_xlog.c', 'XLogRecGetBlockTag(record, 0, NULL, NULL, &regpgno);',
		'regpgno = BufferGetBlockNumber(buffer);', spoils(window => 'BRIN')
	],

	'no rescan' => [ @no_rescan, spoils(checkpoint => 'first dirtied in the window') ],
	'no rescan, hurried' => [ @no_rescan, spoils(checkpoint => 'hurried') ],
	'no rescan, left to core' => [ @no_rescan, spoils(checkpoint => 'left to core') ],

	# Core makes up for whatever the extension leaves, so these two change both.
	'no raise for a clean pool' => [
		$checkpoint, 'if (stagger_objection() == NULL)',
		'if (stagger_objection() == NULL && job->forecast.progress.buffers_total > 0)',
		$buffers, 'if (StaggerRaise(', 'if (num_to_scan > 0 && StaggerRaise(',
		spoils(checkpoint => 'clean pool')
	],
	'no pass over other forks' => [
		$checkpoint, 'write_pass(job, 0, group.from', 'write_pass(job, group.slots, group.from',
		$buffers, qr/if \(\(buf_state & mask\) == mask\K(?=\)\s+\{\s+CkptSortItem)/,
		' && (mask != BM_CHECKPOINT_NEEDED || bufHdr->tag.forkNum == MAIN_FORKNUM)',
		spoils(checkpoint => 'visibility map')
	],
	'stale progress' => [
		$stagger, 'unraisedSlots = wanted', 'if (unraisedSlots == 0) unraisedSlots = wanted',
		spoils(checkpoint => 'retry after an error')
	],
	'skipping until the checkpoint record' => [
		$stagger, 'skippedSlots &= ~marker.slots;', '',
		$stagger, 'if (skippedSlots != 0)', 'skippedSlots = 0; if (false)',
		spoils(checkpoint => 'full_page_writes off midway')
	],
	'skipping at every redo record' => [ @always_armed, spoils(checkpoint => 'between the next markers') ],
	'skipping at every redo record, all markers' => [ @always_armed, spoils(checkpoint => 'after the next markers') ],
	'thresholds start from nothing' => [
		$stagger, 'shared->lsn[slot] = oldRedo;', 'shared->lsn[slot] = 0;',
		spoils(checkpoint => 'in the first staggered checkpoint')
	],
	'no drain before a raise' => [
		'src/write/pipeline.c', qr/writer_drain\(\);(?=\s+pipeline->record->write_time)/, '',
		'stagger/crash_checkpoint libaio', 'no write is in flight at a raise'
	],

	'hints use the redo point' => [
		$insert, 'StaggerThresholdOf(buffer, GetRedoRecPtr())', 'GetRedoRecPtr()', spoils(races => 'hint bits')
	],
	'hints use old thresholds' => [ @no_renewal, spoils(races => 'hint bits') ],
	'hints use old thresholds, unstaggered' =>
	  [ @no_renewal, spoils(races => 'hint bits after an unstaggered checkpoint') ],
	'thresholds stay in force' => [
		$stagger, 'if (!shared->inForce && unraisedSlots == 0)', 'if (unraisedSlots == 0)',
		spoils(races => 'hint bits after an unstaggered checkpoint')
	],
	'no retry on a new generation' => [ @no_retry, spoils(races => 'record assembled before a raise') ],

	# A staggered redo point begins a generation too, so either check alone is enough there.
	'no fpw_lsn check' => [
		@no_retry, $xlog, 'fpw_lsn != InvalidXLogRecPtr && fpw_lsn <= RedoRecPtr', 'false',
		spoils(races => 'map record assembled before the redo point')
	],
	'no wait for each group' => [ $stagger, 'WaitForDelayers();', '', spoils(races => 'in-place update') ],

	'no guard where redo ends' => [
		$recovery, qr/StaggerCheckRecovery\(\);(?=\s+RmgrCleanup)/, '',
		'stagger/crash_refusals WAL cut between markers', 'the server does not start'
	],
	'no check of the version' => [
		$stagger, 'version != STAGGER_FORMAT_VERSION || ', '',
		'stagger/crash_refusals marker of an unknown version', 'the server does not start'
	]);

done_testing();
