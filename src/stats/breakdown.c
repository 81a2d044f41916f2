/*
 * breakdown.c
 *	  Where one checkpoint's writes and fsyncs went.
 *
 * A Breakdown is private to the process that runs the checkpoint.  It is told
 * the plan first, so that it can choose which tablespaces and
 * relations to follow, and then each write and fsync.
 *
 * It also keeps an evenly spaced sample of the writes, whose number is not
 * known in advance.  Every stride-th write is kept.  When the array is full,
 * every second entry is dropped and the stride doubles.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "common/hashfn.h"
#include "stats/breakdown.h"
#include "stats/histogram.h"

/*
 * Exact figures for the heaviest tablespaces or relations, in fixed memory.
 *
 * A Misra-Gries pass over the plan picks the keys to follow: whenever the
 * table is full, the median weight is taken from every key, and those left
 * with nothing go.  A key with over 2/FOLLOWED_KEYS of the pages always stays.
 * Nothing is evicted once writing starts, so the figures are exact.
 */

static void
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

/*
 * Announce planned pages, so that the heaviest keys get followed.  All such
 * calls must come before the first heaviest_find().
 */
static void
heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers)
{
	if (heaviest->count == FOLLOWED_KEYS)
		forget_lighter_half(heaviest);
	follow(heaviest, key)->weight += buffers;
}

/*
 * Where to count for this key.  A new key is followed if there is room;
 * otherwise the result is NULL.
 */
static Share *
heaviest_find(Heaviest *heaviest, RelFileLocator key)
{
	Followed   *entry = follow(heaviest, key);

	return entry != NULL ? &entry->share : NULL;
}

/*
 * Copy out up to "limit" shares, heaviest first, and return how many.  Keys
 * that had neither a write nor an fsync are left out.  No call may follow.
 */
static int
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

typedef enum Level
{
	BY_TABLESPACE,
	BY_RELATION,
	LEVELS,
} Level;

struct Breakdown
{
	double		start;
	bool		planned;
	int64		writes;
	Histogram	sync_latency;
	char		slowest_file[MAXPGPATH];
	Details		details;
	Heaviest	heaviest[LEVELS];
};

static RelFileLocator
key_at(Level level, RelFileLocator locator)
{
	RelFileLocator tablespace = {.spcOid = locator.spcOid};

	return level == BY_TABLESPACE ? tablespace : locator;
}

Breakdown *
breakdown_create(void)
{
	Breakdown  *breakdown = shortage_alloc(sizeof(Breakdown));

	if (breakdown == NULL)
		return NULL;

	/* A small checkpoint should not have to touch the large arrays. */
	memset(breakdown, 0, offsetof(Breakdown, details.sample.writes));
	breakdown->start = clock_ms();
	breakdown->details.sample.stride = 1;
	for (Level level = 0; level < LEVELS; level++)
		heaviest_init(&breakdown->heaviest[level]);
	return breakdown;
}

void
breakdown_plan(Breakdown *breakdown, const BulkIOEntry *entries, int count)
{
	int			start = 0;

	/* A later plan could evict shares that have been counted in. */
	if (breakdown->planned)
		return;
	breakdown->planned = true;

	for (int end = 1; end <= count; end++)
	{
		if (end < count && bulk_io_same_file(&entries[start], &entries[end]))
			continue;
		for (Level level = 0; level < LEVELS; level++)
			heaviest_expect(&breakdown->heaviest[level],
							key_at(level, locator_of(&entries[start])), end - start);
		start = end;
	}
}

static void
sample_write(Breakdown *breakdown, const BulkIOEntry *first, int blocks)
{
	WriteSample *sample = &breakdown->details.sample;
	SampledWrite *write;

	if (breakdown->writes++ % sample->stride != 0)
		return;

	if (sample->count == SAMPLED_WRITES)
	{
		sample->count /= 2;
		sample->stride *= 2;
		for (size_t i = 1; i < SAMPLED_WRITES / 2; i++)
			sample->writes[i] = sample->writes[2 * i];
	}

	write = &sample->writes[sample->count++];
	write->number = breakdown->writes;
	write->elapsed = clock_ms() - breakdown->start;
	write->first = *first;
	write->blocks = blocks;
}

void
breakdown_add_write(Breakdown *breakdown, const BulkIOEntry *first, int blocks)
{
	for (Level level = 0; level < LEVELS; level++)
	{
		Share	   *share = heaviest_find(&breakdown->heaviest[level], key_at(level, locator_of(first)));

		if (share != NULL)
		{
			share->buffers += blocks;
			share->writes++;
		}
	}
	sample_write(breakdown, first, blocks);
}

void
breakdown_add_sync(Breakdown *breakdown, const FileTag *tag, const char *path, double ms)
{
	if (ms >= breakdown->sync_latency.max)
		strlcpy(breakdown->slowest_file, path, sizeof(breakdown->slowest_file));
	histogram_add(&breakdown->sync_latency, ms);

	if (tag->handler != SYNC_HANDLER_MD)
		return;

	for (Level level = 0; level < LEVELS; level++)
	{
		Share	   *share = heaviest_find(&breakdown->heaviest[level], key_at(level, tag->rlocator));

		if (share != NULL)
		{
			share->files_synced++;
			share->sync_time += ms;
		}
	}
}

const Details *
breakdown_finish(Breakdown *breakdown, CheckpointRecord *record)
{
	Details    *details = &breakdown->details;

	record->sync_latency = histogram_summarize(&breakdown->sync_latency);
	strlcpy(record->slowest_file, breakdown->slowest_file, sizeof(record->slowest_file));
	record->ntablespaces = heaviest_list(&breakdown->heaviest[BY_TABLESPACE],
										 record->tablespaces, KEPT_TABLESPACES);
	details->nrelations = heaviest_list(&breakdown->heaviest[BY_RELATION], details->relations, FOLLOWED_KEYS);
	record->nrelations = Min(details->nrelations, KEPT_RELATIONS);
	memcpy(record->relations, details->relations, record->nrelations * sizeof(Share));
	return details;
}
