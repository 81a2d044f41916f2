/*
 * ceiling.h
 *	  The limits on bytes and writes per second, as two leaky buckets.
 *
 * Pure: the caller supplies the time, and may change the rates at any call.
 */
#ifndef BULK_IO_CEILING_H
#define BULK_IO_CEILING_H

#include "base/settings.h"

/*
 * A shorter delay is carried forward: sleeps are whole milliseconds, and
 * overrun.
 */
#define SHORTEST_SLEEP_MS 10

typedef struct Amount
{
	double		kb;
	double		writes;
} Amount;

/* Running totals.  All zeroes is a fresh start. */
typedef struct Ceiling
{
	double		updated;
	Amount		charged;
	Amount		repaid;
} Ceiling;

/*
 * The most blocks, and the most writes, to issue at once and keep the rate
 * smooth.
 */
extern int	ceiling_max_run(const Rates *rates);
extern double ceiling_max_writes(const Rates *rates);

/* The least time that the rates allow for so many blocks in so many writes. */
extern double ceiling_time(const Rates *rates, double blocks, double writes);

extern void ceiling_charge(Ceiling *ceiling, const Rates *rates, double now, Amount amount);

/*
 * How long a writer must wait; 0 if too short to be worth a sleep.  Its
 * "ticket" is what "charged" was after its last write, or when it began.  So
 * writers that share a ceiling take turns.
 */
extern double ceiling_delay(Ceiling *ceiling, const Rates *rates, double now, Amount ticket);

static inline bool
has_ceiling(const Rates *rates)
{
	return rates->max_kb > 0 || rates->max_iops > 0;
}

#endif							/* BULK_IO_CEILING_H */
