/*
 * unhooked.h
 *	  The steps of a job that runs outside the checkpointer.
 *
 * Call these within job_run_step().
 */
#ifndef BULK_IO_UNHOOKED_H
#define BULK_IO_UNHOOKED_H

#include "checkpoint/job.h"

/*
 * Count the buffers that have this dirt, as the job's plan, and allocate a
 * list for them.
 */
extern BulkIOEntry *unhooked_plan(Job *job, Dirt dirt);

/*
 * Write those buffers, and free the list.  "from" is the share of the schedule
 * at which the writing starts.  Waits as job_write() does.
 */
extern void unhooked_write(Job *job, Dirt dirt, BulkIOEntry *entries, double from);

/*
 * Drain the files that have changed since the last completed checkpoint began,
 * which core is about to sync.  Does nothing unless there are clients to yield
 * to or a ceiling.  Waits and fails as drain_files() does.
 */
extern void unhooked_drain(Job *job);

#endif							/* BULK_IO_UNHOOKED_H */
