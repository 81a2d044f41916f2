/*
 * histogram.h
 *	  Latency percentiles in fixed memory.
 */
#ifndef BULK_IO_HISTOGRAM_H
#define BULK_IO_HISTOGRAM_H

#include "stats/records.h"

#define HISTOGRAM_STEP_BITS 6	/* 64 buckets to each power of two */
#define HISTOGRAM_BUCKETS ((32 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

/* Good to within 2% or 1 microsecond.  All zeroes is empty. */
typedef struct Histogram
{
	int64		count;
	double		max;
	uint32		buckets[HISTOGRAM_BUCKETS];
} Histogram;

extern void histogram_add(Histogram *histogram, double ms);
extern Latency histogram_summarize(const Histogram *histogram);

/* Four to each power of two, from 16 microseconds to a minute. */
#define WAIT_STEP_BITS 2
#define WAIT_BUCKETS 84

/*
 * A coarser one, small enough to keep for each second.  Its percentiles are
 * within a quarter, and mostly within a few percent.  It is stored on disk.
 */
typedef struct WaitSummary
{
	int64		count;			/* including the waits that were not timed */
	double		time;
	double		longest;		/* 0 if none was seen */
	uint32		buckets[WAIT_BUCKETS];
} WaitSummary;

/* For sums over any span. */
typedef struct WaitTotals
{
	int64		count;
	double		time;
	double		longest;
	int64		buckets[WAIT_BUCKETS];
} WaitTotals;

extern int	wait_bucket_of(double ms);

/* The bucket's waits are shorter than this, except for the last bucket's. */
extern double wait_bucket_end(int bucket);

extern void wait_summary_add(WaitSummary *sum, const WaitSummary *more);
extern void wait_totals_add(WaitTotals *totals, const WaitSummary *more);

/* NOT_OBSERVED if no wait was timed. */
extern double wait_totals_percentile(const WaitTotals *totals, int percent);

#endif							/* BULK_IO_HISTOGRAM_H */
