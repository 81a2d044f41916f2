/*
 * order_counter.h
 *	  Counts how each write relates to the one before it.
 */
#ifndef BULK_IO_ORDER_COUNTER_H
#define BULK_IO_ORDER_COUNTER_H

#include "elevator/bulk_io_elevator.h"
#include "stats/records.h"

typedef struct OrderCounter
{
	OrderCounts counts;
	Oid			last_tablespace;
	struct heads_hash *heads;
} OrderCounter;

/* Allocates in the current memory context, per tablespace. */
extern void order_counter_init(OrderCounter *counter);
extern void order_counter_add(OrderCounter *counter, const BulkIOEntry *first, int blocks);

#endif							/* BULK_IO_ORDER_COUNTER_H */
