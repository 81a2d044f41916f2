/*
 * replay.h
 *	  Timing the server's own recoveries.
 */
#ifndef BULK_IO_REPLAY_H
#define BULK_IO_REPLAY_H

#include "deadline/wal_counts.h"

/* A completed recovery from a crash. */
typedef struct CrashRecovery
{
	RecoveryWork work;
	double		segments;
	int64		dropped;		/* relations */
	double		sync_time;		/* from the start until replay began */
	double		replay_time;	/* but for costly records */
	double		closing_time;
} CrashRecovery;

extern void replay_install_hooks(void);
extern void replay_reserve(void);

/*
 * Fetch the figures of the crash recovery with which this server started.
 * Only the first caller gets true.  False also means that there was none, or
 * that it has not ended; "recovery" is then not to be used.
 */
extern bool replay_take_crash(CrashRecovery *recovery);

/*
 * Take the amounts that a standby has replayed and timed since they were last
 * taken, and return their time in milliseconds.  Returns 0, and takes nothing,
 * while that is too little to judge by.
 */
extern double replay_take_streamed(Terms *amounts);

#endif							/* BULK_IO_REPLAY_H */
