/*
 * breakdown.c
 *	  Where one checkpoint's writes and fsyncs went.
 *
 * A Breakdown is private to the process that runs the checkpoint.  It is told
 * the plan first, so that heaviest.c can choose which tablespaces and
 * relations to follow, and then each write and fsync.
 *
 * It also keeps an evenly spaced sample of the writes, whose number is not
 * known in advance.  Every stride-th write is kept.  When the array is full,
 * every second entry is dropped and the stride doubles.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "stats/breakdown.h"
#include "stats/heaviest.h"
#include "stats/histogram.h"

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
