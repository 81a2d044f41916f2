/*
 * pipeline.h
 *	  Collect, order, merge, pace, write and count: what every source shares.
 */
#ifndef BULK_IO_PIPELINE_H
#define BULK_IO_PIPELINE_H

#include "stats/breakdown.h"
#include "stats/order_counter.h"
#include "write/pacer.h"
#include "write/scan.h"
#include "write/writer.h"

typedef struct Pipeline
{
	Settings	settings;		/* but the pacer's rates apply */
	Pacer	   *pacer;			/* begun already */
	WriteRecord *record;
	Breakdown  *breakdown;		/* optional */
	bool		ahead_of_core;	/* order as slices.h says */

	int			max_pins;
	const int  *flush_after;	/* the source's setting */
	int			writers_flush_after;	/* 0 while we start the writeback */
	int64		done;			/* entries written or passed over */
	OrderCounter order;
	Histogram	latency;
} Pipeline;

/*
 * The caller has set the first five fields and zeroed the rest, and likewise
 * "options" but for its engine, depth and latency.  Allocates in the current
 * memory context.
 */
extern void pipeline_begin(Pipeline *pipeline, WriterOptions options);

/* Continue the scan into "entries" and order them; return how many. */
extern int	pipeline_plan(Pipeline *pipeline, PoolScan *scan, BulkIOEntry *entries, int capacity);

/* Leaves no write in flight. */
extern void pipeline_write(Pipeline *pipeline, const BulkIOEntry *entries, int count);
extern void pipeline_end(Pipeline *pipeline);

/* In its place, as writer_give_up().  Needs only the record to have been set. */
extern void pipeline_give_up(Pipeline *pipeline);

/* The longest write under these settings and, unless NULL, ceilings. */
extern int	pipeline_max_run(const Settings *chosen, const Rates *rates, int max_pins);

#endif							/* BULK_IO_PIPELINE_H */
