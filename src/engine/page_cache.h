/*
 * page_cache.h
 *	  Asking the kernel which blocks of a file it has yet to write.
 *
 * No function here waits for writeback, takes its error away from an fsync, or
 * raises an error.  Without cachestat(), they may wait for a file's metadata.
 */
#ifndef BULK_IO_PAGE_CACHE_H
#define BULK_IO_PAGE_CACHE_H

#include "engine/runs.h"
#include "engine/segment.h"

/* Call from _PG_init(). */
extern void page_cache_init(void);

/*
 * Why cachestat() is not used, as a sentence; or NULL.  Without it the cache
 * is probed, and a block that is being written cannot be told from a dirty
 * one.
 */
extern const char *page_cache_cachestat_problem(void);

/*
 * Likewise for the probes, on the data directory's file system.  Ask only if
 * there is no cachestat().
 */
extern const char *page_cache_probe_problem(void);

/* How a segment must have been opened for the functions below. */
extern int	page_cache_access(void);

/*
 * Count the range's dirty blocks.  A count above "exact" may be an estimate,
 * which is cheaper.  Returns -1 if the kernel will not say.
 */
extern int	page_cache_count_dirty(const Segment *segment, const Range *range, int exact);

/* Only with cachestat(): is any part of the range being written?  -1 as above. */
extern int	page_cache_is_in_writeback(const Segment *segment, const Range *range);

/*
 * Only without cachestat(): how many blocks at the start of the range are
 * neither dirty nor being written?  -1 as above.
 */
extern int	page_cache_count_leading_clean(const Segment *segment, const Range *range);

#endif							/* BULK_IO_PAGE_CACHE_H */
