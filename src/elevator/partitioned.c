/*
 * partitioned.c
 *	  Fixed groups of pages, one group after another.
 *
 * A page stays in its group from one checkpoint to the next, so it is written
 * at about the same point of every interval.  For main forks the hash is that
 * of core-stagger.patch's slots.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "elevator/builtin.h"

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
