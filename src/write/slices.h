/*
 * slices.h
 *	  An order for a writer that has to stay ahead of core.
 */
#ifndef BULK_IO_SLICES_H
#define BULK_IO_SLICES_H

#include "elevator/bulk_io_elevator.h"

/*
 * A list is cut into so many slices, unless they would be smaller than this.
 */
#define SLICES 32
#define SMALLEST_SLICE 256

/*
 * As elevator_order(), but the elevator orders each slice by itself.  If it
 * returns false, the entries must be collected again.
 */
extern bool slices_order(const BulkIOElevator *elevator, BulkIOEntry *entries, size_t count,
						 BulkIOOrderOptions options);

#endif							/* BULK_IO_SLICES_H */
