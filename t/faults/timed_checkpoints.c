/*
 * timed_checkpoints.c
 *	  Turns a primary's CHECKPOINT commands into timed checkpoints, which can be
 *	  staggered.  Preload it after bulk_io_elevator.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "postmaster/bgwriter.h"
#include "storage/bulk_io.h"
#include "tcop/utility.h"

PG_MODULE_MAGIC;

static ProcessUtility_hook_type next_utility_hook;
static void (*next_done_hook) (bool restartpoint);

/* Shared: the redo pointer of the last checkpoint that has done all its work. */
static pg_atomic_uint64 *finished;

static void
on_done(bool restartpoint)
{
	next_done_hook(restartpoint);
	pg_atomic_write_u64(finished, GetRedoRecPtr());
}

static void
time_out(void)
{
	XLogRecPtr	start = GetXLogInsertRecPtr();

	/*
	 * A timed checkpoint is skipped if nothing was logged since the last
	 * ended.
	 */
	for (int turn = 0; pg_atomic_read_u64(finished) < start; turn++)
	{
		if (turn % 200 == 0 && GetRedoRecPtr() < start)
		{
			XLogBeginInsert();
			XLogRegisterData("", 1);
			(void) XLogInsert(RM_XLOG_ID, XLOG_NOOP);
			RequestCheckpoint(CHECKPOINT_CAUSE_TIME);
		}
		CHECK_FOR_INTERRUPTS();
		pg_usleep(5000);
	}
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params,
		   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	if (IsA(statement->utilityStmt, CheckPointStmt) && superuser() && !RecoveryInProgress())
		time_out();
	else
		next_utility_hook(statement, text, read_only_tree, context, params, environment, dest, completion);
}

void
_PG_init(void)
{
	finished = mmap(NULL, sizeof(*finished), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (finished == MAP_FAILED)
		elog(ERROR, "could not map shared memory: %m");
	pg_atomic_init_u64(finished, 0);

	next_done_hook = bulk_io_done_hook;
	bulk_io_done_hook = on_done;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
