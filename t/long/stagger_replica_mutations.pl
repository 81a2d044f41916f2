# Mutants for the tests of standbys, backups and other readers of staggered WAL.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use BulkIO::Replay;
use Test::More;

my ($stagger, $recovery, $utilities) = map { "src/backend/access/transam/$_.c" } qw(xlogstagger xlogrecovery xlogutils);
my @no_skipping = ($utilities, 'else if (StaggerSkips(', 'else if (false && StaggerSkips(');
my @no_rewound_set = ($stagger, '(void) SearchRewound(block, HASH_ENTER);', '(void) block;');

local $ENV{BULK_IO_TINY_CHUNKS} = 1;

run_mutants(
	'window pages are read, torn standby' =>
	  [ @no_skipping, 'stagger/standby_restart', 'after the checkpoint: the standby starts' ],
	'window pages are read, dropped database' =>
	  [ @no_skipping, 'stagger/standby_drop', 'the standby starts without the database' ],
	'window pages are read, backup' => [ @no_skipping, 'stagger/backups', 'standby, full: it recovers' ],
	'no rewound set, incremental backup' =>
	  [ @no_rewound_set, 'stagger/backups', 'standby, combined: its data is right' ],
	'no rewound set, every access method' =>
	  [ @no_rewound_set, BulkIO::Replay::TINY_CHUNKS, 'stagger/masked_pages', 'the crashed server recovers' ],

	# This redo routine checks nothing, so only the comparison can notice.
	'no rewound set, generic records' => [
		$utilities, 'StaggerNoteRewound(XLogRecGetBlock(record, block_id));',
		'{ if (XLogRecGetRmid(record) != RM_GENERIC_ID) StaggerNoteRewound(XLogRecGetBlock(record, block_id)); }',
		BulkIO::Replay::TINY_CHUNKS, 'stagger/masked_pages', 's.bloom: the masked pages are the same'
	],
	'no raise at the end of recovery' =>
	  [ $stagger, 'if (replayedMarker)', 'if (false)', 'stagger/promotion', 'setting on: the server recovers' ],
	'no raise at the end of recovery without the extension' => [
		$stagger, 'if (replayedMarker)', 'if (replayedMarker && bulk_io_stagger_hook)',
		'stagger/promotion', 'no extension: the server recovers'
	],
	'no guard at consistency' => [
		$recovery, qr/XLogCheckInvalidPages\(\);\s+StaggerCheckRecovery\(\);/, 'XLogCheckInvalidPages();',
		'stagger/recovery_targets', 'consistent in its first window does not open'
	],
	'the marker is an XLOG info code' => [
		$stagger, 'XLogInsert(RM_STAGGER_ID, info)', 'XLogInsert(RM_XLOG_ID, 0xC0)',
		'stagger/unpatched_replay', 'the standby stops'
	],
	'no marker before the windows' => [
		$stagger, 'LogMarker(XLOG_STAGGER_OPEN, 0);', '', 'stagger/unpatched_replay', 'hook_only: at the marker'
	],
	'any pg_rewind is trusted' => [
		$stagger, 'if (afterPlainRewind &&', 'if (false &&', 'stagger/rewind_standby', 'the first start is refused'
	],
	'staggering right after a promotion' => [
		'src/checkpoint/stagger.c', 'timeline != GetWALInsertionTimeLine()', 'timeline == 0',
		'stagger/promotion', 'the first checkpoint after a promotion is ordinary'
	],
	'every redo record is flagged' => [
		$stagger, qr/if \(unraisedSlots != 0\)(?=\s+XLogRegisterData)/, 'if (true)',
		'stagger/wal_when_off', 'never on: the same types'
	],
	'thresholds outlast the setting' => [
		$stagger, 'if (!shared->inForce && unraisedSlots == 0)', 'if (unraisedSlots == 0)',
		'stagger/wal_when_off', 'off again: the same types'
	]);

done_testing();
