/*
 * costs.h
 *	  What the server has learnt of its disk and of its recoveries.
 */
#ifndef BULK_IO_COSTS_H
#define BULK_IO_COSTS_H

#include "pace/governor.h"

/* costs.c stores this as it is.  Changing it takes a new format version there. */
typedef struct Costs
{
	Terms		disk;			/* a copy of governor_costs() */
	Terms		replay;
	double		file_sync;		/* of a file that has nothing to write */
	double		closing_factor; /* the closing checkpoint, over its model */
	bool		disk_is_measured;	/* by writing, and not by a recovery */
	bool		has_timed_closing;	/* a real closing checkpoint has corrected
									 * us */
} Costs;

extern void costs_reserve(void);

/* Waits for a change in progress, so do not call it within one. */
extern Costs costs_read(void);

/*
 * Return the costs, holding their LWLock exclusively until costs_end_change().
 * Do nothing slow in between, and raise no error.
 */
extern Costs costs_begin_change(void);

/*
 * Store the costs, but for the disk's, and release the lock.  If any has moved far from its saved
 * value, also write the file; a failure of that is only logged.
 */
extern void costs_end_change(const Costs *changed);

#endif							/* BULK_IO_COSTS_H */
