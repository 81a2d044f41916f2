/*
 * check.h
 *	  The keeper's look at both limits.
 */
#ifndef BULK_IO_DEADLINE_CHECK_H
#define BULK_IO_DEADLINE_CHECK_H

#include "deadline/state.h"
#include "deadline/estimate.h"
#include "deadline/rules.h"

/* Starts as zeroes, and again when a limit changes. */
typedef struct DeadlineCheck
{
	Backlog		backlog;
	Estimate	estimates[DEADLINES];
	Risk		risks[DEADLINES];
	Cadence		cadence;
	XLogRecPtr	redo;			/* of the last completed checkpoint */
	bool		has_asked;		/* for one that has not begun */
	double		next_check;
} DeadlineCheck;

/*
 * Bring the estimates of the limits that are set up to date, and post them.  Logs
 * a limit that is not being kept, and asks for a checkpoint that is due, without
 * waiting for it.  No buffer may be held.
 */
extern void deadline_check(DeadlineCheck *check);

#endif							/* BULK_IO_DEADLINE_CHECK_H */
