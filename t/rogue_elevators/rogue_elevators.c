/*
 * rogue_elevators.c
 *	  Elevators that break the contract, and registrations that do.
 */
#include "postgres.h"

#include "extension/bulk_io_elevator/bulk_io_elevator.h"

PG_MODULE_MAGIC;

static void
drop(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	memset(entries, 0, count / 2 * sizeof(BulkIOEntry));
}

static void
repeat(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	for (size_t i = 1; i < count; i++)
		entries[i] = entries[0];
}

/* Each page gets its neighbour's buffer. */
static void
scramble(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	for (size_t i = 1; i < count; i++)
	{
		uint32		buffer = entries[i].buffer;

		entries[i].buffer = entries[i - 1].buffer;
		entries[i - 1].buffer = buffer;
	}
}

static void
fail(BulkIOEntry *entries, size_t count, const BulkIOOrderOptions *options)
{
	drop(entries, count, options);
	elog(ERROR, "stuck between floors");
}

static const BulkIOElevator elevators[] = {
	{BULK_IO_ELEVATOR_API_VERSION, "drop", NULL, drop},
	{BULK_IO_ELEVATOR_API_VERSION, "repeat", NULL, repeat},
	{BULK_IO_ELEVATOR_API_VERSION, "scramble", NULL, scramble},
	{BULK_IO_ELEVATOR_API_VERSION, "fail", NULL, fail},

	{BULK_IO_ELEVATOR_API_VERSION, "sorted", NULL, fail},
	{BULK_IO_ELEVATOR_API_VERSION, "off", NULL, fail},
	{BULK_IO_ELEVATOR_API_VERSION, "Bad Name", NULL, fail},
	{BULK_IO_ELEVATOR_API_VERSION, "empty", NULL, NULL},
	{BULK_IO_ELEVATOR_API_VERSION + 1, "future", NULL, fail},
};

void
_PG_init(void)
{
	for (size_t i = 0; i < lengthof(elevators); i++)
		bulk_io_register_elevator(&elevators[i]);
}
