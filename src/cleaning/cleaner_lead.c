/*
 * cleaner_lead.c
 *	  How far ahead of the clock sweep the cleaner works.  Pure.
 *
 * Too long a lead costs little: a few pages are dirtied again before their
 * turn.  Too short a one makes queries write.  So demand follows a rise at
 * once, and a fall slowly.
 */
#include "postgres.h"

#include <math.h>

#include "cleaning/cleaner_lead.h"

#define DECAY_MS 2000.0

/* The lead must outlast the wait for a CPU and for a slow write. */
#define LEAD_MS 200

/* Meets a burst from idle while the cleaner wakes up. */
#define IDLE_LEAD 1024

double
cleaner_demand(double demand, int64 moved, double elapsed)
{
	double		rate = (double) moved * 1000 / Max(elapsed, DEMAND_SAMPLE_MS);

	return rate >= demand ? rate : rate + (demand - rate) * exp(-elapsed / DECAY_MS);
}

int
cleaner_lead_for(double demand, int pool_size)
{
	double		lead = Max(demand * LEAD_MS / 1000, Min(IDLE_LEAD, pool_size / 8.0));

	return (int) Min(lead, pool_size / 2.0);
}

double
cleaner_poll_interval(double demand, int lead)
{
	double		part_of_lead = lead / 16.0 * 1000 / Max(demand, 1);

	return Min(Max(part_of_lead, 5), 50);
}
