/*
 * allowance.c
 *	  How fast bulk work may use a device.  Pure.
 *
 * Our own writers keep to a depth, by waiting for their requests.  A command's
 * requests are core's, and we hear of them only afterwards, so commands get a
 * rate.  It follows the same verdict of the clients as the depth does.
 */
#include "postgres.h"

#include "pace/allowance.h"
#include "pace/controller.h"

#define MEGABYTE_A_SECOND (1024.0 * 1024 / UNIT_BYTES / 1000)
#define FIRST_RATE (24 * MEGABYTE_A_SECOND)
#define LEAST_RATE (0.25 * MEGABYTE_A_SECOND)

/* What has gone unused for so long may be used at once. */
#define BURST_MS 5

#define STEEPEST_RISE 2
#define STEEPEST_CUT 0.5

/* With less of the interval held, a higher rate would not be used, and so not be tested. */
#define HELD_SHARE 0.02

/* Work that uses less of the rate is not what the clients feel. */
#define USED_SHARE 0.1

static void
pay(Allowance *allowance, double now)
{
	if (allowance->rate == 0)
		allowance->rate = FIRST_RATE;
	allowance->paid = Min(allowance->paid + allowance->rate * (now - allowance->paid_at), allowance->charged + allowance->rate * BURST_MS);
	allowance->paid = Max(allowance->paid, allowance->charged - allowance->rate * LONGEST_DEBT_MS);
	allowance->paid_at = now;
}

double
allowance_charge(Allowance *allowance, double now, double units)
{
	pay(allowance, now);
	return allowance->charged += units;
}

double
allowance_delay(Allowance *allowance, double now, double ticket)
{
	pay(allowance, now);
	return Max(ticket - allowance->paid, 0) / allowance->rate;
}

void
allowance_adjust(Allowance *allowance, double factor, double speed, double held)
{
	bool		is_held = held >= HELD_SHARE;

	if (allowance->rate > 0 && (is_held || (factor < 1 && speed >= USED_SHARE * allowance->rate)))
		allowance->rate = Max(allowance->rate * Min(Max(factor, STEEPEST_CUT), STEEPEST_RISE), LEAST_RATE);
}
