/*
 * budget.c
 *	  The one allowance that all background writers share.
 *
 * The controller and the server-wide ceilings live in shared memory, under one lock
 * that is never held across I/O.  No process is in charge of them.  Whichever
 * writer asks next observes the clients and moves the controller on, so watching
 * costs nothing while nobody writes, and takes no worker slot.
 *
 * Each writer keeps to its own rates, and draws on the server's ceilings too.
 * The exception is one whose session has raised or lifted a ceiling: it is
 * outside that one, since its debt would otherwise stop all the others.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/reserve.h"
#include "pace/budget.h"
#include "pace/clients.h"
#include "utils/timestamp.h"

#define LOCK_NAME "BulkIOBudget"

/*
 * A writer that has not asked for so long has failed, or has nothing to write.
 */
#define ABSENCE_MS 1000

typedef struct SharedBudget
{
	LWLock	   *lock;
	Rates		rates;
	TimestampTz rates_loaded;
	Ceiling		ceiling;

	Controller			controller;
	Watch		watch;
	double		asked;			/* by a writer that yields; 0 once it has left */
} SharedBudget;

static SharedBudget *shared;

void
budget_reserve(void)
{
	LWLock	   *lock = reserve_lock(LOCK_NAME);

	shared = reserve_memory("bulk_io budget", sizeof(SharedBudget));
	if (shared != NULL)
		shared->lock = lock;
}

void
budget_publish_ceilings(void)
{
	Rates		own = settings_session_rates();

	if (own.max_kb != RATE_INHERITED || own.max_iops != RATE_INHERITED)
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (PgReloadTime >= shared->rates_loaded)
	{
		shared->rates = settings.rates;
		shared->rates_loaded = PgReloadTime;
	}
	LWLockRelease(shared->lock);
}

void
budget_open(Account *account, int requester)
{
	bool		expected = clients_are_active(requester);
	double		now;

	budget_publish_ceilings();
	memset(account, 0, sizeof(Account));

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	account->ticket = shared->ceiling.charged;
	if (now - shared->asked > ABSENCE_MS)
	{
		clients_observe(&shared->watch, now);
		controller_restart(&shared->controller, now, &shared->watch.observation);
	}
	if (expected)
		controller_expect_clients(&shared->controller, now);
	LWLockRelease(shared->lock);
}

/*
 * The parts of an amount that count against the server's ceilings, for a
 * writer under these rates.  A part is 0 if the writer's rate for it is
 * unlimited or above the server's.  The caller must hold the lock.
 */
static Amount
servers_part(const Rates *rates, Amount amount)
{
	if (rates->max_kb == 0 || rates->max_kb > shared->rates.max_kb)
		amount.kb = 0;
	if (rates->max_iops == 0 || rates->max_iops > shared->rates.max_iops)
		amount.writes = 0;
	return amount;
}

Grant
budget_ask(Account *account, const Rates *rates, const Report *report)
{
	Grant		grant = {.depth = ANY_DEPTH};
	double		now;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	grant.ceiling_delay = ceiling_delay(&account->own, rates, now, account->own.charged);
	grant.ceiling_delay = fmax(grant.ceiling_delay,
							   ceiling_delay(&shared->ceiling, &shared->rates, now, servers_part(rates, account->ticket)));

	if (report != NULL)
	{
		controller_report(&shared->controller, &account->interval, report);
		if (now - shared->watch.observed >= clients_watch_interval())
		{
			clients_observe(&shared->watch, now);
			controller_observe(&shared->controller, now, &shared->watch.observation);
		}
		grant.depth = controller_depth(&shared->controller);
		shared->asked = now;
	}
	LWLockRelease(shared->lock);
	return grant;
}

void
budget_charge(Account *account, const Rates *rates, Amount amount)
{
	double		now;

	if (!has_ceiling(rates))
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	ceiling_charge(&account->own, rates, now, amount);
	ceiling_charge(&shared->ceiling, &shared->rates, now, servers_part(rates, amount));
	account->ticket = shared->ceiling.charged;
	LWLockRelease(shared->lock);
}

/*
 * If this was the only writer that yielded, have the next one restart the controller.
 * Otherwise it would take the commits made in between for clients that are
 * active now.
 */
void
budget_close(const Account *account)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (account->interval != 0 && controller_writers(&shared->controller) == 1)
		shared->asked = 0;
	LWLockRelease(shared->lock);
}
