/*
 * builtin.h
 *	  The built-in elevators: pure functions that allocate nothing.
 */
#ifndef BULK_IO_BUILTIN_H
#define BULK_IO_BUILTIN_H

#include "elevator/bulk_io_elevator.h"
#include "storage/relfilelocator.h"

#define PARTITION_SLOTS 64
#define PARTITION_CHUNK_BLOCKS 128

extern const BulkIOElevator fifo_elevator;
extern const BulkIOElevator sorted_elevator;
extern const BulkIOElevator tablespace_rr_elevator;
extern const BulkIOElevator partitioned_elevator;

/* Sort by rank, then as bulk_io_compare() does. */
extern void sort_entries(BulkIOEntry *entries, size_t count);

/* Turn sorted entries into tablespace_rr order.  Overwrites their ranks. */
extern void interleave_tablespaces(BulkIOEntry *entries, size_t count, int max_run);

extern uint32 partition_of(const BulkIOEntry *entry, int partitions);

static inline uint32
partition_of_slot(uint32 slot, int partitions)
{
	return slot * partitions / PARTITION_SLOTS;
}

static inline RelFileLocator
locator_of(const BulkIOEntry *entry)
{
	RelFileLocator locator = {entry->tablespace, entry->database, entry->relfilenode};

	return locator;
}

/* How many of the entries, at least one, go into the first write? */
static inline int
run_length(const BulkIOEntry *entries, size_t count, int max_run)
{
	size_t		limit = Min(count, (size_t) max_run);
	size_t		length = 1;

	while (length < limit && bulk_io_continues_run(&entries[length - 1], &entries[length]))
		length++;
	return (int) length;
}

#endif							/* BULK_IO_BUILTIN_H */
