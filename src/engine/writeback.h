/*
 * writeback.h
 *	  Sending ranges of the kernel's cache to the device, and waiting for them.
 *
 * This is no substitute for an fsync, and a range may be dropped at any time:
 * when its file cannot be opened, or the file system has no such call.  A
 * write that the kernel has lost is reported as a failed fsync is.
 */
#ifndef BULK_IO_WRITEBACK_H
#define BULK_IO_WRITEBACK_H

#include "server/compat.h"


/* In blocks, within the file. */
typedef struct Range
{
	FileTag		tag;
	int			first;
	int			count;
} Range;

extern void writeback_reserve(void);

/* Start on a range.  False if it was dropped. */
extern bool writeback_start(const Range *range);

/* Remember a started range, and its units of work.  Waits if too many are. */
extern void writeback_track(const Range *range, double units);

/* The units remembered. */
extern double writeback_in_flight(void);

/* Wait until the oldest of them has reached the device, and forget it. */
extern void writeback_finish_one(void);

/* Has such a wait been left out since the last call, for want of a safe way? */
extern bool writeback_skipped_wait(void);

/* Forget them all, as after an error. */
extern void writeback_forget(void);

/*
 * The checkpointer must call this after each fsync.  It fails, as the fsync
 * would have, if another process has taken an error that was meant for that.
 */
extern void writeback_confirm_sync(const FileTag *tag);

/* The file's length in blocks; 0 if it cannot be opened. */
extern int	writeback_file_blocks(const FileTag *tag);

/* How many blocks of the range are dirty, or -1 if the kernel will not say. */
extern int	writeback_count_dirty(const Range *range);

#endif							/* BULK_IO_WRITEBACK_H */
