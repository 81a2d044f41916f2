# The tests must notice each safeguard that is taken out of the library.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use Test::More;

my $clients = 'src/pace/clients.c';

# name => [file, text, replacement, test, the first check in it that must fail]
my %mutants = (
	'no WAL flush' => [
		'src/write/writer.c', 'XLogFlush(run->lsn);', '(void) run;',
		'write_rules', 'WAL is flushed first'
	],
	'no sync request, vectored' => [
		'src/server/files.c', 'skip_fsync = false', 'skip_fsync = true',
		'write_rules', 'auto, bulk_io_flush: the file is synced'
	],
	'no sync request, libaio' => [
		'src/engine/libaio.c',
		'return RegisterSyncRequest(&tag, SYNC_REQUEST, false);',
		'return true;', 'write_rules',
		'libaio, bulk_io_flush: the file is synced'
	],
	'no checksum' => [
		'src/write/writer.c', 'set_page_checksum(copy, entry->block);',
		'', 'write_rules', 'read back with valid checksums'
	],
	'no re-dirty check' => [
		'src/server/buffer_io.c',
		'end_io(GetBufferDescriptor(id));',
		'BufferDesc *h = GetBufferDescriptor(id); UnlockBufHdr(h, LockBufHdr(h) & ~BM_JUST_DIRTIED); end_io(h);',
		'write_rules',
		'a change made at bulk-io-run-copied is kept'
	],
	'no database in the merge key' => [
		'src/elevator/bulk_io_elevator.h', 'a->database == b->database &&',
		'', 'clones', 'each clone has its own data after a crash'
	],
	'no drain on error' => [
		'src/engine/libaio.c',
		qr/while \(aio_queue_reap\(true, 0, &ignored\)\)\s+continue;\s+aio_queue_close\(\);/,
		'(void) ignored;',
		'interruptions',
		'no stale write lands after an error'
	],
	'no drain before a wait' => [
		'src/write/writer.c',
		qr/drain\(\);(?=\s+\(void\) claim\()/,
		'', 'interruptions', 'no I/O is owned while waiting for a lock'
	],
	'swallowed fsync error' => [
		'src/engine/libaio.c', 'report_failure(ERROR, &done);',
		'return true;', 'fsync_errors', 'a failed fsync is a PANIC'
	],
	'swallowed fsync error during cleanup' => [
		'src/engine/libaio.c', 'report_failure(WARNING, &done);',
		'continue;', 'fsync_errors',
		'fails during error cleanup is a PANIC'
	],
	'no check of a plug-in' => [
		'src/elevator/registry.c', 'fingerprint(entries, count) == before',
		'before != 0', 'plugins', 'drop: a flush warns'
	],
	'no checksum of the saved history' => [
		'src/stats/history_file.c', '!saved_file_has_checksum(image, size)',
		'false', 'history', 'with a wrong bit: reported'
	],
	'no name for a damaged victim' => [
		'src/cleaning/ring.c', 'error_context_stack = &context;',
		'', 'damaged_lsn', 'write-behind names the page'
	],
	'no ticket' => [
		'src/checkpoint/request.c', 'if (flags & shared->ticket)',
		'if (shared->holders != 0)', 'requests', 'after a cancel'
	],
	'no ceiling' => [
		'src/pace/ceiling.c', 'ceiling->charged.kb += amount.kb;',
		'', 'pacing', 'max_write_rate holds back'
	],
	'a ceiling for each writer' => [
		'src/pace/governor.c', qr/ceiling_charge\(&shared->ceiling, .*/,
		'', 'pacing', 'a ceiling bounds the sum'
	],
	'no drain before the fsyncs' => [
		'src/checkpoint/hooked.c', 'job_drain(job, tags, count);',
		'', 'drain', 'each is written back'
	],
	'a guess that is charged without end' => [
		'src/write/drain.c', 'blocks = requests = 1;',
		'(void) 0;', 'drain', 'a guess is not charged without end'
	],
	'a floor that is too low' => [
		'src/checkpoint/schedule.c', 'Max(rates->min_kb, STOCK_MIN_KB)',
		'Max(rates->min_kb / 2, STOCK_MIN_KB)', 'pacing', 'no longer than min_write_rate allows'
	],
	'a floor that takes a slow disk' => [
		'src/checkpoint/schedule.c', '#define FLOOR_SHARE 0.1',
		'#define FLOOR_SHARE 1e9', 'governor', 'the floor takes little of a slow disk'
	],
	'a speed learnt from the fsync of what others wrote' => [
		'src/checkpoint/job.c', 'job->left_by_others <= 2 * pages',
		'job->left_by_others >= 0', 'governor', 'may have synced much more'
	],
	'swallowed writeback error' => [
		'src/engine/writeback.c', 'close_file(&segment, error);',
		'close_file(&segment, 0 * error);', 'writeback_errors', 'a lost write is a PANIC'
	],
	'writeback error kept from the checkpointer' => [
		'src/engine/writeback.c', 'pg_atomic_write_membarrier_u32(&shared->failure, error);',
		'(void) 0;', 'writeback_errors', 'the next checkpoint fails too'
	],
	'no wait for another\'s writeback' => [
		'src/engine/writeback.c', 'while (seen != 0 &&',
		'while (seen == 1 &&', 'writeback_errors', 'a checkpoint waits for the verdict'
	],
	'sync requests absorbed between fsyncs' => [
		'src/checkpoint/hooked.c', 'job->in_fsyncs = true;',
		'', 'sync_requests', 'nor is it absorbed'
	],
	'a keeper that ignores the age of pages' => [
		'src/deadline/backlog.c', 'return lsn <= backlog->changed_at[(int) (share * backlog->ages)];',
		'return lsn >= backlog->changed_at[(int) ((1 - share) * (backlog->ages - 1))];', 'shutdown_limit', 'the oldest pages go first'
	],
	"a limit that lifts a session's ceiling" => [
		'src/checkpoint/request.c', 'return own.max_kb > 0 || own.max_iops > 0;',
		'return false;', 'shutdown_limit', "but not a session's own"
	],
	'a promotion that stays urgent' => [
		'src/checkpoint/schedule.c', 'GetWALInsertionTimeLine() != required->timeline',
		'GetWALInsertionTimeLine() > 1', 'after_promotion', 'later checkpoints are paced again'
	],
	'a shortage fails the checkpoint' => [
		'src/write/writer.c', 'if (code != ERRCODE_OUT_OF_MEMORY &&',
		'if (code == ERRCODE_OUT_OF_MEMORY ||', 'shortages', 'without malloc, the work gets done'
	],
	'a shortage fails the shutdown' => [
		'src/write/writer.c', 'ExitOnAnyError = exits && !may_abort;',
		'', 'shortages', 'shutdown: without malloc'
	],
	'a writer that keeps its buffers after a shortage' => [
		'src/write/writer.c', 'release_writer(0);',
		'writer.active = false;', 'shortages', 'the work gets done'
	],
	"a session's ceiling outlasts other waiters" => [
		'src/checkpoint/request.c', '*waived = has_company &&',
		'*waived = false &&', 'holding_up', 'does not wait for the ceiling'
	],
	"any owner's settings govern a checkpoint" => [
		'src/base/settings.c', '!owner_may_checkpoint()',
		'!owner_may_checkpoint() && false', 'holding_up', "cannot slow a superuser's CHECKPOINT"
	],
	'sessions keep their AIO slots' => [
		'src/engine/aio_queue.c', '!worker_is_me() && !AmCheckpointerProcess()',
		'worker_is_me()', 'holding_up', 'keeps no AIO context'
	],
	'a batch of fsyncs that ignores the queue' => [
		'src/checkpoint/hooked.c', 'if (must_absorb())',
		'if (must_absorb() && false)', 'sync_requests', 'a full queue ends the batch'
	],
	'small COPYs that are not expected' => [ $clients, 'are_frequent(SHORT_LOADS, pid)', 'false', 'yielding', 'a stream of small COPYs' ],
	'large loads that are timed' => [ $clients, '< SHORT_LOAD_BYTES', '< 100 * SHORT_LOAD_BYTES', 'yielding', "a large one's is not" ],
	'bulk tools that are timed' => [ $clients, '!is_never_client() && XLogIsNeeded()', 'XLogIsNeeded()', 'yielding', "a bulk tool's" ],
	'unlogged loads that are timed' => [ $clients, '&& XLogIsNeeded() &&', '&&', 'yielding', 'under wal_level = minimal' ],
	'commands that are timed' => [ $clients, 'return !stays_away &&', 'return', 'yielding', 'within a command' ],
	'loads that are timed among busy clients' => [ $clients, '!clients_are_busy(true)', '!clients_are_busy(false)', 'yielding', 'beside busy clients' ],
	'no pressure' => [
		'src/checkpoint/schedule.c', 'fmax(pressure_at(schedule, earned, now),',
		'fmax(0 * pressure_at(schedule, earned, now),', 'yielding', 'by giving up yielding'
	]);

run_mutants(%mutants);
done_testing();
