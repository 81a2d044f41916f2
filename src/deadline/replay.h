/*
 * replay.h
 *	  Watching the server's own replay of WAL, to learn what it costs.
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
	double		replay_time;	/* but for costly records; 0 if unknown */
	double		closing_time;
	bool		costly_is_timed;	/* and not judged from samples */
} CrashRecovery;

/* Call in every process whenever either limit has been assigned. */
extern void replay_follow_limits(void);

/* Call in the startup process with the untranslated format of each log line. */
extern void replay_note_log_line(const char *format);

/*
 * Fetch the figures of the crash recovery with which this server started.
 * Only the first caller gets true.  False also means that there was none, or
 * that it has not ended; "recovery" is then not to be used.
 */
extern bool replay_take_crash(CrashRecovery *recovery);

/*
 * Take the amounts that a standby has lately replayed, and return their time in
 * milliseconds; or 0 if there is nothing new to judge by.
 */
extern double replay_take_streamed(Terms *amounts);

#endif							/* BULK_IO_REPLAY_H */
