/*
 * history_file.h
 *	  The history on disk.  Trouble with it is logged, never raised.
 */
#ifndef BULK_IO_HISTORY_FILE_H
#define BULK_IO_HISTORY_FILE_H

#include "stats/records.h"

/* In both rings, a record lies at id % size. */
typedef struct History
{
	Summary		summary;
	int			size;
	CheckpointRecord *checkpoints;
	FlushRecord *flushes;
} History;

/*
 * Leaves "history" as it is unless the whole file is sound.  A file that is
 * unsound or unreadable gets a warning, and is renamed out of the way.  Any
 * text of a query that an earlier release has saved is taken off the disk.
 */
extern void history_file_load(History *history);

/*
 * Write a temporary file and rename it durably, so that a failure leaves no
 * partial file.  Takes no lock: nobody may be changing "history".
 */
extern void history_file_save(const History *history);
extern void history_file_remove(void);

#endif							/* BULK_IO_HISTORY_FILE_H */
