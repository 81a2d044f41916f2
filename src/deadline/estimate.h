/*
 * estimate.h
 *	  How long a fast stop, or a recovery from a crash, would take now.
 */
#ifndef BULK_IO_ESTIMATE_H
#define BULK_IO_ESTIMATE_H

#include "deadline/backlog.h"
#include "pace/governor.h"

typedef struct Estimate
{
	double		total;
	double		fixed;			/* the part that no writing would shorten */
	double		cached;			/* the part for the kernel's cache */
	double		costly;			/* the part for whole files and databases */
	double		copying;		/* of "costly", for a running copy of a
								 * database */
	double		unlogged;		/* of "fixed", for emptying unlogged relations */
	int			files;			/* that are synced, and so part of "fixed" */
	Terms		disk_work;		/* all that the disk's speed bears on */
} Estimate;

/* These may walk the data directory, and the second may read WAL. */
extern Estimate estimate_shutdown(const Backlog *backlog);
extern Estimate estimate_recovery(void);

/* A batch was written for a limit.  Returns its time over what was expected. */
extern double estimate_learn_disk(const Measurement *batch);

/* A checkpoint has run with no sleep for a schedule or a ceiling. */
extern void estimate_learn_checkpoint(const Measurement *checkpoint);

/* Learn from whatever replay has been timed since the last call. */
extern void estimate_learn_replay(void);

#endif							/* BULK_IO_ESTIMATE_H */
