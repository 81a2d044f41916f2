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
 * Core owns a buffer's I/O without an LWLock while it reads or extends a
 * relation.  It checks for interrupts then in only two places: in a wait on a
 * condition variable, for another buffer's I/O, and at the end of a message, as
 * about a damaged page.  PostgreSQL 18 also has reads that are staged but not
 * yet submitted.  Those that are submitted, any process can complete.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "libpq/libpq.h"
#include "server/safe_point.h"
#include "storage/ipc.h"
#include "storage/procsignal.h"
#include "utils/timeout.h"
#include "utils/wait_event.h"

#if PG_MAJORVERSION_NUM >= 18
#include "storage/aio.h"
#define CONTEXT_NAME "ProcessParallelMessages"
#else
#define CONTEXT_NAME "HandleParallelMessages"
#define ProcessParallelMessages HandleParallelMessages
#define pgaio_have_staged() false
#endif

#if PG_MAJORVERSION_NUM >= 17
#define MY_SIGNAL_NUMBER MyProcNumber
#else
#define MY_SIGNAL_NUMBER MyBackendId
#endif

#define COPY_DATA_MESSAGE 'd'

static void on_child_deleted(void *arg);
static void on_reset(void *arg);

static MemoryContextCallback childs_callback = {on_child_deleted};
static MemoryContextCallback parents_callback = {on_reset};
static MemoryContext messages;
static void (*visitor) (void);

static TimeoutId timer = MAX_TIMEOUTS;
static volatile sig_atomic_t has_cut_nap;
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
	visitor();
	follows_message = false;
	errno = saved_errno;
}

Address
safe_point_install(void (*visit) (void))
{
	Address		address = {MyProcPid, MY_SIGNAL_NUMBER};

	/* The first call creates the context. */
	ProcessParallelMessages();
	for (messages = TopMemoryContext->firstchild; messages != NULL; messages = messages->nextchild)
	{
		if (strcmp(messages->name, CONTEXT_NAME) == 0)
		{
			visitor = visit;
			add_child();
			return address;
		}
	}
	address.pid = 0;
	return address;
}

void
safe_point_request(Address address)
{
	(void) SendProcSignal(address.pid, PROCSIG_PARALLEL_MESSAGE, address.number);
}

static void
on_timer(void)
{
	if (*my_wait_event_info == WAIT_EVENT_VACUUM_DELAY)
		has_cut_nap = true;
	HandleParallelMessageInterrupt();
}

void
safe_point_request_after(int ms)
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, on_timer);
	enable_timeout_after(timer, ms);
}

bool
safe_point_is_requested(void)
{
	return timer != MAX_TIMEOUTS && get_timeout_active(timer);
}

bool
safe_point_cut_nap(void)
{
	bool		result = has_cut_nap;

	has_cut_nap = false;
	return result;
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
