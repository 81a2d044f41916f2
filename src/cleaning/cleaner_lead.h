/*
 * cleaner_lead.h
 *	  How far ahead of the clock sweep the cleaner works.  Pure.
 *
 * Demand is the speed of the clock hand, in buffers per second.
 */
#ifndef BULK_IO_CLEANER_LEAD_H
#define BULK_IO_CLEANER_LEAD_H

/*
 * Over less time than this, clients catching up after a stall look like a
 * flood.
 */
#define DEMAND_SAMPLE_MS 100.0

/* The new demand, after the hand has moved so far in so many milliseconds. */
extern double cleaner_demand(double demand, int64 moved, double elapsed);

/* How many buffers ahead of the hand to keep clean. */
extern int	cleaner_lead_for(double demand, int pool_size);

/* How long to sleep while the hand moves, and where nobody can wake us. */
extern double cleaner_poll_interval(double demand, int lead);

#endif							/* BULK_IO_CLEANER_LEAD_H */
