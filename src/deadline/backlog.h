/*
 * backlog.h
 *	  The dirty buffers: what writing them takes, and which to write first.
 */
#ifndef BULK_IO_BACKLOG_H
#define BULK_IO_BACKLOG_H

#include "access/xlogdefs.h"
#include "deadline/model.h"
#include "elevator/bulk_io_elevator.h"

#define BACKLOG_SAMPLES 256

typedef struct Backlog
{
	int			pages;
	Terms		work;
	int			ages;
	XLogRecPtr	changed_at[BACKLOG_SAMPLES];	/* of some pages, oldest first */
} Backlog;

/* Scans the pool twice.  Waits for no lock. */
extern void backlog_survey(Backlog *backlog);

/*
 * List about "wanted" of the pages that have gone longest without a change, in
 * no order; returns how many.  The list needs room for BACKLOG_SLACK more.
 */
#define BACKLOG_SLACK ((int) REQUEST_BLOCKS)
extern int	backlog_choose(const Backlog *backlog, BulkIOEntry *entries, int wanted);

#endif							/* BULK_IO_BACKLOG_H */
