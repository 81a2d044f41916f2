/*
 * ceiling.c
 *	  The limits on bytes and writes per second, as two leaky buckets.
 *
 * Each bucket has two running totals: what has been charged, and what has been
 * repaid.  A writer writes first and is charged afterwards.  Time repays at
 * the ceiling's rate, but never gets more than a small credit ahead of the
 * charges.  Before its next write, a writer waits until all that had been
 * charged up to its last one is repaid.  Later charges by others do not
 * lengthen that wait, so writers that share a ceiling take turns.
 *
 * In any window, the excess is at most one run of each writer, the debt that
 * is too small to sleep on, and the credit.  For one writer that is 85 ms
 * worth, or about 4% of two seconds.
 */
#include "postgres.h"

#include <math.h>

#include "pace/ceiling.h"

#define RUN_MS 50

/* Makes up for sleeping too long, and no more: idle time buys no burst. */
#define CREDIT_MS 25

#define BLOCK_KB (BLCKSZ / 1024.0)

int
ceiling_max_run(const Rates *rates)
{
	double		blocks = rates->max_kb / BLOCK_KB * RUN_MS / 1000;

	if (rates->max_kb == 0 || blocks >= MAX_RUN_BLOCKS)
		return MAX_RUN_BLOCKS;
	return Max((int) blocks, 1);
}

double
ceiling_max_writes(const Rates *rates)
{
	return rates->max_iops > 0 ? Max((double) rates->max_iops * RUN_MS / 1000, 1) : INFINITY;
}

/*
 * The total repaid after "elapsed" more milliseconds.  A rate of 0 means no
 * ceiling, and cancels any debt.
 */
static double
repay(double repaid, double charged, int rate, double elapsed)
{
	return rate > 0 ? Min(repaid + rate * elapsed / 1000, charged + (double) rate * CREDIT_MS / 1000) : charged;
}

static void
advance(Ceiling *ceiling, const Rates *rates, double now)
{
	double		elapsed = now - ceiling->updated;

	ceiling->repaid.kb = repay(ceiling->repaid.kb, ceiling->charged.kb, rates->max_kb, elapsed);
	ceiling->repaid.writes = repay(ceiling->repaid.writes, ceiling->charged.writes, rates->max_iops, elapsed);
	ceiling->updated = now;
}

void
ceiling_charge(Ceiling *ceiling, const Rates *rates, double now, Amount amount)
{
	advance(ceiling, rates, now);
	ceiling->charged.kb += amount.kb;
	ceiling->charged.writes += amount.writes;
}

static double
time_to_repay(double owed, int rate)
{
	return rate > 0 ? owed * 1000 / rate : 0;
}

double
ceiling_time(const Rates *rates, double blocks, double writes)
{
	return Max(time_to_repay(blocks * BLOCK_KB, rates->max_kb), time_to_repay(writes, rates->max_iops));
}

double
ceiling_delay(Ceiling *ceiling, const Rates *rates, double now, Amount ticket)
{
	double		delay;

	advance(ceiling, rates, now);
	delay = Max(time_to_repay(ticket.kb - ceiling->repaid.kb, rates->max_kb),
				time_to_repay(ticket.writes - ceiling->repaid.writes, rates->max_iops));
	return delay >= SHORTEST_SLEEP_MS ? delay : 0;
}
