/*
 * builtin.c
 *	  The built-in elevators: pure functions that allocate nothing.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "elevator/builtin.h"
#include "elevator/entries.h"

static inline int
compare_ranked(const BulkIOEntry *a, const BulkIOEntry *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return bulk_io_compare(a, b);
}

/* Sort by rank, then as bulk_io_compare() does. */
#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE BulkIOEntry
#define ST_COMPARE(a, b) compare_ranked(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

static void
order_sorted(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	sort_entries(entries, count);
}

const BulkIOElevator sorted_elevator = {
	.api_version = BULK_IO_ELEVATOR_API_VERSION,
	.name = "sorted",
	.description = "by tablespace, database, relation, fork and block",
	.order = order_sorted,
};

static void
order_fifo(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	/* The entries arrive in this order. */
}

const BulkIOElevator fifo_elevator = {
	.api_version = BULK_IO_ELEVATOR_API_VERSION,
	.name = "fifo",
	.description = "as the buffers lie in the pool",
	.order = order_fifo,
};

/*
 * Sorted within each tablespace, with the tablespaces taking turns.
 *
 * Each run is ranked by how far through its tablespace its middle lies.  A
 * second sort, on that rank, then advances all tablespaces at the same
 * relative speed and keeps runs whole.  Unlike a merge, it works in place.
 */

/*
 * Give each run of one tablespace's sorted entries the position of its middle
 * as its rank, on a scale from 0 to 2^32.
 */
static void
rank_runs(BulkIOEntry *entries, size_t count, int max_run)
{
	size_t		start = 0;

	while (start < count)
	{
		size_t		end = start + run_length(entries + start, count - start, max_run);

		/* A pool has under 2^30 buffers, so no two runs share a rank. */
		uint32		rank = (uint32) (((uint64) (start + end) << 31) / count);

		while (start < end)
			entries[start++].rank = rank;
	}
}

/* Turn sorted entries into tablespace_rr order.  Overwrites their ranks. */
static void
interleave_tablespaces(BulkIOEntry *entries, size_t count, int max_run)
{
	size_t		start = 0;

	if (count == 0 || entries[0].tablespace == entries[count - 1].tablespace)
		return;

	for (size_t end = 1; end <= count; end++)
	{
		if (end < count && entries[end].tablespace == entries[start].tablespace)
			continue;
		rank_runs(entries + start, end - start, max_run);
		start = end;
	}
	sort_entries(entries, count);
}

static void
order_tablespace_rr(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	sort_entries(entries, count);
	interleave_tablespaces(entries, count, options->max_run);
}

const BulkIOElevator tablespace_rr_elevator = {
	.api_version = BULK_IO_ELEVATOR_API_VERSION,
	.name = "tablespace_rr",
	.description = "sorted within each tablespace; tablespaces take turns, in proportion",
	.order = order_tablespace_rr,
};

/*
 * Fixed groups of pages, one group after another.
 *
 * A page stays in its group from one checkpoint to the next, so it is written
 * at about the same point of every interval.  For main forks the hash is that
 * of core-stagger.patch's slots.
 */

uint32
partition_of(const BulkIOEntry *entry, int partitions)
{
	uint32		hash = murmurhash32(entry->tablespace);

	hash = murmurhash32(hash ^ entry->database);
	hash = murmurhash32(hash ^ entry->relfilenode);
	hash = murmurhash32(hash ^ entry->fork);
	hash = murmurhash32(hash ^ (entry->block / PARTITION_CHUNK_BLOCKS));

	return partition_of_slot(hash % PARTITION_SLOTS, partitions);
}

static void
order_partitioned(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	size_t		start = 0;

	for (size_t i = 0; i < count; i++)
		entries[i].rank = partition_of(&entries[i], options->partitions);
	sort_entries(entries, count);

	for (size_t end = 1; end <= count; end++)
	{
		if (end < count && entries[end].rank == entries[start].rank)
			continue;
		interleave_tablespaces(entries + start, end - start, options->max_run);
		start = end;
	}
}

const BulkIOElevator partitioned_elevator = {
	.api_version = BULK_IO_ELEVATOR_API_VERSION,
	.name = "partitioned",
	.description = "fixed groups of 128-block chunks, each in tablespace_rr order",
	.order = order_partitioned,
};
