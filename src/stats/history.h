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

/* These assign the record's id.  The details may be NULL. */
extern void history_add_checkpoint(CheckpointRecord *record, const Details *details, double yielded_in_writing);

/* A flush syncs nothing, so it stands in for the cost of writing only until there is one. */
extern void history_add_flush(FlushRecord *record, bool may_teach_cost);

extern void history_count_failed_checkpoint(void);
extern void history_reset(void);

/* Readers take no lock.  False means that the record has been overwritten. */
extern Summary history_read_summary(void);
extern bool history_read_checkpoint(int64 id, CheckpointRecord *record);
extern bool history_read_flush(int64 id, FlushRecord *record);
extern void history_read_sample(WriteSample *sample);

/*
 * Copy out up to FOLLOWED_KEYS relations of the checkpoint, heaviest first, and
 * return how many.  Of an older one, only the record's own are left.
 */
extern int	history_read_relations(const CheckpointRecord *record, Share *relations);

#endif							/* BULK_IO_HISTORY_H */
