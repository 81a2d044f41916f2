# The tests must notice each safeguard that is taken out of the worker or the command.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use Test::More;

# name => [file, text, replacement, ..., test and version, the first check in it that must fail]
my %mutants = (
	'a mark cleared outside the checkpointer' => [
		'src/checkpoint/job.c', '.runs_checkpoint = job->driver == DRIVER_CORE', '.runs_checkpoint = true',
		'unpatched/faults 18', 'mark outlives an older write'
	],
	'no re-dirty check on 17' => [
		'src/server/holding.c', 'state & BM_JUST_DIRTIED ? 0 : ', '',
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
		'src/write/writer.c', 'hold_release_all(writer.owner);', '',
		'unpatched/faults 15', 'a failed command leaves no pin'
	],
	'no privilege check' => [
		'src/checkpoint/command.c', '!has_privs_of_role(GetUserId(), ROLE_PG_CHECKPOINT)', 'false',
		'unpatched/command 15', 'before anything is written'
	],
	'a worker that misses barriers' => [
		'src/cleaning/background.c', 'BackgroundWorkerInitializeConnection(NULL, NULL, 0);', 'pgstat_beinit(); pgstat_bestart();',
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
		'src/engine/writeback.c', 'LWLockAcquire(ControlFileLock, LW_SHARED);', '',
		'src/engine/writeback.c', 'LWLockRelease(ControlFileLock);', '',
		'unpatched/faults 15', 'no checkpoint completes during such a wait'
	]);

run_mutants(%mutants);
done_testing();
