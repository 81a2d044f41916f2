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

/* The fallback of work that bulk_io.enabled has stopped or prevented. */
#define FALLBACK_DISABLED "\"bulk_io.enabled\" was off."

typedef struct Pipeline
{
	Settings	settings;		/* but the pacer's rates apply */
	Pacer	   *pacer;			/* begun already */
	WriteRecord *record;
	Breakdown  *breakdown;		/* optional */
	bool		ahead_of_core;	/* order as slices.h says */
	bool		may_give_up;	/* as for the writer */

	bool		has_given_up;	/* known once it has ended */
	int			max_pins;
	const int  *flush_after;	/* the source's setting */
	int			writers_flush_after;	/* 0 while we start the writeback */
	int64		done;			/* entries written or passed over */
	OrderCounter order;
	Histogram	latency;
} Pipeline;

/*
 * The caller has set the first six fields and zeroed the rest, and likewise
 * "options" but for its engine, depth and latency.  Allocates in the current
 * memory context.
 */
extern void pipeline_begin(Pipeline *pipeline, WriterOptions options);

/*
 * Continue the scan into "entries", order them, and return how many there are.
 * If the elevator fails, they are collected again, and the default elevator
 * takes over for the rest of the pipeline.
 */
extern int	pipeline_plan(Pipeline *pipeline, PoolScan *scan, BulkIOEntry *entries, int capacity);

/*
 * Write those of the entries that still need it, at the pacer's pace, and
 * return early if the pacer is stopped or the writer gives up.  This may wait as
 * pacer_wait() and writer_write() do.  No buffer is held on return, though writeback may still
 * be in flight.
 */
extern void pipeline_write(Pipeline *pipeline, const BulkIOEntry *entries, int count);

/* End the writer, wait for tracked writeback, and fill in the record. */
extern void pipeline_end(Pipeline *pipeline);

/* Only fill in the record, for a pipeline that an error is ending. */
extern void pipeline_record_unfinished(Pipeline *pipeline);

/* The longest write under these settings and, unless NULL, ceilings. */
extern int	pipeline_max_run(const Settings *chosen, const Rates *rates, int max_pins);

#endif							/* BULK_IO_PIPELINE_H */
