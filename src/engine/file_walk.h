/*
 * file_walk.h
 *	  Finding the relations' files that change, for dirty_files.c.
 */
#ifndef BULK_IO_FILE_WALK_H
#define BULK_IO_FILE_WALK_H

#include "server/compat.h"

/*
 * From so many files on, they are watched.  A walk of these takes about 10 ms,
 * which is what watching adds to 5,000 writes.
 */
#define MANY_FILES 4000

/*
 * Takes a file that has changed, at the latest at this time; or, with a time
 * of 0, one that has been removed.  Returns false if it has no room for it.
 */
typedef bool (*FileNotice) (const FileTag *tag, TimestampTz changed_at);

typedef struct FileCounts
{
	int			files;			/* changed or not */
	int			init_forks;		/* among those */
	int			unlisted;		/* changed, but the notice had no room */
} FileCounts;

typedef struct WatchState
{
	bool		is_watching;	/* and a walk has ended since that began */
	int			error;			/* the errno that ended the last attempt */
	double		current_at;		/* no earlier change is missing; or 0 */
} WatchState;

/* Call from _PG_init(). */
extern void file_walk_init(FileNotice notice);

/*
 * Watching slows each write a little, so it is only for the limits, for early
 * writeback and for an unpatched server's drains.
 */
extern bool file_watch_is_wanted(void);

/* Why this host allows no watching, as a sentence; or NULL. */
extern const char *file_watch_problem(void);

/*
 * Give notice of the files that have changed since this time, and count all.
 * Returns false if it passed over a folder, or gave up after two seconds.  It
 * processes interrupts.
 */
extern bool file_walk(TimestampTz since, FileCounts *counts);

/*
 * For the worker: do the same from events and in slices, for a few
 * milliseconds, and return the milliseconds until the next step.  "counts"
 * brings the last known counts, and gets better ones if there are any.
 * "has_room" says that the notice would take more files.
 */
extern double file_watch_step(TimestampTz since, bool has_room, FileCounts *counts);

/* Release the descriptors.  No error does that.  The next step starts afresh. */
extern void file_watch_stop(void);

/* How this process's watching stands. */
extern WatchState file_watch_state(void);

#endif							/* BULK_IO_FILE_WALK_H */
