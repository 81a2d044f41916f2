/*
 * cache_scan.h
 *	  The relations' files, and what the kernel has yet to write of them.
 */
#ifndef BULK_IO_CACHE_SCAN_H
#define BULK_IO_CACHE_SCAN_H

#include "pace/model.h"
#include "engine/changed_files.h"

typedef struct CacheScan
{
	int			files;
	int			changed;		/* of those, the ones that need an fsync */
	int			unlogged;		/* relations */
	double		cached_pages;
	double		cached_runs;
} CacheScan;

extern void cache_scan_reserve(void);

/*
 * The present cache.  If the shared one has expired, this walks the data
 * directory, which allocates, takes time and can be cancelled; an error leaves
 * the shared one as it was.  Walks take about 2% of the time, but processes
 * that find it expired together each make their own.
 */
extern CacheScan cache_scan_read(void);

/* The files that need an fsync, in the current memory context. */
extern FileList cache_scan_changed_files(void);

/*
 * Take pages that have been written back off the shared cache.  INFINITY
 * means all of them.
 */
extern void cache_scan_note_drained(double pages);

#endif							/* BULK_IO_CACHE_SCAN_H */
