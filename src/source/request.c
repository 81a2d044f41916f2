/*
 * request.c
 *	  Carrying a session's settings, and its pid, to the checkpoint it asks for.
 *
 * CHECKPOINT commands take turns at one shared slot.  The holder adds a ticket,
 * a spare bit, to its request flags.  The checkpointer takes all pending flags
 * in one step, so exactly one checkpoint sees the ticket, and only that one
 * reads the slot.  Tickets rotate, so that one left behind by a cancelled
 * command does not match the next holder's.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/reserve.h"
#include "base/waits.h"
#include "port/pg_bitutils.h"
#include "source/request.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/spin.h"
#include "tcop/utility.h"

/* Core's flags end at bit 8.  Commands, and other requests, get 8 tickets each. */
#define TICKETS 8
#define FIRST_STATEMENT_BIT 14
#define FIRST_OTHER_BIT (FIRST_STATEMENT_BIT + TICKETS)
#define TICKET_MASK(first_bit) (((1 << TICKETS) - 1) << (first_bit))

typedef struct SharedRequests
{
	slock_t		mutex;
	ConditionVariable slot_freed;

	int			holder;			/* a pid, or 0 */
	int			ticket;			/* the holder's, as a flag */
	double		held_since;
	int			queued;			/* commands that wait for the slot */
	Settings	settings;		/* the holder's */
	bool		has_own_yield;

	uint64		statements;		/* tickets issued so far */
	uint64		others;
	int			pid_by_bit[32];
	bool		recovery_waits; /* for its end-of-recovery checkpoint */
} SharedRequests;

static SharedRequests *shared;
static ProcessUtility_hook_type next_utility_hook;
static bool in_statement;
static bool is_queued;

void
request_reserve(void)
{
	shared = reserve_memory("bulk_io requests", sizeof(SharedRequests));
	if (shared != NULL)
	{
		SpinLockInit(&shared->mutex);
		ConditionVariableInit(&shared->slot_freed);
	}
}

/* The caller holds the mutex. */
static int
issue_ticket(uint64 *issued, int first_bit)
{
	int			bit = first_bit + (int) (++*issued % TICKETS);

	shared->pid_by_bit[bit] = MyProcPid;
	return 1 << bit;
}

/* The caller holds the mutex. */
static void
set_queued(bool queued)
{
	shared->queued += queued - is_queued;
	is_queued = queued;
}

static int
take_slot(void)
{
	Settings	mine = settings;
	bool		has_own_yield = settings_session_has_own_yield();
	double		now = clock_ms();
	int			ticket = 0;

	mine.rates = settings_session_rates();
	for (;;)
	{
		SpinLockAcquire(&shared->mutex);
		if (shared->holder == 0 || shared->holder == MyProcPid)
		{
			ticket = shared->ticket = issue_ticket(&shared->statements, FIRST_STATEMENT_BIT);
			shared->holder = MyProcPid;
			shared->held_since = now;
			shared->settings = mine;
			shared->has_own_yield = has_own_yield;
		}
		set_queued(ticket == 0);
		SpinLockRelease(&shared->mutex);

		if (ticket != 0)
			break;
		ConditionVariableSleep(&shared->slot_freed, wait_event_for(WAIT_REQUEST_TURN));
	}
	ConditionVariableCancelSleep();
	return ticket;
}

static void
end_statement(int code, Datum arg)
{
	in_statement = false;

	SpinLockAcquire(&shared->mutex);
	if (shared->holder == MyProcPid)
		shared->holder = shared->ticket = 0;
	set_queued(false);
	SpinLockRelease(&shared->mutex);
	ConditionVariableBroadcast(&shared->slot_freed);
}

/* Core has checked the privilege by now, and other utility hooks have run. */
static int
on_request(int flags)
{
	/* WAL writers ask in passing, from a critical section. */
	if (!(flags & CHECKPOINT_WAIT))
		return flags;
	if (in_statement)
		return flags | take_slot();

	SpinLockAcquire(&shared->mutex);
	shared->recovery_waits |= (flags & CHECKPOINT_END_OF_RECOVERY) != 0;
	flags |= issue_ticket(&shared->others, FIRST_OTHER_BIT);
	SpinLockRelease(&shared->mutex);
	return flags;
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params,
		   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	ProcessUtility_hook_type next = next_utility_hook ? next_utility_hook : standard_ProcessUtility;

	if (!IsA(statement->utilityStmt, CheckPointStmt))
	{
		next(statement, text, read_only_tree, context, params, environment, dest, completion);
		return;
	}

	PG_ENSURE_ERROR_CLEANUP(end_statement, 0);
	{
		in_statement = true;
		next(statement, text, read_only_tree, context, params, environment, dest, completion);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_statement, 0);
	end_statement(0, 0);
}

void
request_install_hooks(void)
{
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
	*core.request_hook = on_request;
}

Request
request_lookup(int flags)
{
	Request		request = {.settings = settings};
	int			tickets = flags & TICKET_MASK(FIRST_STATEMENT_BIT);

	request.is_statement = tickets != 0;
	if (tickets == 0)
		tickets = flags & TICKET_MASK(FIRST_OTHER_BIT);

	SpinLockAcquire(&shared->mutex);
	if (flags & CHECKPOINT_END_OF_RECOVERY)
		shared->recovery_waits = false;
	if (flags & shared->ticket)
	{
		/*
		 * A session's rates must not hold up another request that merged with
		 * it.
		 */
		if (!(flags & TICKET_MASK(FIRST_OTHER_BIT)))
			request.serial = shared->statements;
		request.pid = shared->holder;
		request.settings = shared->settings;
		request.has_own_yield = shared->has_own_yield;
	}
	else if (tickets != 0)
		request.pid = shared->pid_by_bit[pg_rightmost_one_pos32(tickets)];
	SpinLockRelease(&shared->mutex);

	return request;
}

static int
own_or(int own, int servers)
{
	return own != RATE_INHERITED ? own : servers;
}

Settings
request_current_settings(const Request *request)
{
	const Rates *own = &request->settings.rates;
	Settings	current = request->settings;
	bool		waiting;

	SpinLockAcquire(&shared->mutex);
	waiting = shared->holder != 0 && shared->statements == request->serial;
	SpinLockRelease(&shared->mutex);

	current.rates = settings.rates;
	if (waiting)
	{
		current.rates.min_kb = own_or(own->min_kb, current.rates.min_kb);
		current.rates.max_kb = own_or(own->max_kb, current.rates.max_kb);
		current.rates.max_iops = own_or(own->max_iops, current.rates.max_iops);
	}
	if (!waiting || !request->has_own_yield)
		current.yield = settings.yield;
	return current;
}

static bool
is_own_ceiling(Rates own)
{
	return own.max_kb > 0 || own.max_iops > 0;
}

bool
request_has_own_ceiling(const Request *request)
{
	bool		has;

	/* Without the patch, a command's job runs in its session. */
	if (core_problem() != NULL)
		return request->is_statement && is_own_ceiling(settings_session_rates());

	SpinLockAcquire(&shared->mutex);
	has = shared->holder != 0 && shared->queued == 0 &&
		shared->statements == request->serial && is_own_ceiling(shared->settings.rates);
	SpinLockRelease(&shared->mutex);
	return has;
}

double
request_waited(const Request *request, double age)
{
	double		now = clock_ms();
	double		waited = 0;

	if (core_problem() != NULL)
		return request->is_statement && !request_has_own_ceiling(request) ? age : 0;

	SpinLockAcquire(&shared->mutex);
	if (shared->queued > 0)
		waited = INFINITY;
	else if (shared->holder != 0 && !is_own_ceiling(shared->settings.rates))
		waited = shared->statements == request->serial ? now - shared->held_since : INFINITY;
	SpinLockRelease(&shared->mutex);
	return waited;
}

bool
request_ends_recovery(void)
{
	bool		waits;

	SpinLockAcquire(&shared->mutex);
	waits = shared->recovery_waits;
	SpinLockRelease(&shared->mutex);
	return waits;
}
