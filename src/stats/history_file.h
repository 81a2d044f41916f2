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

/* Leaves "history" as it is unless the whole file is sound. */
extern void history_file_load(History *history);
extern void history_file_save(const History *history);
extern void history_file_remove(void);

#endif							/* BULK_IO_HISTORY_FILE_H */
