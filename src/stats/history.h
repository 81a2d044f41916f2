/*
 * history.h
 *	  Recent checkpoints and flushes, and the totals, in shared memory.
 */
#ifndef BULK_IO_HISTORY_H
#define BULK_IO_HISTORY_H

#include "stats/breakdown.h"

extern void history_reserve(void);

/* Is the shared memory there?  Not unless the library was preloaded. */
extern bool history_is_ready(void);

/*
 * Store a finished checkpoint or flush, and assign its id.  "details" may be
 * NULL.  Like every change to the history, these may wait for another writer,
 * but never for a reader.
 */
extern void history_add_checkpoint(CheckpointRecord *record, const Details *details);
extern void history_add_flush(FlushRecord *record);

extern void history_count_failed_checkpoint(void);
extern void history_reset(void);

/*
 * Readers take no lock, but retry while a change is in progress, and can be
 * cancelled then.  Take the ids from the summary.  False means that the record
 * has been overwritten since.
 */
extern Summary history_read_summary(void);
extern bool history_read_checkpoint(int64 id, CheckpointRecord *record);
extern bool history_read_flush(int64 id, FlushRecord *record);
extern void history_read_sample(WriteSample *sample);

/*
 * Copy out the checkpoint's relations, heaviest first, and return how many.
 * "relations" needs room for FOLLOWED_KEYS.  If the full list has been
 * overwritten, or dates from before a restart, the result is the at most
 * KEPT_RELATIONS that the record itself holds.
 */
extern int	history_read_relations(const CheckpointRecord *record, Share *relations);

#endif							/* BULK_IO_HISTORY_H */
