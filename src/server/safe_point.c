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
 * check for one only under a buffer's lock, where that has no effect.  So under
 * a cost delay, the timer is repeated until it finds the process in a nap with
 * no lock, which a check is sure to follow.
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
#include "libpq/libpq.h"
#include "server/compat.h"
#include "server/safe_point.h"
#include "server/vacuum.h"
#include "storage/ipc.h"
#include "storage/procsignal.h"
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

/* The retries of a signal to a vacuum, in its naps: to find the next, and after one that was of no use. */
#define NAPS_PER_RETRY 0.7
#define NAPS_PER_LATE_RETRY 100
#define SHORTEST_RETRY_MS 1

/*
 * After so many retries in vain, each makes the next later.  A wait for a
 * spinlock panics after a thousand sleeps, however short we have made them.
 */
#define FREE_MISSES 200
#define MS_PER_MISS 0.4

#define COPY_DATA_MESSAGE 'd'

static void on_child_deleted(void *arg);
static void on_reset(void *arg);

static MemoryContextCallback childs_callback = {on_child_deleted};
static MemoryContextCallback parents_callback = {on_reset};
static MemoryContext messages;
static void (*visitor) (void);
static void (*answerer) (void);

static timer_t timer;
static bool has_timer;
static volatile sig_atomic_t timer_is_set;
static volatile sig_atomic_t misses;
static volatile sig_atomic_t found_wait;
static volatile double cut_nap_time;

static bool follows_message;

static const PQcommMethods *next_methods;

static void
add_child(void)
{
	/*
	 * Core keeps the one that it has just deleted, so only the first can
	 * fail.
	 */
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
	visitor();
	follows_message = false;
	errno = saved_errno;
}

void
safe_point_request_after(double ms)
{
	int64		nsecs = (int64) (ms * 1e6);
	struct itimerspec once = {.it_value = {nsecs / 1000000000, nsecs % 1000000000}};

	timer_is_set = has_timer;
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

/* These waits check their condition after each wake-up, and do nothing else. */
static bool
bears_wake_up(uint32 event)
{
	return event == WAIT_EVENT_CLIENT_READ || event == WAIT_EVENT_EXECUTE_GATHER || event == WAIT_EVENT_PARALLEL_FINISH ||
		event == WAIT_EVENT_PARALLEL_CREATE_INDEX_SCAN || event == WAIT_EVENT_MESSAGE_QUEUE_RECEIVE;
}

static void
on_signal(SIGNAL_ARGS)
{
	int			saved_errno = errno;
	uint32		event = *my_wait_event_info;
	bool		is_napping = event == WAIT_EVENT_VACUUM_DELAY;

	if (proc_exit_inprogress)
		return;
	timer_is_set = false;
	found_wait = event != 0;
	answerer();
	if (is_napping)
		cut_nap_time += vacuum_this_nap_time();
	if (vacuum_nap_time() == 0 || (is_napping && InterruptHoldoffCount == 0) || bears_wake_up(event))
	{
		misses = 0;
		ParallelMessagePending = true;
		InterruptPending = true;
		if (bears_wake_up(event))
			SetLatch(MyLatch);
	}
	else
	{
		double		naps = is_napping || MyProc->waitLock != NULL ? NAPS_PER_LATE_RETRY : NAPS_PER_RETRY;

		misses = is_napping ? 0 : misses + 1;
		safe_point_request_after(Max(naps * vacuum_nap_time(), SHORTEST_RETRY_MS) + Max(misses - FREE_MISSES, 0) * MS_PER_MISS);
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
safe_point_install(void (*visit) (void), void (*answer) (void), bool may_use_timer)
{
	/* The first call creates the context. */
	ProcessParallelMessages();
	messages = TopMemoryContext->firstchild;
	while (messages != NULL && strcmp(messages->name, CONTEXT_NAME) != 0)
		messages = messages->nextchild;
	if (messages == NULL)
		return false;

	visitor = visit;
	answerer = answer;
	add_child();
	pqsignal(VISIT_SIGNAL, on_signal);
	has_timer = may_use_timer && create_timer();
	return true;
}

bool
safe_point_found_wait(void)
{
	return found_wait;
}

double
safe_point_cut_nap_time(void)
{
	double		time = cut_nap_time;

	cut_nap_time = 0;
	return time;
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

	/*
	 * The one holdoff is that of ProcessParallelMessages(); each LWLock would
	 * add another.
	 */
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
