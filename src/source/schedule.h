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

/* Enter a phase, and publish the progress. */
extern void schedule_enter(Phase phase);

extern void schedule_file_synced(void);

#endif							/* BULK_IO_SCHEDULE_H */
