/*
 * controller.h
 *	  How far ahead of the clock sweep the cleaner works.  Pure.
 *
 * Demand is the speed of the clock hand, in buffers per second.
 */
#ifndef BULK_IO_CONTROLLER_H
#define BULK_IO_CONTROLLER_H

/* The new demand, after the hand has moved so far in so many milliseconds. */
extern double controller_demand(double demand, int64 moved, double elapsed);

/* How many buffers ahead of the hand to keep clean. */
extern int	controller_lead(double demand, int pool_size);

/* How long to sleep where nobody can wake us. */
extern double controller_poll_interval(double demand, int lead);

#endif							/* BULK_IO_CONTROLLER_H */
