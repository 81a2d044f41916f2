/*
 * allowance.h
 *	  How fast bulk work may use a device.  Pure.
 *
 * Amounts are in the units of controller.h, and times are milliseconds.
 */
#ifndef BULK_IO_ALLOWANCE_H
#define BULK_IO_ALLOWANCE_H

/* Nobody waits for longer, whatever has been charged. */
#define LONGEST_DEBT_MS 500

/* All zeroes has been charged nothing, and has learnt nothing. */
typedef struct Allowance
{
	double		rate;			/* units a millisecond */
	double		charged;
	double		paid;
	double		paid_at;
} Allowance;

/* Charge I/O that has been done.  Returns a ticket. */
extern double allowance_charge(Allowance *allowance, double now, double units);

/* How long the ticket's holder has yet to wait.  Tickets fall due in their order. */
extern double allowance_delay(Allowance *allowance, double now, double ticket);

/*
 * The clients would have the rate multiplied by "factor", after an interval in
 * which bulk work went at "speed", and was held back for the share "held".
 */
extern void allowance_adjust(Allowance *allowance, double factor, double speed, double held);

#endif							/* BULK_IO_ALLOWANCE_H */
