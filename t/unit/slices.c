/*
 * slices.c
 *	  Whatever the elevator, no page comes much later than core would reach it.
 */
#include "postgres.h"

#include "elevator/builtin.h"
#include "elevator/registry.h"
#include "property.h"
#include "write/slices.h"

#define MAX_ENTRIES 12000
#define MAX_TABLESPACES 4

static BulkIOEntry entries[MAX_ENTRIES];

/* By buffer: the share of its list that core has behind it when it gets there. */
static double reached_at[MAX_ENTRIES];

/* The real one guards against plug-ins, and needs a server. */
bool
elevator_order(const BulkIOElevator *elevator, BulkIOEntry *list, size_t count, BulkIOOrderOptions options)
{
	elevator->order(list, count, &options);
	return true;
}

/* Each tablespace's pages are made in core's order, which ignores the database. */
static int
generate(int tablespaces)
{
	int			count = 0;

	for (int tablespace = 0; tablespace < tablespaces; tablespace++)
	{
		int			pages = random_between(1, MAX_ENTRIES / tablespaces);
		BulkIOEntry entry = {.tablespace = tablespace};

		for (int i = 0; i < pages; i++, count++)
		{
			entry.relfilenode += random_between(0, 200) == 0;
			entry.block += random_between(1, 3);
			entry.database = random_between(1, 3);
			entry.buffer = count;
			reached_at[count] = (double) i / pages;
			entries[count] = entry;
		}
	}

	for (int i = 0; i < count; i++)
	{
		int			other = random_between(i, count - 1);
		BulkIOEntry chosen = entries[other];

		entries[other] = entries[i];
		entries[i] = chosen;
	}
	return count;
}

void
check_slices(void)
{
	const BulkIOElevator *elevators[] = {&fifo_elevator, &sorted_elevator, &tablespace_rr_elevator, &partitioned_elevator};
	BulkIOOrderOptions options = {1 << random_between(0, 7), random_between(1, 64)};
	int			count = generate(random_between(1, MAX_TABLESPACES));
	int			slack = Max(count / SLICES, 2 * SMALLEST_SLICE) + 2 * MAX_TABLESPACES;
	bool		seen[MAX_ENTRIES] = {0};

	REQUIRE(slices_order(elevators[random_between(0, lengthof(elevators) - 1)], entries, count, options));
	for (int i = 0; i < count; i++)
	{
		REQUIRE(!seen[entries[i].buffer]);
		REQUIRE(i <= reached_at[entries[i].buffer] * count + slack);
		seen[entries[i].buffer] = true;
	}
}
