/*
 * request.c
 *	  Carrying a session's settings and identity to its checkpoint.
 *
 * A request to the checkpointer is nothing but flags.  Core ORs them into one
 * word, and a checkpoint takes that whole word as it starts, some time before
 * it calls us.  So only a flag can tell exactly which requests a checkpoint
 * serves.  We add one that core does not use, called a ticket, and keep the
 * rest in shared memory, which has one slot for settings.
 *
 * For a CHECKPOINT command:
 *
 *	1. In RequestCheckpoint(), take the slot if it is free, store the session's
 *	   options there, and draw the next ticket.  That begins a turn.
 *	2. If the slot has equal options, and nobody else is queued, join its
 *	   holders and share their ticket; core then merges the requests as in
 *	   stock.  Otherwise queue on the condition variable, and go back to 1.
 *	3. Add the ticket to the flags.  Core posts them, and waits as usual.
 *	4. However the command ends, leave the slot or the queue.  The last holder
 *	   to leave ends the turn, and wakes the queue.
 *
 * For any other request that waits, such as a backup's: draw a ticket from a
 * second set, which says only who asked, and add it to the flags.
 *
 * For the checkpointer, before it writes:
 *
 *	1. If the flags have the ticket of the present turn, copy the slot's options.
 *	   Otherwise use the server's.  Tickets rotate, so one that a cancelled
 *	   command has left in core's flags does not match the next turn.
 *	2. Name as the requester whoever last drew a ticket that is in the flags,
 *	   with commands before others.
 *	3. While writing, follow the holders' rates only as long as their turn lasts,
 *	   and their ceilings only until somebody else waits for a checkpoint.
 *
 * While bulk_io.enabled is off, options have no effect, and every command joins.
 * Without the core patch there are no tickets, and the slot stays empty.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/reserve.h"
#include "base/waits.h"
#include "checkpoint/request.h"
#include "port/pg_bitutils.h"
#include "server/processes.h"
#include "storage/condition_variable.h"
#include "storage/ipc.h"
#include "storage/spin.h"

/* Each set of tickets is a range of bits in the flags, above all of core's. */
#define TICKETS 8
#define FIRST_STATEMENT_BIT 14
#define FIRST_OTHER_BIT (FIRST_STATEMENT_BIT + TICKETS)
#define STATEMENT_TICKETS (((1 << TICKETS) - 1) << FIRST_STATEMENT_BIT)
#define OTHER_TICKETS (STATEMENT_TICKETS << TICKETS)

StaticAssertDecl(CHECKPOINT_CAUSE_TIME < 1 << FIRST_STATEMENT_BIT, "the tickets overlap core's flags");

/* A reload does not signal the condition variable. */
#define ENABLED_POLL_MS 200

typedef struct Asker
{
	int			pid;
	Requester	requester;
} Asker;

typedef struct SharedRequests
{
	slock_t		mutex;
	ConditionVariable slot_freed;

	int			holders;
	int			ticket;			/* theirs, as a flag; or 0 */
	CheckpointOptions options;	/* theirs */
	double		asked_at;		/* by one whose checkpoint has yet to start;
								 * or 0 */
	bool		has_company;	/* a second request has waited during this
								 * turn */
	int			queued;			/* commands that wait for the slot */

	uint64		statements;		/* tickets issued so far */
	uint64		others;
	Asker		askers[2 * TICKETS];	/* the latest to use each ticket */
	bool		recovery_waits; /* for its end-of-recovery checkpoint */
} SharedRequests;

static SharedRequests *shared;
static bool in_statement;
static bool is_queued;
static bool is_holder;
static Asker me;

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

/*
 * The latest user of the lowest of these tickets, of which there must be at
 * least one.  The caller holds the mutex.
 */
static Asker *
asker_of(int tickets)
{
	return &shared->askers[pg_rightmost_one_pos32(tickets) - FIRST_STATEMENT_BIT];
}

/*
 * Take the next ticket of a set in this process's name, and return it as a
 * request flag.  The caller holds the mutex.
 */
static int
issue_ticket(uint64 *issued, int first_bit)
{
	int			bit = first_bit + (int) (++*issued % TICKETS);

	*asker_of(1 << bit) = me;
	return 1 << bit;
}

/* The caller holds the mutex. */
static void
set_queued(bool queued)
{
	shared->queued += queued - is_queued;
	is_queued = queued;
}

/*
 * Take the slot if it is free, or join its holders if their options equal ours.
 * Otherwise count this process as queued, and return false.  The caller holds
 * the mutex.
 */
static bool
try_slot(const CheckpointOptions *mine, double now)
{
	bool		may_join = is_queued || shared->queued == 0;
	bool		is_taken = shared->holders == 0 || !extension_is_enabled() ||
		(may_join && memcmp(mine, &shared->options, sizeof(CheckpointOptions)) == 0);	/* NOLINT(bugprone-suspicious-memory-comparison) */

	set_queued(!is_taken);
	shared->has_company = shared->holders > 0 || shared->queued > 0;
	if (!is_taken)
		return false;

	if (shared->holders++ == 0)
	{
		shared->ticket = issue_ticket(&shared->statements, FIRST_STATEMENT_BIT);
		shared->asked_at = 0;
		memcpy(&shared->options, mine, sizeof(CheckpointOptions));
	}
	*asker_of(shared->ticket) = me;
	if (shared->asked_at == 0)
		shared->asked_at = now;
	return true;
}

/*
 * Wait until this command holds the slot, and return the holders' ticket.  The
 * wait can be cancelled.  The caller must see that end_statement() runs in any
 * case, to leave the slot or the queue.
 */
static int
take_slot(void)
{
	double		now = clock_ms();
	CheckpointOptions mine;

	options_of_session(&mine);
	while (!is_holder)
	{
		SpinLockAcquire(&shared->mutex);
		is_holder = try_slot(&mine, now);
		SpinLockRelease(&shared->mutex);
		if (is_holder)
			break;

		/* It may be sleeping under a ceiling that has just ended. */
		checkpointer_wake();
		(void) ConditionVariableTimedSleep(&shared->slot_freed, ENABLED_POLL_MS, wait_event_for(WAIT_REQUEST_TURN));
	}
	ConditionVariableCancelSleep();

	/* It cannot change while we hold the slot. */
	return shared->ticket;
}

static void
end_statement(int code, Datum arg)
{
	bool		is_free;

	SpinLockAcquire(&shared->mutex);
	shared->holders -= is_holder;
	is_free = shared->holders == 0;
	if (is_free)
		shared->ticket = 0;
	set_queued(false);
	SpinLockRelease(&shared->mutex);

	in_statement = is_holder = false;
	if (is_free)
		ConditionVariableBroadcast(&shared->slot_freed);
}

/* By now core has checked the privilege, and other utility hooks have run. */
int
request_add_ticket(int flags)
{
	/* WAL writers ask in passing, from a critical section. */
	if (!(flags & CHECKPOINT_WAIT))
		return flags;

	me.pid = MyProcPid;
	me.requester = requester_self();
	if (in_statement)
		return flags | take_slot();

	SpinLockAcquire(&shared->mutex);
	shared->recovery_waits |= (flags & CHECKPOINT_END_OF_RECOVERY) != 0;
	shared->has_company = true;
	flags |= issue_ticket(&shared->others, FIRST_OTHER_BIT);
	SpinLockRelease(&shared->mutex);
	return flags;
}

void
request_run_command(void (*run) (void *call), void *call)
{
	PG_ENSURE_ERROR_CLEANUP(end_statement, 0);
	{
		in_statement = true;
		run(call);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_statement, 0);
	end_statement(0, 0);
}

Request
request_lookup(int flags)
{
	Request		request = {.options.settings = settings};
	int			tickets = flags & STATEMENT_TICKETS;
	double		now = clock_ms();

	options_publish_servers();
	request.is_statement = tickets != 0;
	if (tickets == 0)
		tickets = flags & OTHER_TICKETS;

	SpinLockAcquire(&shared->mutex);
	if (flags & CHECKPOINT_END_OF_RECOVERY)
		shared->recovery_waits = false;
	if (flags & shared->ticket)
	{
		/* This request may be older than the turn. */
		shared->has_company |= (flags & OTHER_TICKETS) != 0;
		request.serial = shared->statements;
		tickets = shared->ticket;
		request.options = shared->options;
		request.asked_at = shared->asked_at != 0 ? shared->asked_at : now;
		shared->asked_at = 0;
	}
	if (tickets != 0)
	{
		request.pid = asker_of(tickets)->pid;
		request.requester = asker_of(tickets)->requester;
	}
	SpinLockRelease(&shared->mutex);

	return request;
}

static int
own_or(int own, int servers)
{
	return own != RATE_INHERITED ? own : servers;
}

/*
 * Is the turn at the slot from which this request took its options still going
 * on?  The caller holds the mutex.
 */
static bool
is_awaited_by_holders(const Request *request)
{
	return shared->holders > 0 && shared->statements == request->serial;
}

/*
 * Choose between a session's ceiling and the server's.  While others wait too,
 * a session may not be stricter than the server.  *waived gets the session's
 * ceiling if it was set aside for that reason, and 0 otherwise.
 */
static int
choose_ceiling(int own, int servers, bool has_company, int *waived)
{
	*waived = has_company && own > 0 && (servers == 0 || own < servers) ? own : 0;
	return *waived != 0 ? servers : own_or(own, servers);
}

/*
 * Without the patch, a command's job runs in its session, and holds nobody up.
 */
static bool
runs_in_session(const Request *request)
{
	return request->is_statement && core_problem() != NULL;
}

Settings
request_current_settings(const Request *request, Rates *waived)
{
	const Rates *own = &request->options.own;
	Settings	current = request->options.settings;
	bool		waiting;
	bool		has_company;

	memset(waived, 0, sizeof(*waived));
	if (runs_in_session(request))
		return current;

	SpinLockAcquire(&shared->mutex);
	waiting = is_awaited_by_holders(request);
	has_company = shared->has_company;
	SpinLockRelease(&shared->mutex);

	current.rates = settings.rates;
	if (waiting)
	{
		current.rates.min_kb = own_or(own->min_kb, settings.rates.min_kb);
		current.rates.max_kb = choose_ceiling(own->max_kb, settings.rates.max_kb, has_company, &waived->max_kb);
		current.rates.max_iops = choose_ceiling(own->max_iops, settings.rates.max_iops, has_company, &waived->max_iops);
	}
	if (!waiting || !request->options.has_own_yield)
		current.yield = settings.yield;
	return current;
}

static bool
is_own_ceiling(Rates own)
{
	return own.max_kb > 0 || own.max_iops > 0;
}

/* The caller holds the mutex. */
static bool
holder_keeps_own_ceiling(void)
{
	return !shared->has_company && is_own_ceiling(shared->options.own);
}

bool
request_has_own_ceiling(const Request *request)
{
	bool		has;

	if (runs_in_session(request))
		return is_own_ceiling(request->options.own);

	SpinLockAcquire(&shared->mutex);
	has = is_awaited_by_holders(request) && holder_keeps_own_ceiling();
	SpinLockRelease(&shared->mutex);
	return has;
}

double
request_waited(const Request *request, double age)
{
	double		now = clock_ms();
	double		waited = 0;

	if (runs_in_session(request))
		return is_own_ceiling(request->options.own) ? 0 : age;

	SpinLockAcquire(&shared->mutex);
	if (shared->queued > 0)
		waited = INFINITY;
	else if (shared->holders > 0 && !holder_keeps_own_ceiling())
		waited = is_awaited_by_holders(request) && shared->asked_at == 0 ? now - request->asked_at : INFINITY;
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
