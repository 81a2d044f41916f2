/*
 * safe_point.c
 *	  Running a function in the middle of any command, where core checks for interrupts.
 *
 * ProcessInterrupts() has no hook.  But when a process has been told of a
 * message from a parallel worker, it resets a memory context on its way in and
 * out, whether or not it has any workers; and a reset runs callbacks.  Being
 * told so without cause is harmless, since core only polls the workers' queues.
 *
 * A callback runs once, and one that registered itself again would run for
 * ever.  So two take turns.  The reset first deletes a child context of ours,
 * whose callback registers the parent's.  That one makes a new child, which
 * lasts until the next reset.
 *
 * Core's timeouts and signals all set the latch, and many loops take that for
 * news or count it as time: a lock wait would log a line for each, and a
 * worker would skip its pause.  So we have a timer and a signal of our own.
 *
 * Vacuum does not nap while an interrupt is pending, and some of its loops
 * check for one only under a buffer's lock, where that has no effect.  So there
 * we leave the flag alone, or take it back.
 *
 * Core owns a buffer's I/O without an LWLock while it reads or extends a
 * relation.  It checks for interrupts then in only two places.  One is a wait
 * for another buffer's I/O, with the extension lock, which locks.c sees too.
 * The other is the end of a warning about a damaged page, which we hear of
 * unless log_min_messages keeps it out of the log.  PostgreSQL 18 also has
 * reads that are staged; those that are submitted, any process can complete.
 */
#include "postgres.h"

#include <signal.h>
#include <time.h>

#include "access/parallel.h"
#include "commands/progress.h"
#include "libpq/libpq.h"
#include "server/compat.h"
#include "server/safe_point.h"
#include "server/vacuum.h"
#include "storage/ipc.h"
#include "storage/procsignal.h"
#include "utils/backend_status.h"
#include "utils/wait_event.h"

#if PG_MAJORVERSION_NUM >= 18
#include "storage/aio.h"
#define CONTEXT_NAME "ProcessParallelMessages"
#else
#define CONTEXT_NAME "HandleParallelMessages"
#define ProcessParallelMessages HandleParallelMessages
#define pgaio_have_staged() false
#endif

/* The server has no use for it, and any process that does not expect it ignores it. */
#define VISIT_SIGNAL SIGWINCH

/* A vacuum that has run up this cost since the flag was raised is passing over it. */
#define UNANSWERED_COST 100
#define WATCH_MS 2

/* Signals to such a vacuum become so rare that they cut few of its naps. */
#define NAPS_PER_RETRY 100

#define COPY_DATA_MESSAGE 'd'

static void on_child_deleted(void *arg);
static void on_reset(void *arg);

static MemoryContextCallback childs_callback = {on_child_deleted};
static MemoryContextCallback parents_callback = {on_reset};
static MemoryContext messages;
static void (*visitor) (void);

static timer_t timer;
static bool has_timer;
static volatile sig_atomic_t timer_is_set;
static volatile sig_atomic_t cut_naps;

/* The signal handler's, while a vacuum with a cost delay has not answered. */
static volatile sig_atomic_t is_raised;
static volatile sig_atomic_t balance_when_raised;
static volatile sig_atomic_t retry_ms;

static bool follows_message;

static const PQcommMethods *next_methods;

static void
add_child(void)
{
	/* Core keeps the one that it has just deleted, so only the first can fail. */
	MemoryContext child = AllocSetContextCreate(messages, "bulk_io safe point", ALLOCSET_SMALL_SIZES);

	MemoryContextRegisterResetCallback(child, &childs_callback);
}

static void
on_child_deleted(void *arg)
{
	MemoryContextRegisterResetCallback(messages, &parents_callback);
}

static void
on_reset(void *arg)
{
	int			saved_errno = errno;

	add_child();

	/* The flag is still set on the way in, and workers' messages go first. */
	if (ParallelMessagePending)
		return;
	if (is_raised)
		safe_point_request_after(0);
	is_raised = false;
	retry_ms = 0;
	visitor();
	follows_message = false;
	errno = saved_errno;
}

void
safe_point_request_after(double ms)
{
	int64		nsecs = (int64) (ms * 1e6);
	struct itimerspec once = {.it_value = {nsecs / 1000000000, nsecs % 1000000000}};

	timer_is_set = has_timer && nsecs > 0;
	if (has_timer)
		(void) timer_settime(timer, 0, &once, NULL);
}

bool
safe_point_is_requested(void)
{
	return timer_is_set;
}

void
safe_point_request(int pid)
{
	(void) kill(pid, VISIT_SIGNAL);
}

/* From PostgreSQL 17 on, ANALYZE holds a buffer's lock at each check while it samples. */
static bool
is_sampling_under_locks(void)
{
	int64		phase;

	if (PG_MAJORVERSION_NUM < 17 || MyBEEntry == NULL || MyBEEntry->st_progress_command != PROGRESS_COMMAND_ANALYZE)
		return false;
	phase = MyBEEntry->st_progress_param[PROGRESS_ANALYZE_PHASE];
	return phase <= PROGRESS_ANALYZE_PHASE_ACQUIRE_SAMPLE_ROWS_INH;
}

/*
 * The flag stands for all interrupts.  These few keep it up, and any other
 * waits until we raise it again, as it would have waited for the loop to end.
 */
static void
lower_flag(void)
{
	is_raised = false;
	InterruptPending = false;
	pg_compiler_barrier();
	if (ProcDiePending || QueryCancelPending || ClientConnectionLost || ProcSignalBarrierPending)
		InterruptPending = true;
}

/* Returns whether the flag is to be up. */
static bool
spare_vacuums_naps(void)
{
	if (is_raised ? VacuumCostBalance - balance_when_raised >= UNANSWERED_COST : is_sampling_under_locks())
	{
		if (is_raised)
			lower_flag();
		retry_ms = (int) Min(2 * retry_ms + WATCH_MS, NAPS_PER_RETRY * Max(vacuum_nap_time(), 1));
		safe_point_request_after(retry_ms);
		return false;
	}
	if (!is_raised)
		balance_when_raised = VacuumCostBalance;
	is_raised = true;

	/* A wait for a lock can be long, and a check follows it. */
	if (MyProc == NULL || MyProc->waitLock == NULL)
		safe_point_request_after(WATCH_MS);
	return true;
}

static void
on_signal(SIGNAL_ARGS)
{
	int			saved_errno = errno;
	uint32		event = *my_wait_event_info;

	timer_is_set = false;
	cut_naps += event == WAIT_EVENT_VACUUM_DELAY;
	if (!proc_exit_inprogress && (vacuum_nap_time() == 0 || spare_vacuums_naps()))
	{
		ParallelMessagePending = true;
		InterruptPending = true;

		/* These waits check their condition after each wake-up, and do nothing else. */
		if (event == WAIT_EVENT_CLIENT_READ || event == WAIT_EVENT_EXECUTE_GATHER || event == WAIT_EVENT_PARALLEL_FINISH ||
			event == WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN || event == WAIT_EVENT_MESSAGE_QUEUE_RECEIVE)
			SetLatch(MyLatch);
	}
	errno = saved_errno;
}

static bool
create_timer(void)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL,.sigev_signo = VISIT_SIGNAL};

	return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
}

int
safe_point_try_timer(void)
{
	const struct itimerspec never = {0};

	return create_timer() && timer_settime(timer, 0, &never, NULL) == 0 ? 0 : errno;
}

bool
safe_point_install(void (*visit) (void), bool may_use_timer)
{
	/* The first call creates the context. */
	ProcessParallelMessages();
	messages = TopMemoryContext->firstchild;
	while (messages != NULL && strcmp(messages->name, CONTEXT_NAME) != 0)
		messages = messages->nextchild;
	if (messages == NULL)
		return false;

	visitor = visit;
	add_child();
	pqsignal(VISIT_SIGNAL, on_signal);
	has_timer = may_use_timer && create_timer();
	return true;
}

int
safe_point_cut_naps(void)
{
	int			count = cut_naps;

	cut_naps = 0;
	return count;
}

/* Core's own throttling of a backup checks for interrupts at this depth too. */
static int
put_message(char type, const char *data, size_t length)
{
	if (type == COPY_DATA_MESSAGE)
		CHECK_FOR_INTERRUPTS();
	return next_methods->putmessage(type, data, length);
}

void
safe_point_add_to_copy_data(void)
{
	static PQcommMethods methods;

	if (next_methods != NULL)
		return;
	next_methods = PqCommMethods;
	methods = *PqCommMethods;
	methods.putmessage = put_message;
	PqCommMethods = &methods;
}

void
safe_point_note_message(void)
{
	follows_message = true;
}

bool
safe_point_allows_sleep(void)
{
	bool		is_on_condition_variable = MyProc->cvWaitLink.next != 0 || MyProc->cvWaitLink.prev != 0;

	/* The one holdoff is that of ProcessParallelMessages(); each LWLock would add another. */
	Assert(InterruptHoldoffCount == 1 && CritSectionCount == 0);
	return !is_on_condition_variable && MyProc->waitLock == NULL && !follows_message && !pgaio_have_staged() && !proc_exit_inprogress;
}

/*
 * Not on the latch: our caller's caller may be about to wait for it, and would
 * lose a wake-up.  A signal ends the sleep all the same.
 */
bool
safe_point_sleep(double ms, uint32 wait_event)
{
	uint32		outer_event = *my_wait_event_info;

	if (InterruptPending)
		return false;
	pgstat_report_wait_start(wait_event);
	pg_usleep((long) (ms * 1000));
	pgstat_report_wait_start(outer_event);
	return !InterruptPending;
}
