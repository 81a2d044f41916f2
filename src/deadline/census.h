/*
 * census.h
 *	  The relations' files, and what the kernel has yet to write of them.
 */
#ifndef BULK_IO_CENSUS_H
#define BULK_IO_CENSUS_H

#include "deadline/model.h"
#include "engine/changed_files.h"

typedef struct Census
{
	int			files;
	int			changed;		/* of those, the ones that need an fsync */
	int			unlogged;		/* relations */
	double		cached_pages;
	double		cached_runs;
} Census;

extern void census_reserve(void);

/*
 * The present census.  If the shared one has expired, this walks the data
 * directory, which allocates, takes time and can be cancelled; an error leaves
 * the shared one as it was.  Walks take about 2% of the time, but processes
 * that find it expired together each make their own.
 */
extern Census census_read(void);

/* The files that need an fsync, in the current memory context. */
extern FileList census_changed_files(void);

/*
 * Take pages that have been written back off the shared census.  INFINITY
 * means all of them.
 */
extern void census_note_drained(double pages);

#endif							/* BULK_IO_CENSUS_H */
