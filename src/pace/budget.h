/*
 * budget.h
 *	  The one allowance that all background writers share.
 *
 * Apart from budget_reserve(), these functions may wait briefly for the
 * budget's LWLock.  They never sleep for a delay; that is left to the caller.
 */
#ifndef BULK_IO_BUDGET_H
#define BULK_IO_BUDGET_H

#include "pace/ceiling.h"
#include "pace/controller.h"

/* One writer's standing.  It holds nothing, so an error needs no clean-up. */
typedef struct Account
{
	Ceiling		own;
	Amount		ticket;			/* for the server's ceilings */
	uint64		interval;		/* for controller_report() */
} Account;

typedef struct Grant
{
	double		ceiling_delay;
	double		depth;			/* as controller_depth() says */
} Grant;

extern void budget_reserve(void);

/*
 * Make this process's ceilings the server's.  Does nothing if the session has
 * set its own, or if a process that read the configuration later has published
 * already.
 */
extern void budget_publish_ceilings(void);

/*
 * Begin a writer's account, and restart the controller if no writer has lately been
 * yielding.  "requester" is the pid of the session that waits for this work,
 * and whose activity is no reason to expect clients; or 0.
 */
extern void budget_open(Account *account, int requester);

/*
 * Tell a writer under these rates how long the ceilings would have it wait,
 * and how much it may have in flight.  Giving a report also moves the controller on.
 * Without one the writer does not yield, and gets ANY_DEPTH.
 */
extern Grant budget_ask(Account *account, const Rates *rates, const Report *report);

/*
 * Count a write against the writer's own ceilings and the server's.  The
 * account must be open if the rates have a ceiling.
 */
extern void budget_charge(Account *account, const Rates *rates, Amount amount);
extern void budget_close(const Account *account);

#endif							/* BULK_IO_BUDGET_H */
