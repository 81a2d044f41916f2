/*
 * ceiling.c
 *	  The limits on bytes and writes per second, as two leaky buckets.
 *
 * In any window, the excess is at most one run, the debt that is too small to
 * sleep on, and the credit: 85 ms worth, or about 4% of two seconds.
 */
#include "postgres.h"

#include "write/ceiling.h"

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

static double
leak(double owed, int rate, double elapsed)
{
	return rate > 0 ? Max(owed - rate * elapsed / 1000, -(double) rate * CREDIT_MS / 1000) : 0;
}

static void
advance(Ceiling *ceiling, const Rates *rates, double now)
{
	ceiling->kb_owed = leak(ceiling->kb_owed, rates->max_kb, now - ceiling->updated);
	ceiling->writes_owed = leak(ceiling->writes_owed, rates->max_iops, now - ceiling->updated);
	ceiling->updated = now;
}

void
ceiling_charge(Ceiling *ceiling, const Rates *rates, double now, int blocks)
{
	advance(ceiling, rates, now);
	ceiling->kb_owed += blocks * BLOCK_KB;
	ceiling->writes_owed += 1;
}

static double
time_to_repay(double owed, int rate)
{
	return rate > 0 ? owed * 1000 / rate : 0;
}

double
ceiling_delay(Ceiling *ceiling, const Rates *rates, double now)
{
	double		delay;

	advance(ceiling, rates, now);
	delay = Max(time_to_repay(ceiling->kb_owed, rates->max_kb),
				time_to_repay(ceiling->writes_owed, rates->max_iops));
	return delay >= SHORTEST_SLEEP_MS ? delay : 0;
}
