# The tests must notice each safeguard that is taken out of the worker or the command.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use Test::More;

# name => [file, text, replacement, ..., test and version, the first check in it that must fail]
my %mutants = (
	'a redo routine that is wrapped without a limit' => [
		'src/deadline/replay.c', 'if (is_counting && (id ==', 'if (is_replaying && (id ==',
		'unpatched/redo_routines 18', 'with no limit, a crash recovery has no entry replaced'
	],
	'a standby without a limit that overlooks drops' => [
		'src/deadline/costly.c', 'wal_sample().drops;', '{0};',
		'unpatched/costly_wal 18', 'on the standby too'
	],
	'a mark cleared outside the checkpointer' => [
		'src/checkpoint/job.c', '.runs_checkpoint = job->driver == DRIVER_CORE', '.runs_checkpoint = true',
		'unpatched/faults 18', 'mark outlives an older write'
	],
	'no re-dirty check on 17' => [
		'src/server/buffer_io.c', 'state & BM_JUST_DIRTIED ? 0 : ', '',
		'unpatched/faults 17', 'mark outlives an older write'
	],
	'no sync request on 17' => [
		'src/server/files.c', 'skip_fsync = false', 'skip_fsync = true',
		'unpatched/faults 17', 'core syncs the file'
	],
	'no minimum recovery point' => [
		'src/write/writer.c', 'XLogFlush(run->lsn);', '(void) run;',
		'unpatched/standby 17', 'the minimum recovery point covers them'
	],
	'no release after an error' => [
		'src/write/writer.c', 'buffer_release_all(writer.owner);', '',
		'unpatched/faults 15', 'a failed command leaves no pin'
	],
	'no privilege check' => [
		'src/checkpoint/command.c', '!has_privs_of_role(GetUserId(), ROLE_PG_CHECKPOINT)', 'false',
		'unpatched/command 15', 'before anything is written'
	],
	"a checkpoint that counts another task's time" => [
		'src/base/worker.c', 'outer->lent += task->took;', 'outer->lent = 0;',
		'unpatched/tasks 18', "none of the keeper's time"
	],
	'a worker that misses barriers' => [
		'src/base/worker.c', 'BackgroundWorkerInitializeConnection(NULL, NULL, 0);', 'InitProcessPhase2(); pgstat_beinit(); pgstat_bestart();',
		'unpatched/worker 15', 'closes the files of a dropped database'
	],
	'a wait that takes the error' => [
		'src/engine/writeback.c', 'if (core_problem() == NULL && !worker_is_me())', 'if (enableFsync)',
		'unpatched/faults 15', 'nothing waits for writeback'
	],
	'a wait under data_sync_retry' => [
		'src/engine/writeback.c', 'if (data_sync_retry)', 'if (false)',
		'unpatched/faults 15', 'nothing waits for writeback'
	],
	'a wait that lets a checkpoint complete' => [
		'src/server/processes.c', 'MyProc->delayChkptFlags |= DELAY_CHKPT_COMPLETE;', '',
		'unpatched/faults 15', 'no checkpoint completes during such a wait of a session'
	],
	'a worker that the checkpointer does not see' => [
		'src/server/processes.c', 'MY_LXID = GetNextLocalTransactionId();', '(void) 0;',
		'unpatched/faults 17', 'no checkpoint completes during such a wait of a worker'
	],
	'a session that starves the checkpointer' => [
		'src/server/processes.c', 'pg_usleep(GAP_MS * 1000L);', '',
		'unpatched/faults 16', 'completes between the waits'
	],
	'a wait in the kernel on a standby' => [
		'src/engine/writeback.c', '!checkpoint_delay_is_heeded()', 'false',
		'unpatched/page_cache 16', 'a standby leaves errors to the fsync'
	],
	'a wait in the kernel right after a promotion' => [
		'src/server/processes.c', 'timeline == GetWALInsertionTimeLine()', 'true',
		'unpatched/page_cache 16', 'outlasts the promotion'
	],
	'a stat that flushes on NFS' => [
		'src/engine/file_walk.c', 'AT_STATX_DONT_SYNC', '0',
		'unpatched/page_cache 18', 'asks for an exact time'
	],
	'an overflow that goes unnoticed' => [
		'src/engine/file_walk.c', 'IN_Q_OVERFLOW | IN_UNMOUNT', 'IN_UNMOUNT',
		'unpatched/dirty_files 18', 'what an overflow has hidden'
	],
	'a list that is emptied as a checkpoint begins' => [
		'src/engine/dirty_files.c', ' && redo >= shared->redo', '',
		'unpatched/dirty_files 18', 'during a checkpoint: the drain gets'
	],
	'a blind walk that follows the size' => [
		'src/write/drain.c', 'RELSEG_SIZE, blind_stride}', 'RELSEG_SIZE, Min(blind_stride, MAX_RUN_BLOCKS)}',
		'unpatched/page_cache 18', 'no probes: sparse files take few steps'
	],
	'a drop that costs nothing for its size' => [
		'src/deadline/costly.c', '#define EXTEND_MS 0.003', '#define EXTEND_MS 0',
		'unpatched/recovery_files 17', 'counts by its size'
	],
	'a copy that counts while it waits' => [
		'src/deadline/costly.c', ' && redo > shared->copies_redo', '',
		'unpatched/recovery_files 17', 'a copy that has not begun'
	],
	'a WAL file that is not synced' => [
		'src/engine/wal_file.c', 'if (!sync_file(file))', 'if (false)',
		'unpatched/wal_files 15', 'the file, its name and its folder are synced in turn'
	],
	'a WAL file whose folder is not synced' => [
		'src/engine/wal_file.c', ' || !sync_file(folder)', '',
		'unpatched/wal_files 15', 'the file, its name and its folder are synced in turn'
	],
	'a WAL file that outlives a lost write' => [
		'src/engine/wal_file.c', 'sync_file_range(file, filled, bytes, flags) != 0', 'sync_file_range(file, filled, bytes, flags) > 0',
		'unpatched/wal_files 16', 'writeback_wait fails: the file gets no name'
	],
	'a WAL file that replaces another' => [
		'src/engine/wal_file.c', 'segment = wal_file_first_missing(last);', 'segment = GetXLogInsertRecPtr() / wal_segment_size + 1;',
		'unpatched/wal_files 17', 'no file is ever replaced'
	],
	'a WAL file behind the insert position' => [
		'src/engine/wal_file.c', 'segment = wal_file_first_missing(last);',
		'segment = last > GetXLogInsertRecPtr() / wal_segment_size ? wal_file_first_missing(last) : last;',
		'unpatched/wal_files 17', 'overtaken: it gets no name behind'
	],
	'a WAL file that is named without the lock' => [
		'src/engine/wal_file.c', 'LWLockAcquire(ControlFileLock, LW_EXCLUSIVE);', '',
		'src/engine/wal_file.c', 'LWLockRelease(ControlFileLock);', '',
		'unpatched/wal_files 18', "it is named only under core's lock"
	],
	'a WAL file that is used before its name is synced' => [
		'src/engine/wal_file.c', 'if (fcntl(file, F_SETLEASE, F_WRLCK) != 0)', 'if (false)',
		'unpatched/wal_files 18', 'no commit goes into a file whose name is not durable'
	],
	'a WAL file beyond max_wal_size' => [
		'src/engine/wal_file.c', 'XLogMBVarToSegs(max_wal_size_mb, wal_segment_size) - 1', '100',
		'unpatched/wal_files 18', 'max_wal_size bounds the files'
	],
	'a WAL file on a standby' => [
		'src/cleaning/preallocator.c', 'if (RecoveryInProgress())', 'if (false)',
		'unpatched/wal_files_replicas 18', 'a standby makes none'
	],
	'a wait in the kernel under minimal WAL' => [
		'src/engine/writeback.c', 'if (!XLogIsNeeded())', 'if (false)',
		'unpatched/early_writeback 18', 'the worker never waits in the kernel'
	],
	'early writeback with nobody waiting' => [
		'src/cleaning/early_writeback.c', ' && governor_has_steady_clients(ANY_DEVICE)', '',
		'unpatched/early_writeback 18', 'with no clients, nothing is sent'
	],
	'a system call that was not tried' => [
		'src/base/system_calls.c', 'else if (!WIFEXITED(status))', 'else if (!WIFEXITED(status)) return NULL; else if (false)',
		'unpatched/confinement 15', 'kill: the server stays up'
	]);

run_mutants(%mutants);
done_testing();
