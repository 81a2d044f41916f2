/*
 * tablespace_rr.c
 *	  Sorted within each tablespace, with the tablespaces taking turns.
 *
 * Each run is ranked by how far through its tablespace its middle lies.  A
 * second sort, on that rank, then advances all tablespaces at the same
 * relative speed and keeps runs whole.  Unlike a merge, it works in place.
 */
#include "postgres.h"

#include "elevator/builtin.h"
#include "elevator/entries.h"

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

void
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
