/*
 * reverse_elevator.c
 *	  An example elevator: the files with the highest numbers go first.
 *
 * Within a file the blocks still rise, or no write could be combined.
 */
#include "postgres.h"

#include "extension/bulk_io_elevator/bulk_io_elevator.h"

PG_MODULE_MAGIC;

static int
compare(const void *left, const void *right)
{
	const BulkIOEntry *a = left;
	const BulkIOEntry *b = right;

	return bulk_io_same_file(a, b) ? bulk_io_compare(a, b) : bulk_io_compare(b, a);
}

static void
order(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	qsort(entries, count, sizeof(BulkIOEntry), compare);
}

static const BulkIOElevator elevator = {
	.api_version = BULK_IO_ELEVATOR_API_VERSION,
	.name = "reverse",
	.description = "the last file first",
	.order = order,
};

void
_PG_init(void)
{
	bulk_io_register_elevator(&elevator);
}
