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
	double		cached_pages;
	double		cached_runs;
} Census;

extern void census_reserve(void);

/* May walk the data directory, but the whole server spends at most 2% of a core on that. */
extern Census census_read(void);

/* The files that need an fsync, in the current memory context. */
extern FileList census_changed_files(void);

/* So many cached pages have been written back. */
extern void census_note_drained(double pages);

#endif							/* BULK_IO_CENSUS_H */
