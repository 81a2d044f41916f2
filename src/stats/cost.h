/*
 * cost.h
 *	  Estimates of how long writing will take, from how long it took.
 */
#ifndef BULK_IO_COST_H
#define BULK_IO_COST_H

#include "base/settings.h"
#include "stats/records.h"

/*
 * Add a finished record to the summary's costs, unless it wrote too little to
 * judge by.  "yielded" is the part of its sleep_time spent giving way to
 * clients, and "yielded_in_writing" the part of that in the write phase.
 */
extern void cost_learn(Summary *summary, const WriteRecord *record, double yielded, double yielded_in_writing);

/* The best measurement at hand; its "buffers" is 0 if there is none. */
extern WriteCost cost_best(const Summary *summary);

/* Time to write so many buffers at that cost, under the ceilings in "rates". */
extern double cost_of_writing(const WriteCost *cost, const Rates *rates, double buffers);

/* Time for the rest: mostly the sync phase, and recycling WAL. */
extern double cost_of_syncing(const WriteCost *cost, double buffers);

#endif							/* BULK_IO_COST_H */
