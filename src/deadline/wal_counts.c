/*
 * wal_counts.c
 *	  What a recovery has to do, from counts of its WAL.  Pure.
 *
 * On a slow disk most of a recovery is its closing checkpoint, which writes each
 * page that the WAL touches.  Those can be counted from samples, because a page's
 * first change after a checkpoint is either an image or the making of a new page.
 * New pages are adjacent.  The others are taken to lie at random between the
 * lowest and the highest block seen of their fork, which gives their runs.
 *
 * Any other change needs its page in the pool.  It is free if the same sample has
 * had that page already.  Otherwise it costs a read as often as the pages that
 * are being changed exceed the pool.
 */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "deadline/wal_counts.h"
#include "engine/page_cache.h"

void
wal_counts_begin_sample(WalCounts *counts)
{
	memset(counts->recent, 0, sizeof(counts->recent));
}

static int64
pages_seen(const ForkCounts *fork)
{
	return fork->of[REFERENCE_IMAGE] + fork->of[REFERENCE_NEW_PAGE] + fork->of[REFERENCE_CHANGE];
}

void
wal_counts_add_page(WalCounts *counts, uint32 key, uint32 block, Reference reference)
{
	uint32		hash = murmurhash32(key ^ murmurhash32(block + 1));
	uint32	   *recent = &counts->recent[hash % WAL_COUNTS_RECENT];
	ForkCounts *fork = &counts->forks[key % WAL_COUNTS_FORKS];

	if (*recent == hash && reference == REFERENCE_CHANGE)
		return;
	*recent = hash;

	if (pages_seen(fork) == 0)
	{
		fork->key = key;
		fork->lowest = block;
	}
	fork->is_mixed |= fork->key != key;
	fork->lowest = Min(fork->lowest, block);
	fork->highest = Max(fork->highest, block);
	fork->of[reference]++;
}

/*
 * Estimate how many blocks the fork's changes are spread over, by widening the
 * range that the samples saw.  If they saw only one page, or several forks
 * share the slot, return a range so wide that hardly any pages are adjacent.
 */
static double
range_of(const ForkCounts *fork, double scale)
{
	double		seen = (double) pages_seen(fork);

	if (fork->is_mixed || seen < 2)
		return 100 * seen * scale;
	return Max((fork->highest - fork->lowest + 1.0) * (seen + 1) / (seen - 1), 1);
}

RecoveryWork
wal_counts_work(const WalCounts *counts, double scale, int pool_size, bool has_images)
{
	RecoveryWork work = {0};
	double		all_changes = 0;
	double		all_pages = 0;
	double		revisited = 0;

	for (const ForkCounts *fork = counts->forks; fork < counts->forks + WAL_COUNTS_FORKS; fork++)
	{
		double		range = range_of(fork, scale);
		double		images = (double) fork->of[REFERENCE_IMAGE] * scale;
		double		fresh = (double) fork->of[REFERENCE_NEW_PAGE] * scale;
		double		changes = (double) fork->of[REFERENCE_CHANGE] * scale;
		double		old = images;
		Terms		closing;

		if (pages_seen(fork) == 0)
			continue;
		if (!has_images)
			old += range * (1 - exp(-changes / range));

		/*
		 * Each checkpoint that has begun since has the same pages imaged
		 * again.
		 */
		old = Min(old, Max(range - fresh, 0));

		closing = disk_work(old + fresh, likely_runs(old, range - fresh));
		terms_add(&work.closing, &closing, 1);
		work.replay.of[REPLAY_IMAGES] += images;
		all_changes += changes;
		all_pages += old + fresh;
		revisited += Min(old + fresh, changes);
	}

	work.replay.of[REPLAY_RECORDS] = (double) counts->records * scale;
	work.replay.of[REPLAY_KILOBYTES] = (double) counts->bytes * scale / 1024;
	work.replay.of[REPLAY_READS] = all_changes * (1 - pool_size / Max(revisited, pool_size));
	work.file_records = (double) counts->file_records * scale;
	terms_add(&work.drops, &counts->drops, scale);
	work.spilled = 1 - pool_size / Max(all_pages, pool_size);
	return work;
}

/*
 * Nobody knows in advance where a redo pointer will fall: a standby hears of
 * one only when that checkpoint has ended.  So we keep subtotals, ever sparser
 * as they age.  Level k is a ring of those after each 2^k-th addition.
 */
void
lsn_totals_add(LsnTotals *totals, XLogRecPtr lsn, const Terms *amounts)
{
	uint64		turn = ++totals->additions;

	totals->latest.lsn = Max(totals->latest.lsn, lsn);
	terms_add(&totals->latest.sum, amounts, 1);
	for (int level = 0; level < TOTALS_LEVELS; level++, turn /= 2)
	{
		totals->levels[level][turn % TOTALS_PER_LEVEL] = totals->latest;
		if (turn % 2 != 0)
			break;
	}
}

Terms
lsn_totals_after(const LsnTotals *totals, XLogRecPtr lsn)
{
	Terms		before = {0};
	Terms		after = totals->latest.sum;

	/* Sums only grow, so the greatest is the latest. */
	for (int level = 0; level < TOTALS_LEVELS; level++)
	{
		for (const Subtotal *one = totals->levels[level]; one < totals->levels[level] + TOTALS_PER_LEVEL; one++)
		{
			for (int i = 0; i < MAX_TERMS && one->lsn <= lsn; i++)
				before.of[i] = Max(before.of[i], one->sum.of[i]);
		}
	}
	terms_add(&after, &before, -1);
	return after;
}
