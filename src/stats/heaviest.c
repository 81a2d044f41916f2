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

typedef struct Followed
{
	RelFileLocator key;
	char		status;
	int64		weight;
	Share		share;
} Followed;

#define SH_PREFIX followed
#define SH_ELEMENT_TYPE Followed
#define SH_KEY_TYPE RelFileLocator
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) &(key), sizeof(key))
#define SH_EQUAL(table, a, b) RelFileLocatorEquals(a, b)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Heaviest
{
	followed_hash *table;
	Followed	ranking[FOLLOWED_KEYS];
};

Heaviest *
heaviest_create(void)
{
	Heaviest   *heaviest = palloc_object(Heaviest);

	heaviest->table = followed_create(CurrentMemoryContext, 16, NULL);
	return heaviest;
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

/* Copy the table into "ranking", heaviest first, and return how many. */
static int
rank(Heaviest *heaviest)
{
	followed_iterator iterator;
	const Followed *entry;
	int			count = 0;

	followed_start_iterate(heaviest->table, &iterator);
	while ((entry = followed_iterate(heaviest->table, &iterator)) != NULL)
		heaviest->ranking[count++] = *entry;
	qsort(heaviest->ranking, count, sizeof(Followed), compare_followed);
	return count;
}

/* Find or add the key's entry.  NULL if it is new and the table is full. */
static Followed *
follow(Heaviest *heaviest, RelFileLocator key)
{
	Followed   *entry = followed_lookup(heaviest->table, key);
	bool		found;

	if (entry != NULL || heaviest->table->members == FOLLOWED_KEYS)
		return entry;

	entry = followed_insert(heaviest->table, key, &found);
	entry->weight = 0;
	memset(&entry->share, 0, sizeof(Share));
	entry->share.tablespace = key.spcOid;
	entry->share.database = key.dbOid;
	entry->share.relfilenode = key.relNumber;
	return entry;
}

/*
 * The Misra-Gries step.  It rebuilds the table from the weights alone, so no
 * share may have been counted yet.
 */
static void
forget_lighter_half(Heaviest *heaviest)
{
	int64		median = heaviest->ranking[rank(heaviest) / 2].weight;

	followed_reset(heaviest->table);
	for (const Followed *entry = heaviest->ranking; entry->weight > median; entry++)
		follow(heaviest, entry->key)->weight = entry->weight - median;
}

void
heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers)
{
	if (heaviest->table->members == FOLLOWED_KEYS)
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
	int			ranked = rank(heaviest);
	int			count = 0;

	for (int i = 0; i < ranked && count < limit; i++)
	{
		const Share *share = &heaviest->ranking[i].share;

		if (share->buffers > 0 || share->files_synced > 0)
			result[count++] = *share;
	}
	return count;
}
