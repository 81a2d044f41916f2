/*
 * background.c
 *	  What the extension's background workers have in common.
 *
 * They recover from no error.  They give up their buffers and exit, and are
 * started anew.
 */
#include "postgres.h"

#include "base/clock.h"
#include "cleaning/background.h"
#include "engine/aio_queue.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/bgwriter.h"
#include "postmaster/interrupt.h"
#include "server/counters.h"
#include "storage/condition_variable.h"
#include "storage/lwlock.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

static BackgroundWorker
describe(const char *name, const char *function, int restart_time)
{
	BackgroundWorker worker = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = restart_time,
		.bgw_library_name = "bulk_io_elevator",
	};

	strlcpy(worker.bgw_name, name, sizeof(worker.bgw_name));
	strlcpy(worker.bgw_type, name, sizeof(worker.bgw_type));
	strlcpy(worker.bgw_function_name, function, sizeof(worker.bgw_function_name));
	return worker;
}

void
background_register(const char *name, const char *function)
{
	BackgroundWorker worker = describe(name, function, 5);

	RegisterBackgroundWorker(&worker);
}

bool
background_launch(const char *name, const char *function)
{
	BackgroundWorker worker = describe(name, function, BGW_NEVER_RESTART);

	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

/*
 * Release the worker's locks, pins and I/O as it exits.  The checkpointer
 * would wait for ever for I/O that a departed process still owned.
 */
static void
give_up_buffers(int code, Datum arg)
{
	/* The current context may be deleted along with its job. */
	MemoryContextSwitchTo(TopMemoryContext);
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	CurrentResourceOwner = AuxProcessResourceOwner;
	ReleaseAuxProcessResources(false);
}

void
background_start(pg_on_exit_callback on_exit)
{
	/* The default handler would exit in the middle of a write. */
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();

	/*
	 * We connect to no database, but a worker that does not connect at all
	 * misses the barrier that closes dropped files.
	 */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	/*
	 * Under "snapshot", each look at a counter would copy those of every
	 * table.
	 */
	SetConfigOption("stats_fetch_consistency", "none", PGC_SUSET, PGC_S_OVERRIDE);

	counters_set_role(WRITES_FOR_BGWRITER);
	aio_queue_keep();
	CreateAuxProcessResourceOwner();
	before_shmem_exit(on_exit, 0);
	before_shmem_exit(give_up_buffers, 0);
}

void
background_interrupts(void)
{
	/* After exit code 0, the postmaster would not start us again. */
	if (ShutdownRequestPending)
		proc_exit(1);
	CHECK_FOR_INTERRUPTS();
	AcceptInvalidationMessages();
}

void
background_close_files(void)
{
	if (FirstCallSinceLastCheckpoint())
		smgrdestroyall();
}

bool
background_report(double interval)
{
	static double reported;

	/* Core's own rate limit goes by transactions, and we run none. */
	if (clock_ms() - reported < interval)
		return false;
	pgstat_report_stat(true);
	reported = clock_ms();
	return true;
}
