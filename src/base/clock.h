/*
 * clock.h
 *	  Monotonic time in milliseconds, the unit of every duration here.
 */
#ifndef BULK_IO_CLOCK_H
#define BULK_IO_CLOCK_H

#include "portability/instr_time.h"

static inline double
clock_ms(void)
{
	instr_time	now;

	INSTR_TIME_SET_CURRENT(now);
	return INSTR_TIME_GET_MILLISEC(now);
}

#endif							/* BULK_IO_CLOCK_H */
