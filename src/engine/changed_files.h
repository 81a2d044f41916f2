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
} FileList;

/*
 * The relations' files that were modified at or after this time, in the current
 * memory context.  Passes over what it cannot read, and gives up after two seconds.
 */
extern FileList changed_files(TimestampTz since);

#endif							/* BULK_IO_CHANGED_FILES_H */
