/*
 * ceiling.h
 *	  The limits on bytes and writes per second, as two leaky buckets.
 *
 * Pure: the caller supplies the time, and may change the rates at any call.
 */
#ifndef BULK_IO_CEILING_H
#define BULK_IO_CEILING_H

#include "base/settings.h"

/* A shorter delay is carried forward: sleeps are whole milliseconds, and overrun. */
#define SHORTEST_SLEEP_MS 10

/* All zeroes is a fresh start. */
typedef struct Ceiling
{
	double		updated;
	double		kb_owed;
	double		writes_owed;
} Ceiling;

/* The longest run that keeps the rate smooth. */
extern int	ceiling_max_run(const Rates *rates);

extern void ceiling_charge(Ceiling *ceiling, const Rates *rates, double now, int blocks);

/* How long to wait before the next write; 0 if too short to be worth a sleep. */
extern double ceiling_delay(Ceiling *ceiling, const Rates *rates, double now);

#endif							/* BULK_IO_CEILING_H */
