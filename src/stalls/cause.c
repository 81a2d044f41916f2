/*
 * cause.c
 *	  Which of the things that went on in a stall caused it.  Pure.
 *
 * When a disk is slow, everybody is seen waiting for it, so that proves
 * nothing.  A suspect is blamed only if it sent enough to fill the stall, at the
 * pace that the device keeps when all is calm.  Of several, the largest is.
 */
#include "postgres.h"

#include "stalls/cause.h"

/* The share of the stall that a suspect must explain. */
#define LEAST_SHARE 0.75

/* Wait events are only sampled. */
#define LEAST_SEEN_SHARE 0.4

static bool
explains(const Evidence *evidence, double units)
{
	return units > 0 && units * evidence->unit_time >= LEAST_SHARE * evidence->duration;
}

Culprit
cause_of(const Evidence *evidence)
{
	/* What has left the cache went with an fsync, if there was one. */
	bool		is_synced = evidence->checkpoint_synced || evidence->work_synced;
	double		flusher = is_synced ? 0 : evidence->cache_units;
	double		checkpoint = evidence->checkpoint_units + (evidence->checkpoint_synced ? evidence->cache_units : 0);
	double		work = evidence->work_units + (is_synced && !evidence->checkpoint_synced ? evidence->cache_units : 0);
	double		largest = Max(Max(flusher, checkpoint), work);
	bool		made_wal_file = evidence->wal_file_time > LEAST_SEEN_SHARE * evidence->held_time && explains(evidence, evidence->wal_file_units);

	if (evidence->standby_time > evidence->commit_time / 2)
		return CULPRIT_STANDBY;

	/*
	 * Work that fills WAL files is the cause of their making too.  A
	 * checkpoint's own writes are counted from well before the stall, and so
	 * are weaker evidence.
	 */
	if (made_wal_file && evidence->work_units < evidence->wal_file_units / 2 && evidence->cache_units < evidence->wal_file_units)
		return CULPRIT_WAL_FILE;
	if (!explains(evidence, largest + (made_wal_file ? evidence->wal_file_units : 0)))
		return CULPRIT_NONE;
	if (largest == work)
		return CULPRIT_WORK;
	return largest == checkpoint ? CULPRIT_CHECKPOINT : CULPRIT_FLUSHER;
}
