/*
 * cleaner.h
 *	  The worker's tasks that clean buffers just before they are evicted.
 *
 * The pure rules for how far ahead to work are here, so that they can be
 * tested without a server.  Demand is the speed of the clock hand, in buffers
 * per second.  Too long a lead costs little: a few pages are dirtied again
 * before their turn.  Too short a one makes queries write.  So demand follows
 * a rise at once, and a fall slowly.
 */
#ifndef BULK_IO_CLEANER_H
#define BULK_IO_CLEANER_H

#include <math.h>

#include "storage/buf.h"

/* Over less time, clients that catch up after a stall look like a flood. */
#define DEMAND_SAMPLE_MS 100.0
#define DEMAND_DECAY_MS 2000.0

/* The lead must outlast the wait for a CPU and for a slow write. */
#define CLEANER_LEAD_MS 200

/* Meets a burst from idle while the cleaner wakes up. */
#define CLEANER_IDLE_LEAD 1024

typedef struct CleanerStatus
{
	bool		active;
	int64		demand;
	int			lead;
} CleanerStatus;

/*
 * A process has taken this buffer from the clock sweep or the free list.
 * Wakes the cleaner if it has fallen behind.  Takes no lock, and never waits.
 */
extern void cleaner_note_victim(Buffer victim, bool dirty);

extern CleanerStatus cleaner_status(void);

/* The new demand, after the hand has moved so far in so many milliseconds. */
static inline double
cleaner_demand(double demand, int64 moved, double elapsed)
{
	double		rate = (double) moved * 1000 / Max(elapsed, DEMAND_SAMPLE_MS);

	return rate >= demand ? rate : rate + (demand - rate) * exp(-elapsed / DEMAND_DECAY_MS);
}

/* How many buffers ahead of the hand to keep clean, to last so many milliseconds. */
static inline int
cleaner_lead_for(double demand, double time, int pool_size)
{
	double		lead = Max(demand * time / 1000, Min(CLEANER_IDLE_LEAD, pool_size / 8.0));

	return (int) Min(lead, pool_size / 2.0);
}

/* How long to pause while the hand moves, and where nobody can wake us. */
static inline double
cleaner_poll_interval(double demand, int lead)
{
	double		part_of_lead = lead / 16.0 * 1000 / Max(demand, 1);

	return Min(Max(part_of_lead, 5), 50);
}

#endif							/* BULK_IO_CLEANER_H */
