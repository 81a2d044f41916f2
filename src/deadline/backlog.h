/*
 * backlog.h
 *	  The dirty buffers: what writing them takes, and which to write first.
 */
#ifndef BULK_IO_BACKLOG_H
#define BULK_IO_BACKLOG_H

#include "access/xlogdefs.h"
#include "pace/model.h"
#include "elevator/bulk_io_elevator.h"

#define BACKLOG_SAMPLES 256
#define BACKLOG_MAX_STRIPES 1024

/* All zeroes is a pool with nothing dirty. */
typedef struct Backlog
{
	int			pages;
	Terms		work;
	int			ages;
	XLogRecPtr	changed_at[BACKLOG_SAMPLES];	/* of some pages, oldest first */
	int			in_stripe[BACKLOG_MAX_STRIPES];
	int			next_stripe;
} Backlog;

/*
 * Count the dirty buffers, and estimate their runs and ages from a random
 * sample.  Scans the pool once, and waits for no lock but the buffer headers'
 * spinlocks.
 */
extern void backlog_survey(Backlog *backlog);

/*
 * Make a survey only if a small part of the pool shows that the count has
 * changed, and return whether it did.  The ages may be stale if not.
 */
extern bool backlog_refresh(Backlog *backlog);

/*
 * List about "wanted" of the pages that have gone longest without a change, in
 * no order, and return how many.  "entries" needs room for wanted +
 * BACKLOG_SLACK.  Nothing is pinned, so a buffer may be clean, or hold another
 * page, by the time it is written.
 */
#define BACKLOG_SLACK ((int) REQUEST_BLOCKS)
extern int	backlog_choose(const Backlog *backlog, BulkIOEntry *entries, int wanted);

#endif							/* BULK_IO_BACKLOG_H */
