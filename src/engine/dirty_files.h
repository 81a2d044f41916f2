/*
 * dirty_files.h
 *	  The relations' files that have changed, and what the kernel has yet to
 *	  write of them.
 *
 * "Changed" means since the last completed checkpoint or restartpoint began.
 * The answers may be out in either direction, so they are only for pacing and
 * for estimates.  Durability must never depend on them.
 */
#ifndef BULK_IO_DIRTY_FILES_H
#define BULK_IO_DIRTY_FILES_H

#include "server/compat.h"

/* Further changed files are counted, but not listed. */
#define DIRTY_FILES_CAPACITY 65536

/* Those that have been dirty longest come first.  Without memory, "tags" is NULL. */
typedef struct FileList
{
	int			count;
	FileTag    *tags;
} FileList;

typedef struct FileTotals
{
	int			files;
	int			init_forks;		/* among those; an unlogged relation has one */
	int			changed;		/* among those; they need an fsync */
	double		cached_pages;	/* that the kernel has yet to write */
	double		cached_runs;	/* of adjacent ones, among those */
	double		cached_spread;	/* the blocks that they lie among; at least 1 */
} FileTotals;

typedef struct CacheCount
{
	double		pages;
	double		runs;
	double		crowding;		/* the sum of the pages' pieces' densities */
	double		spread;
	RelFileLocator largest;		/* the relation that has most; zeroes for none */
	bool		is_guess;		/* the kernel would not count */
	int64		written;		/* at the time */
	uint64		activity;		/* likewise */
	int64		discarded;		/* dirty pages so far that went with their
								 * files, or may have been cut off */
	TimestampTz checkpointed_at;	/* changes when a checkpoint completes */
	double		at;
	double		cost;
} CacheCount;

/* Call the first from _PG_init(). */
extern void dirty_files_init(void);
extern void dirty_files_reserve(void);

/*
 * The changed files that are not known to be clean, in the current memory
 * context, as one allocation at "tags".  After a shortage that is NULL, and the
 * list is empty.  Unless the worker is watching them, this walks the data
 * directory for up to two seconds.  It processes interrupts.
 */
extern FileList dirty_files_list(void);

/*
 * If the shared totals have expired, this finds the changed files as above,
 * and opens those that may be dirty.  That takes about 2% of the time, but
 * processes that find them expired together each do it.
 */
extern FileTotals dirty_files_totals(void);

/* The same for a task that may call worker_sleep(), as this does between files. */
extern FileTotals dirty_files_totals_with_breaks(void);

/* The last count as it was made, and when the totals will next make one.  These look at no file. */
extern CacheCount dirty_files_last_count(void);
extern double dirty_files_count_expires(void);

/* Take pages that have been written back off the totals; INFINITY for all. */
extern void dirty_files_note_drained(double pages);

/*
 * The blocks that sessions and the cleaner have written since the last
 * completed checkpoint began.  No more than that can be left of theirs,
 * whatever the kernel counts.  This looks at no file, and allocates nothing.
 */
extern int64 dirty_files_written(void);

/* Count what this process has written since its last call.  Takes no lock. */
extern void dirty_files_note_writes(void);

/* The same as a transaction ends. */
extern void dirty_files_note_transaction(void);

/* For the worker, of whose writes only some stay in the cache. */
extern void dirty_files_add_writes(int64 blocks);

/*
 * The blocks that short transactions have read into the pool and changed, since
 * the server started.  Whoever evicts them will write them, in no order.
 */
extern int64 dirty_files_scattered(void);

/* Note the writes of a process that is about to ask for a checkpoint. */
extern void dirty_files_expect_checkpoint(void);

/*
 * Sentences for bulk_io_status(): why the files cannot be watched, or NULL;
 * and how the list stands.  The former matters only if they are many.
 */
extern const char *dirty_files_problem(bool *matters);
extern const char *dirty_files_describe(void);

#endif							/* BULK_IO_DIRTY_FILES_H */
