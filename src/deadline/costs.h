/*
 * costs.h
 *	  What the server has learnt of its disk and of its recoveries.
 */
#ifndef BULK_IO_COSTS_H
#define BULK_IO_COSTS_H

#include "deadline/model.h"

/* costs.c stores this as it is.  Changing it takes a new format version there. */
typedef struct Costs
{
	Terms		disk;
	Terms		replay;
	double		file_sync;		/* of a file that has nothing to write */
	double		closing_factor; /* the closing checkpoint, over its model */
	bool		disk_is_measured;	/* by writing, and not by a recovery */
	bool		has_timed_closing;	/* a real closing checkpoint has corrected us */
} Costs;

extern void costs_reserve(void);

extern Costs costs_read(void);

/* Read, and lock others out until the change is stored.  No error may come between. */
extern Costs costs_begin_change(void);

/* Also saves them, if they have moved far.  A failure of that is only logged. */
extern void costs_end_change(const Costs *costs);

#endif							/* BULK_IO_COSTS_H */
