/*
 * backlog.c
 *	  The dirty buffers: what writing them takes, and which to write first.
 *
 * A page that has long gone unchanged is the least likely to be dirtied again,
 * and its LSN tells how long.  Usage counts do not: they count reads too, and
 * never fall in a pool that holds all the data.
 *
 * A chosen page takes its dirty neighbours with it, whatever their age.  They
 * add little to its request, and leaving them would turn one run into two.
 *
 * No counter tells whether pages have become dirty, as hint bits and unlogged
 * tables leave no WAL.  So that an idle server need not scan a large pool, the
 * pool is divided into interleaved stripes, and each refresh recounts the next
 * one.  A change large enough to matter shows in nearly every stripe, and any
 * other within one round of them.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "deadline/backlog.h"
#include "nodes/bitmapset.h"
#include "port/pg_bitutils.h"
#include "write/scan.h"

/*
 * The smallest share of the dirty pages that counts as old.  Finding the
 * members of a smaller share would take too long a search.
 */
#define NARROWEST_CHOICE (1 / 16.0)

/* A stripe has about so many buffers, in pieces of so many adjacent ones. */
#define STRIPE_BUFFERS 2048
#define PIECE_BUFFERS 8

/* A stripe's count may be off by this share before it calls for a survey. */
#define TOLERANCE (1 / 64.0)

/*
 * Move "name" by "step" blocks, and return that page's buffer if it is dirty.
 * Returns -1 otherwise, and also if the step leaves the aligned group of
 * BACKLOG_SLACK blocks, or the look-up would have to wait.
 */
static int
dirty_neighbour(PageName *name, int step)
{
	BlockNumber block = name->block + step;
	int			id;

	if (block / BACKLOG_SLACK != name->block / BACKLOG_SLACK)
		return -1;
	name->block = block;
	id = pool_look_up(name);
	return id >= 0 && pool_has(id, DIRTY_ANY) ? id : -1;
}

static int
compare_positions(const void *a, const void *b)
{
	return (*(const XLogRecPtr *) a > *(const XLogRecPtr *) b) - (*(const XLogRecPtr *) a < *(const XLogRecPtr *) b);
}

/* A power of two. */
static int
stripes(void)
{
	return (int) Min(pg_prevpower2_32(Max(NBuffers / STRIPE_BUFFERS, 1)), BACKLOG_MAX_STRIPES);
}

void
backlog_survey(Backlog *backlog)
{
	int			stripe_mask = stripes() - 1;
	int			sample[BACKLOG_SAMPLES];
	int			samples = 0;
	int			runs = 0;

	/* A reservoir sample, as a fixed stride would fall in step with the runs. */
	memset(backlog->in_stripe, 0, sizeof(backlog->in_stripe));
	backlog->pages = 0;
	for (int id = 0; (id = pool_find(DIRTY_ANY, id, NBuffers)) < NBuffers; id++)
	{
		int			place = backlog->pages++;

		if (place >= BACKLOG_SAMPLES)
			place = (int) (pg_prng_double(&pg_global_prng_state) * backlog->pages);
		if (place < BACKLOG_SAMPLES)
			sample[place] = id;
		backlog->in_stripe[id / PIECE_BUFFERS & stripe_mask]++;
	}

	backlog->ages = 0;
	for (int i = 0; i < Min(backlog->pages, BACKLOG_SAMPLES); i++)
	{
		PageName	name;

		if (!pool_name_dirty(sample[i], &name))
			continue;
		samples++;
		runs += dirty_neighbour(&name, -1) < 0;
		backlog->changed_at[backlog->ages] = pool_wal_needed(sample[i]);
		backlog->ages += !XLogRecPtrIsInvalid(backlog->changed_at[backlog->ages]);
	}

	qsort(backlog->changed_at, backlog->ages, sizeof(XLogRecPtr), compare_positions);
	backlog->work = disk_work(backlog->pages, (double) backlog->pages * runs / Max(samples, 1));
}

bool
backlog_refresh(Backlog *backlog)
{
	int			stride = stripes() * PIECE_BUFFERS;
	int			stripe = backlog->next_stripe;
	int			count = 0;

	for (int first = stripe * PIECE_BUFFERS; first < NBuffers; first += stride)
	{
		int			end = Min(first + PIECE_BUFFERS, NBuffers);

		for (int id = first; (id = pool_find(DIRTY_ANY, id, end)) < end; id++)
			count++;
	}

	/* An odd step visits all, and the golden ratio keeps neighbours apart. */
	backlog->next_stripe = (stripe + ((int) (stripes() * 0.618) | 1)) % stripes();
	if (abs(count - backlog->in_stripe[stripe]) <= TOLERANCE * count)
		return false;
	backlog_survey(backlog);
	return true;
}

/*
 * Is this buffer's page among the oldest "share" of the dirty pages?  An
 * unlogged page has no LSN to tell its age, so it is chosen at random with
 * that probability.
 */
static bool
is_old(const Backlog *backlog, int id, double share)
{
	XLogRecPtr	lsn = pool_wal_needed(id);

	if (XLogRecPtrIsInvalid(lsn) || backlog->ages == 0 || share >= 1)
		return pg_prng_double(&pg_global_prng_state) < share;
	return lsn <= backlog->changed_at[(int) (share * backlog->ages)];
}

int
backlog_choose(const Backlog *backlog, BulkIOEntry *entries, int wanted)
{
	/*
	 * The search goes on from where it ended, so that no page is passed over
	 * for ever.
	 */
	static int	cursor;
	double		share = Max(1.5 * wanted / Max(backlog->pages, 1), NARROWEST_CHOICE);
	Bitmapset  *chosen = NULL;
	int			count = 0;

	for (int left = NBuffers; left > 0 && count < wanted; left--, cursor = (cursor + 1) % NBuffers)
	{
		PageName	found;

		if (!pool_has(cursor, DIRTY_ANY) || bms_is_member(cursor, chosen) || !is_old(backlog, cursor, share) ||
			!pool_name_dirty(cursor, &found))
			continue;

		entries[count++] = entry_for(&found, cursor);
		for (int step = -1; step <= 1; step += 2)
		{
			PageName	name = found;
			int			id;

			while ((id = dirty_neighbour(&name, step)) >= 0 && !bms_is_member(id, chosen))
			{
				entries[count++] = entry_for(&name, id);
				chosen = bms_add_member(chosen, id);
			}
		}
		chosen = bms_add_member(chosen, cursor);
	}
	bms_free(chosen);
	return count;
}
