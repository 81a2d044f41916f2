/*
 * scan.h
 *	  Collecting dirty buffers from the pool.
 */
#ifndef BULK_IO_SCAN_H
#define BULK_IO_SCAN_H

#include "elevator/bulk_io_elevator.h"
#include "server/pool.h"

typedef struct PoolScan
{
	Dirt		dirt;
	RelFileLocator *relations;	/* NULL for any */
	int			nrelations;
	uint64		slots;			/* main forks in these stagger slots; 0 for
								 * any */
	const int  *buffers;		/* the only ones to look at, or NULL */
	int			next;			/* the buffer to look at next, or its place in
								 * that list */
	int			end;
} PoolScan;

/* A scan of the whole pool. */
extern PoolScan scan_pool(Dirt dirt);

/* Limit the scan to these relations.  Sorts the array, and keeps it. */
extern void scan_restrict(PoolScan *scan, RelFileLocator *relations, int count);

/*
 * If the scan's relations are small enough for that to be cheaper, look up
 * their blocks instead of passing over the pool.  Returns the list that the
 * scan then uses, for the caller to free, or NULL if the scan is unchanged.  A
 * scan with such a list must not be given to scan_count().
 *
 * *blocks gets the total size of the relations' main forks.  Counting may stop
 * once that exceeds "enough".
 */
extern int *scan_look_up(PoolScan *scan, int enough, int64 *blocks);

/* How many it would find from here on, if nothing changed.  Takes no locks. */
extern int	scan_count(const PoolScan *scan);

/* How many of the buffers that it has found would it find again? */
extern int	scan_recount(const PoolScan *scan, const BulkIOEntry *entries, int count);

/*
 * Go on until the array is full or the pool ends; return how many were found.
 */
extern int	scan_collect(PoolScan *scan, BulkIOEntry *entries, int capacity);

extern BulkIOEntry entry_for(const PageName *name, int buffer_id);

#endif							/* BULK_IO_SCAN_H */
