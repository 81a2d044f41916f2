/*
 * worker.c
 *	  The extension's one background worker, and the tasks that share it.
 *
 * Tasks take turns, and none is preempted.  One that writes can take long, so
 * its sleeps and breaks go through worker_sleep(), which runs the tasks of
 * shorter spans on top of it.  The stack is therefore at most four turns deep,
 * and no task is ever entered twice.  A longer task has to wait for a shorter
 * one to return, which that does early when the longer is woken.
 *
 * Work that is seldom needed comes as two tasks: an instant one that watches,
 * and wakes a longer one that writes.  The watching then goes on during any
 * turn, and no writer's queue is emptied for a task with nothing to write.
 *
 * The worker recovers from no error.  It gives up its buffers and exits.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/reserve.h"
#include "base/shortage.h"
#include "base/worker.h"
#include "postmaster/bgworker.h"
#include "postmaster/bgwriter.h"
#include "postmaster/interrupt.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "utils/inval.h"
#include "utils/ps_status.h"
#include "utils/resowner.h"

/* Each has a bit of a word. */
#define MAX_TASKS 32

#define RESTART_SECONDS 5
#define HOUSEKEEPING_MS 500

/* A writer that sleeps for this long at a time can spare the process. */
#define IDLE_SLEEP_MS 10

static const double span_ms[] = {[SPAN_SHORT] = 10,[SPAN_BATCH] = 1000,[SPAN_LONG] = INFINITY};

typedef struct SharedWorker
{
	Latch	   *volatile latch; /* NULL unless it is running */
	pg_atomic_uint32 woken;		/* the tasks' bits */
} SharedWorker;

typedef struct Turn
{
	Task	   *task;
	double		began;
	double		ends;			/* its span */
	double		lent;			/* to the turns within it */
} Turn;

static SharedWorker *shared;

/* The shorter spans come first. */
static Task *tasks;

static bool is_me;
static Turn *turn;				/* the innermost, or NULL */

void
worker_add_task(Task *task)
{
	static int	count;
	Task	  **place = &tasks;

	if (count == MAX_TASKS)
		elog(FATAL, "bulk_io worker has too many tasks");
	while (*place != NULL && (*place)->span <= task->span)
		place = &(*place)->next;
	task->next = *place;
	task->bit = 1U << count++;
	*place = task;
}

void
worker_register(void)
{
	BackgroundWorker worker = {
		.bgw_name = "bulk_io worker",
		.bgw_type = "bulk_io worker",
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_ConsistentState,
		.bgw_restart_time = RESTART_SECONDS,
		.bgw_library_name = "bulk_io_elevator",
		.bgw_function_name = "bulk_io_worker_main",
	};

	RegisterBackgroundWorker(&worker);
}

void
worker_reserve(void)
{
	Size		size = CACHELINEALIGN(sizeof(SharedWorker));

	for (Task *task = tasks; task != NULL; task = task->next)
		size += CACHELINEALIGN(task->shared_size);
	shared = reserve_memory("bulk_io worker", size);
	if (shared == NULL)
		return;

	pg_atomic_init_u32(&shared->woken, 0);
	for (Task *task = tasks; task != NULL; task = task->next)
	{
		size -= CACHELINEALIGN(task->shared_size);
		if (task->init_shared != NULL)
			task->init_shared((char *) shared + size);
	}
}

void
worker_wake(const Task *task)
{
	Latch	   *latch;

	pg_atomic_fetch_or_u32(&shared->woken, task->bit);
	latch = shared->latch;
	if (latch != NULL && !is_me)
		SetLatch(latch);
}

static bool
is_woken(const Task *task)
{
	return (pg_atomic_read_u32(&shared->woken) & task->bit) != 0;
}

static bool
take_wake_up(const Task *task)
{
	return is_woken(task) && pg_atomic_fetch_and_u32(&shared->woken, ~task->bit) != 0;
}

bool
worker_is_running(void)
{
	return shared->latch != NULL;
}

bool
worker_is_me(void)
{
	return is_me;
}

double
worker_clock_ms(void)
{
	return clock_ms() - (turn != NULL ? turn->lent : 0);
}

uint64
worker_checkpoints_ended(void)
{
	static uint64 ended;

	ended += FirstCallSinceLastCheckpoint();
	return ended;
}

bool
worker_is_awaited(void)
{
	for (const Task *task = turn->task->next; task != NULL; task = task->next)
	{
		/* A batch that has just had its share may have to wait anyway. */
		if (task->span > turn->task->span && is_woken(task) && (task->span == SPAN_LONG || clock_ms() >= task->ended + task->took))
			return true;
	}
	return false;
}

bool
worker_turn_is_over(void)
{
	return worker_is_awaited() || clock_ms() >= turn->ends;
}

void
worker_renew_turn(void)
{
	turn->ends = clock_ms() + span_ms[turn->task->span];
}

/*
 * When the task is to have a turn within the present one.  If that is busy,
 * a writer leaves it as much time as the writer has just had.
 */
static double
next_turn(const Task *task, bool is_busy)
{
	double		due = is_woken(task) ? 0 : task->due;

	if (task->step == NULL || (turn != NULL && task->span >= turn->task->span))
		return UNTIL_WOKEN;
	return is_busy && task->span > SPAN_INSTANT ? Max(due, task->ended + task->took) : due;
}

static double
first_turn(bool is_busy)
{
	double		first = UNTIL_WOKEN;

	for (const Task *task = tasks; task != NULL; task = task->next)
		first = fmin(first, next_turn(task, is_busy));
	return first;
}

bool
worker_wants_break(void)
{
	return is_me && first_turn(true) <= clock_ms();
}

static void
take_turn(Task *task)
{
	Turn		own = {task, clock_ms()};
	Turn	   *outer = turn;
	WriterRole	outer_role = counters_role();
	MemoryContext outer_memory = MemoryContextSwitchTo(task->memory);
	const char *outer_shortage = shortage_take();
	double		pause;
	double		due;

	turn = &own;
	worker_renew_turn();
	counters_set_role(task->role);
	if (task->span > SPAN_INSTANT)
		set_ps_display(task->name);

	(void) take_wake_up(task);
	task->due = UNTIL_WOKEN;
	pause = task->step();

	if (task->span > SPAN_INSTANT)
		set_ps_display(outer != NULL ? outer->task->name : "");
	counters_set_role(outer_role);
	shortage_restore(outer_shortage);
	turn = outer;
	MemoryContextSwitchTo(outer_memory);
	MemoryContextReset(task->memory);

	task->ended = clock_ms();
	task->took = task->ended - own.began;
	due = task->ended + pause;
	if (pause >= WORKER_TICK_MS)
		due = round(due / WORKER_TICK_MS) * WORKER_TICK_MS;

	/* A reload during the turn has asked for another. */
	task->due = fmin(task->due, due);
	if (outer != NULL)
		outer->lent += task->took;
}

static void
call_back(void (*callback) (void))
{
	MemoryContext caller;

	if (callback == NULL)
		return;
	caller = MemoryContextSwitchTo(AllocSetContextCreate(TopMemoryContext, "bulk_io callback", ALLOCSET_SMALL_SIZES));
	callback();
	MemoryContextDelete(MemoryContextSwitchTo(caller));
}

static void
process_interrupts(void)
{
	/* After exit code 0, the postmaster would not start us again. */
	if (ShutdownRequestPending)
		proc_exit(1);
	CHECK_FOR_INTERRUPTS();
	AcceptInvalidationMessages();
	if (!ConfigReloadPending)
		return;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	for (Task *task = tasks; task != NULL; task = task->next)
	{
		call_back(task->reload);
		task->due = 0;
	}
}

/* One turn for each task that is due, so that none can shut another out. */
static void
take_turns(bool is_busy, void (*settle) (void *arg), void *arg)
{
	process_interrupts();
	for (Task *task = tasks; task != NULL; task = task->next)
	{
		if (next_turn(task, is_busy) > clock_ms())
			continue;
		if (task->span > SPAN_INSTANT && settle != NULL)
			settle(arg);
		take_turn(task);
	}
}

/* Returns for how long it slept, which is less if the latch is set. */
static double
sleep_until(double end, uint32 wait_event)
{
	double		start = clock_ms();

	/* A task that waited for something else may have reset the latch. */
	if (end <= start || ShutdownRequestPending || ConfigReloadPending || ProcSignalBarrierPending)
		return 0;
	sleep_on_latch(ceil(end - start), wait_event);
	return clock_ms() - start;
}

double
worker_sleep(double ms, uint32 wait_event, void (*settle) (void *arg), void *arg)
{
	double		start = clock_ms();
	bool		is_busy = settle != NULL && ms < IDLE_SLEEP_MS;
	double		slept = 0;
	double		end;

	if (!is_me)
	{
		if (ms < 1)
			return 0;
		sleep_on_latch(ms, wait_event);
		return clock_ms() - start;
	}

	Assert(turn->task->span > SPAN_INSTANT);

	/* The latch's timeout is in whole milliseconds, and we round it up. */
	end = start + fmin(floor(ms), span_ms[turn->task->span]) - 0.5;
	do
	{
		if (take_wake_up(turn->task))
			end = 0;
		slept += sleep_until(fmin(end, first_turn(is_busy)), wait_event);
		if (ConfigReloadPending)
			end = 0;
		take_turns(is_busy, settle, arg);
	} while (clock_ms() < end && !worker_turn_is_over());
	return slept;
}

/* The worker waits for several tasks at once, so it shows their events by turns. */
static uint32
idle_wait_event(void)
{
	static const Task *shown;

	for (int i = 0; i < MAX_TASKS; i++)
	{
		shown = shown != NULL && shown->next != NULL ? shown->next : tasks;
		if (shown != NULL && shown->wait != WAIT_NONE && isfinite(shown->due))
			return wait_event_for(shown->wait);
	}
	return wait_event_for(WAIT_CLEANER_MAIN);
}

/*
 * Hand our I/O counts to core, whose own rate limit goes by transactions.  Let
 * go of dropped files after each checkpoint, as the background writer does.
 */
static double
keep_house(void)
{
	static uint64 closed_after;

	pgstat_report_stat(true);
	if (worker_checkpoints_ended() != closed_after)
	{
		closed_after = worker_checkpoints_ended();
		smgrdestroyall();
	}
	return HOUSEKEEPING_MS;
}

static Task housekeeping = {.name = "housekeeping",.step = keep_house};

WORKER_TASK(housekeeping)

/*
 * Release the worker's locks, pins and I/O as it exits.  The checkpointer
 * would wait for ever for I/O that a departed process still owned.
 */
static void
leave(int code, Datum arg)
{
	/* The current context may be deleted along with its job. */
	MemoryContextSwitchTo(TopMemoryContext);
	turn = NULL;
	LWLockReleaseAll();
	ConditionVariableCancelSleep();
	CurrentResourceOwner = AuxProcessResourceOwner;
	ReleaseAuxProcessResources(false);

	shared->latch = NULL;
	for (const Task *task = tasks; task != NULL; task = task->next)
	{
		if (task->exit != NULL)
			task->exit();
	}
}

void
bulk_io_worker_main(Datum arg)
{
	is_me = true;

	/* The default handler would exit in the middle of a write. */
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	BackgroundWorkerUnblockSignals();

	/*
	 * We connect to no database, but a worker that does not connect at all
	 * misses the barrier that closes dropped files.
	 */
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	/* Under "snapshot", reading a counter would copy those of every table. */
	SetConfigOption("stats_fetch_consistency", "none", PGC_SUSET, PGC_S_OVERRIDE);

	CreateAuxProcessResourceOwner();
	before_shmem_exit(leave, 0);
	for (Task *task = tasks; task != NULL; task = task->next)
	{
		task->memory = AllocSetContextCreate(TopMemoryContext, "bulk_io task", ALLOCSET_DEFAULT_SIZES);
		MemoryContextSetIdentifier(task->memory, task->name);
		call_back(task->start);
		call_back(task->reload);
	}
	shared->latch = MyLatch;

	for (;;)
	{
		take_turns(false, NULL, NULL);
		(void) sleep_until(first_turn(false), idle_wait_event());
	}
}
