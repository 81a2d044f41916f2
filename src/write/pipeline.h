/*
 * pipeline.h
 *	  Collect, order, merge, pace, write and count: what every source shares.
 */
#ifndef BULK_IO_PIPELINE_H
#define BULK_IO_PIPELINE_H

#include "stats/breakdown.h"
#include "stats/order_counter.h"
#include "write/ceiling.h"
#include "write/scan.h"
#include "write/writer.h"

typedef struct Pipeline Pipeline;

/* A source's say in the pace. */
typedef struct Pacer
{
	/*
	 * How long to wait now, given what the ceilings ask for.  Writes may be
	 * in flight.  NULL follows the ceilings.
	 */
	double		(*delay) (Pipeline *pipeline, double ceiling_delay);

	/*
	 * Sleep for at most "ms", which may be 0, and see to the process's other
	 * duties.  Called at least ten times a second, with no buffer held.
	 */
	void		(*pause) (Pipeline *pipeline, double ms);
} Pacer;

struct Pipeline
{
	Settings	settings;		/* the pacer may change the rates */
	const Pacer *pacer;
	WriteRecord *record;
	Breakdown  *breakdown;		/* optional */

	bool		stopped;		/* the pacer may set this, to write no more */
	int			max_pins;
	int64		done;			/* entries written or passed over */
	double		paused_at;
	Ceiling		ceiling;
	OrderCounter order;
	Histogram	latency;
};

/*
 * The caller has set the first four fields and zeroed the rest, and likewise
 * "options" but for its engine, depth and latency.  Allocates in the current
 * memory context.
 */
extern void pipeline_begin(Pipeline *pipeline, WriterOptions options);

/* Continue the scan into "entries" and order them; return how many. */
extern int	pipeline_plan(Pipeline *pipeline, PoolScan *scan, BulkIOEntry *entries, int capacity);

/* Wait until the next write is due. */
extern void pipeline_pace(Pipeline *pipeline);

/* Leaves no write in flight. */
extern void pipeline_write(Pipeline *pipeline, const BulkIOEntry *entries, int count);
extern void pipeline_end(Pipeline *pipeline);

/* The longest write under these settings. */
extern int	pipeline_max_run(const Settings *chosen, int max_pins);

#endif							/* BULK_IO_PIPELINE_H */
