/*
 * unhooked.h
 *	  The steps of a job that runs outside the checkpointer, within job_attempt().
 */
#ifndef BULK_IO_UNHOOKED_H
#define BULK_IO_UNHOOKED_H

#include "checkpoint/job.h"

/*
 * Count the buffers that have this dirt, as the job's plan, and allocate a list
 * for them.
 */
extern BulkIOEntry *unhooked_plan(Job *job, Dirt dirt);

/* Write them, as the schedule from this share of it to its end. */
extern void unhooked_write(Job *job, Dirt dirt, BulkIOEntry *entries, double from);

/* Drain the files that core is likely to sync, if anybody would feel that. */
extern void unhooked_drain(Job *job);

#endif							/* BULK_IO_UNHOOKED_H */
