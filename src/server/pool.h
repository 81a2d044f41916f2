/*
 * pool.h
 *	  Looking at the buffer pool.
 *
 * Buffers are numbered from 0.  Nothing here pins one, so every answer may be
 * out of date by the time that it is used.  buffer_io.h has the calls that
 * write.
 */
#ifndef BULK_IO_POOL_H
#define BULK_IO_POOL_H

#include "server/compat.h"

typedef struct PageName
{
	RelFileLocator locator;
	ForkNumber	fork;
	BlockNumber block;
} PageName;

/* The kinds of dirty buffer that someone may want to write. */
typedef enum Dirt
{
	DIRTY_ANY,
	DIRTY_LOGGED,				/* what an ordinary checkpoint would mark */
	DIRTY_UNLOGGED,
	DIRTY_MARKED,				/* what the running checkpoint still needs */
	DIRTY_UNUSED,				/* the clock sweep would evict it */
} Dirt;

/*
 * These take no lock.  pool_find() returns the first such buffer at or after
 * "from" and before "end", or "end" if there is none.
 */
extern bool pool_has(int id, Dirt dirt);
extern int	pool_find(Dirt dirt, int from, int end);

/* Takes no lock, so it may mix two names unless the caller has a pin. */
extern PageName pool_peek_name(int id);

/*
 * Read the name under the header's lock, so that it is consistent.  Returns
 * false if the buffer is clean.
 */
extern bool pool_name_dirty(int id, PageName *name);

/*
 * How many of the first buffers hold this relation's pages.  Takes no lock, and
 * searches as core does for a relation that it drops.
 */
extern int	pool_count_pages(const RelFileLocator *locator, int buffers);

/*
 * The buffer that holds this page; -1 if none, or if asking would mean a wait.
 */
extern int	pool_look_up(const PageName *name);

/* Is it dirty, and as idle as the buffers of a ring are? */
extern bool pool_is_dirty_and_idle(int id);

/* The WAL that must be flushed before the page as it is now may be written. */
extern XLogRecPtr pool_wal_needed(int id);

/* The steps of the clock hand since start-up.  Wraps after 2^32 laps. */
extern int64 pool_hand_position(void);

/* Are there buffers to be had without the clock sweep? */
extern bool pool_has_free_buffers(void);

#endif							/* BULK_IO_POOL_H */
