/*
 * sorted.c
 *	  One sweep through every file.
 */
#include "postgres.h"

#include "elevator/builtin.h"

static inline int
compare_ranked(const BulkIOEntry *a, const BulkIOEntry *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return bulk_io_compare(a, b);
}

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE BulkIOEntry
#define ST_COMPARE(a, b) compare_ranked(a, b)
#define ST_SCOPE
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
