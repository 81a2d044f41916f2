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
		'src/base/worker.c', 'BackgroundWorkerInitializeConnection(NULL, NULL, 0);', 'pgstat_beinit(); pgstat_bestart();',
		'unpatched/worker 15', 'closes the files of a dropped database'
	],
	'a wait that takes the error' => [
		'src/engine/writeback.c', 'if (core_problem() == NULL)', 'if (enableFsync)',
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
		'src/engine/writeback.c', 'if (!checkpoint_delay_is_heeded())', 'if (false)',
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
	'a system call that was not tried' => [
		'src/base/system_calls.c', 'else if (!WIFEXITED(status))', 'else if (!WIFEXITED(status)) return NULL; else if (false)',
		'unpatched/confinement 15', 'kill: the server stays up'
	]);

run_mutants(%mutants);
done_testing();
