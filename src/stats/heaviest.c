/*
 * heaviest.c
 *	  Exact figures for the heaviest tablespaces or relations, in fixed memory.
 *
 * A Misra-Gries pass over the plan picks the keys to follow: whenever the
 * table is full, the median weight is taken from every key, and those left
 * with nothing go.  A key with over 2/FOLLOWED_KEYS of the pages always stays.
 * Nothing is evicted once writing starts, so the figures are exact.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "stats/heaviest.h"

void
heaviest_init(Heaviest *heaviest)
{
	heaviest->count = 0;
	memset(heaviest->buckets, 0, sizeof(heaviest->buckets));
}

/* Heaviest first: by what was written, then by sync time, then by plan. */
static int
compare_followed(const void *left, const void *right)
{
	const Followed *a = left;
	const Followed *b = right;

	if (a->share.buffers != b->share.buffers)
		return a->share.buffers < b->share.buffers ? 1 : -1;
	if (a->share.sync_time != b->share.sync_time)
		return a->share.sync_time < b->share.sync_time ? 1 : -1;
	return (b->weight > a->weight) - (b->weight < a->weight);
}

/* This leaves the buckets stale. */
static void
sort_heaviest_first(Heaviest *heaviest)
{
	qsort(heaviest->entries, heaviest->count, sizeof(Followed), compare_followed);
}

static RelFileLocator
key_of(const Share *share)
{
	RelFileLocator key = {share->tablespace, share->database, share->relfilenode};

	return key;
}

/* Find or add the key's entry.  NULL if it is new and the table is full. */
static Followed *
follow(Heaviest *heaviest, RelFileLocator key)
{
	uint32		place = hash_bytes((const unsigned char *) &key, sizeof(key));
	uint16	   *bucket;
	Followed   *entry;

	while (*(bucket = &heaviest->buckets[place++ % lengthof(heaviest->buckets)]) != 0)
	{
		entry = &heaviest->entries[*bucket - 1];
		if (RelFileLocatorEquals(key_of(&entry->share), key))
			return entry;
	}
	if (heaviest->count == FOLLOWED_KEYS)
		return NULL;

	entry = &heaviest->entries[heaviest->count++];
	*bucket = (uint16) heaviest->count;
	memset(entry, 0, sizeof(*entry));
	entry->share.tablespace = key.spcOid;
	entry->share.database = key.dbOid;
	entry->share.relfilenode = key.relNumber;
	return entry;
}

/*
 * The Misra-Gries step.  It rebuilds the table from the weights alone, so no
 * share may have been counted yet.  Each entry that stays gets its own place.
 */
static void
forget_lighter_half(Heaviest *heaviest)
{
	int64		median;

	sort_heaviest_first(heaviest);
	median = heaviest->entries[heaviest->count / 2].weight;
	heaviest_init(heaviest);
	for (const Followed *entry = heaviest->entries; entry->weight > median; entry++)
	{
		int64		weight = entry->weight - median;

		follow(heaviest, key_of(&entry->share))->weight = weight;
	}
}

void
heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers)
{
	if (heaviest->count == FOLLOWED_KEYS)
		forget_lighter_half(heaviest);
	follow(heaviest, key)->weight += buffers;
}

Share *
heaviest_find(Heaviest *heaviest, RelFileLocator key)
{
	Followed   *entry = follow(heaviest, key);

	return entry != NULL ? &entry->share : NULL;
}

int
heaviest_list(Heaviest *heaviest, Share *result, int limit)
{
	int			count = 0;

	sort_heaviest_first(heaviest);
	for (int i = 0; i < heaviest->count && count < limit; i++)
	{
		const Share *share = &heaviest->entries[i].share;

		if (share->buffers > 0 || share->files_synced > 0)
			result[count++] = *share;
	}
	return count;
}
