/*
 * slices.c
 *	  An order for a writer that has to stay ahead of core.
 *
 * An unpatched checkpointer walks its own list on its own schedule, and writes
 * whatever it finds dirty.  A writer in an unrelated order would leave it
 * about half of the pages.  So the list is cut into slices in core's order,
 * each much shorter than the writer's lead, and the elevator is free only
 * within a slice.
 *
 * Core sorts each tablespace by file number, fork and block, whatever the
 * database, and advances through all tablespaces by equal shares.
 */
#include "postgres.h"

#include "elevator/registry.h"
#include "write/slices.h"

static inline int
compare_as_core(const BulkIOEntry *a, const BulkIOEntry *b)
{
	BulkIOEntry in_same_database = *b;

	in_same_database.database = a->database;
	return bulk_io_compare(a, &in_same_database);
}

#define ST_SORT sort_as_core
#define ST_ELEMENT_TYPE BulkIOEntry
#define ST_COMPARE(a, b) compare_as_core(a, b)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* An elevator expects its entries in the order of the pool. */
#define ST_SORT sort_by_slice
#define ST_ELEMENT_TYPE BulkIOEntry
#define ST_COMPARE(a, b) ((a)->rank != (b)->rank ? (int) (a)->rank - (int) (b)->rank : (a)->buffer - (b)->buffer)
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* Each entry's rank becomes the number of its slice. */
static void
cut(BulkIOEntry *entries, size_t count)
{
	size_t		slices = Max(Min(count / SMALLEST_SLICE, SLICES), 1);

	sort_as_core(entries, count);
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		while (end < count && entries[end].tablespace == entries[first].tablespace)
			end++;
		for (size_t i = first; i < end; i++)
			entries[i].rank = (uint32) ((i - first) * slices / (end - first));
	}
	sort_by_slice(entries, count);
}

bool
slices_order(const BulkIOElevator *elevator, BulkIOEntry *entries, size_t count, BulkIOOrderOptions options)
{
	cut(entries, count);
	for (size_t first = 0, end = 0; first < count; first = end)
	{
		uint32		slice = entries[first].rank;

		while (end < count && entries[end].rank == slice)
			entries[end++].rank = 0;
		if (!elevator_order(elevator, entries + first, end - first, options))
			return false;
	}
	return true;
}
