/*
 * fifo.c
 *	  Buffer pool order, as PostgreSQL wrote before 9.6.
 */
#include "postgres.h"

#include "elevator/builtin.h"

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
