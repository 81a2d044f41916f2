/*
 * budget.h
 *	  The one allowance that all background writers share.
 */
#ifndef BULK_IO_BUDGET_H
#define BULK_IO_BUDGET_H

#include "pace/ceiling.h"
#include "pace/law.h"

/* One writer's standing.  It holds nothing, so an error needs no clean-up. */
typedef struct Account
{
	Ceiling		own;
	Amount		ticket;			/* for the server's ceilings */
	uint64		interval;		/* for law_report() */
} Account;

typedef struct Grant
{
	double		ceiling_delay;
	double		depth;			/* as law_depth() says */
} Grant;

extern void budget_reserve(void);

/* Make this process's ceilings the server's, unless they are its own or stale. */
extern void budget_publish_ceilings(void);

/* "requester" is the pid that waits for this work, and so is no client; or 0. */
extern void budget_open(Account *account, int requester);

/* What may a writer under these rates do now?  Without a report it does not yield. */
extern Grant budget_ask(Account *account, const Rates *rates, const Report *report);

extern void budget_charge(Account *account, const Rates *rates, Amount amount);
extern void budget_close(const Account *account);

#endif							/* BULK_IO_BUDGET_H */
