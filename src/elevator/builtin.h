/*
 * builtin.h
 *	  The built-in elevators: pure functions that allocate nothing.
 */
#ifndef BULK_IO_BUILTIN_H
#define BULK_IO_BUILTIN_H

#include "elevator/bulk_io_elevator.h"

#define PARTITION_SLOTS 64
#define PARTITION_CHUNK_BLOCKS 128

extern const BulkIOElevator fifo_elevator;
extern const BulkIOElevator sorted_elevator;
extern const BulkIOElevator tablespace_rr_elevator;
extern const BulkIOElevator partitioned_elevator;

extern uint32 partition_of(const BulkIOEntry *entry, int partitions);

static inline uint32
partition_of_slot(uint32 slot, int partitions)
{
	return slot * partitions / PARTITION_SLOTS;
}

#endif							/* BULK_IO_BUILTIN_H */
