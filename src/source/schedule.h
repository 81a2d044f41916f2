/*
 * schedule.h
 *	  When a checkpoint writes, and when it will be done.
 */
#ifndef BULK_IO_SCHEDULE_H
#define BULK_IO_SCHEDULE_H

#include "access/xlog.h"
#include "source/request.h"
#include "stats/progress.h"
#include "write/pipeline.h"

/* No session can connect during these, and they must not be held up. */
#define CHECKPOINT_IS_OFFLINE(flags) \
	(((flags) & (CHECKPOINT_IS_SHUTDOWN | CHECKPOINT_END_OF_RECOVERY)) != 0)

extern const Pacer checkpoint_pacer;

/* Both arguments must last until the checkpoint ends. */
extern void schedule_begin(int flags, const Request *request, Progress *progress);

/* The rates in force now. */
extern Rates schedule_rates(void);

/* The next "count" entries take this part of the schedule, out of 0 to 1. */
extern void schedule_pass(const Pipeline *pipeline, int count, double from, double to);

/* Sleep out the rest of that part, whatever the floor says. */
extern void schedule_finish_pass(Pipeline *pipeline);

/* Would core have us go on without a sleep, however far ahead we were? */
extern bool schedule_is_hurried(void);

/* Enter a phase, and publish the progress. */
extern void schedule_enter(Phase phase);

extern void schedule_file_synced(void);

#endif							/* BULK_IO_SCHEDULE_H */
