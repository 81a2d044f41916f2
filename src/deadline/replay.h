/*
 * replay.h
 *	  Timing the server's own recoveries.
 */
#ifndef BULK_IO_REPLAY_H
#define BULK_IO_REPLAY_H

#include "deadline/tally.h"

/* A completed recovery from a crash. */
typedef struct CrashRecovery
{
	RecoveryWork work;
	double		segments;
	double		sync_time;		/* from the start until replay began */
	double		replay_time;
	double		closing_time;
} CrashRecovery;

extern void replay_install_hooks(void);
extern void replay_reserve(void);

/* The recovery with which this server started.  True for the first caller only. */
extern bool replay_take_crash(CrashRecovery *recovery);

/* What a standby has timed of its replay, once that is enough to judge by; else 0. */
extern double replay_take_streamed(Terms *amounts);

#endif							/* BULK_IO_REPLAY_H */
