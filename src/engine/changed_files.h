/*
 * changed_files.h
 *	  Guessing which files a checkpoint will sync.
 */
#ifndef BULK_IO_CHANGED_FILES_H
#define BULK_IO_CHANGED_FILES_H

#include "server/compat.h"

typedef struct FileList
{
	FileTag    *tags;
	int			count;
	int			capacity;
	int			seen;			/* changed or not */
	int			init_forks;		/* among those; an unlogged relation has one */
} FileList;

/*
 * List the relations' files that were modified at or after this time, in the
 * current memory context.  The search passes over what it cannot read, and
 * returns what it has found after two seconds, so the list may be incomplete.
 * It processes interrupts.
 */
extern FileList changed_files(TimestampTz since);

#endif							/* BULK_IO_CHANGED_FILES_H */
