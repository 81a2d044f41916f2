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

#include "engine/segment.h"

/* Call the first from _PG_init(). */
extern void writeback_init(void);
extern void writeback_reserve(void);

/*
 * Have the kernel begin to write the range.  This does not wait for the writes
 * to end, but can block while the device's queue is full.  Returns false if
 * the range was dropped.
 */
extern bool writeback_start(const Range *range);

/*
 * Remember a started range, with its size in the units of controller.h.  If too many
 * are remembered already, this first waits for the oldest.
 */
extern void writeback_track(const Range *range, int device, double units);

/* Are any ranges of this device remembered, and of how many units? */
extern bool writeback_is_busy(int device);
extern double writeback_in_flight(int device);

/*
 * Wait until the device's oldest remembered range has reached it, and forget that.  There must be one.  No interrupts are served meanwhile.  In the
 * worker, or on an unpatched server, the wait may be cut short or skipped.
 */
extern void writeback_finish_one(int device);

/*
 * Has such a wait been left out since the last call, for want of a safe way?
 */
extern bool writeback_skipped_wait(void);

/* Why sync_file_range() may not be called at all, as a sentence; or NULL. */
extern const char *writeback_start_problem(void);

/*
 * Why no range of the data directory can be waited for just now, by the worker
 * or by whoever writes a checkpoint, as a sentence; or NULL.
 */
extern const char *writeback_wait_problem(bool for_worker);

/* Forget them all, as after an error. */
extern void writeback_forget(void);

/*
 * The checkpointer must call this after each fsync.  It waits for other
 * processes that have one of the relation's files open for writeback.  Then it
 * fails, as the fsync would have, if another process has recorded a lost write
 * to any file.
 */
extern void writeback_confirm_sync(const FileTag *tag);

/* The file's length in blocks; 0 if it cannot be opened. */
extern int	writeback_file_blocks(const FileTag *tag);

/* Is the block all zeroes, as far as its header shows?  This reads it, and says yes if that fails. */
extern bool writeback_block_is_new(const FileTag *tag, int block);

/*
 * As their namesakes in page_cache.h.  A file that has gone has no dirty
 * blocks.
 */
extern int	writeback_count_dirty(const Range *range, int exact);
extern int	writeback_count_leading_clean(const Range *range);

#endif							/* BULK_IO_WRITEBACK_H */
