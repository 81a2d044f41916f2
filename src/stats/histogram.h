/*
 * histogram.h
 *	  Latency percentiles in fixed memory, to within 2% or 1 microsecond.
 */
#ifndef BULK_IO_HISTOGRAM_H
#define BULK_IO_HISTOGRAM_H

#include "stats/records.h"

#define HISTOGRAM_STEP_BITS 6	/* 64 buckets to each power of two */
#define HISTOGRAM_BUCKETS ((32 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

/* All zeroes is empty. */
typedef struct Histogram
{
	int64		count;
	double		max;
	uint32		buckets[HISTOGRAM_BUCKETS];
} Histogram;

extern void histogram_add(Histogram *histogram, double ms);
extern Latency histogram_summarize(const Histogram *histogram);

#endif							/* BULK_IO_HISTOGRAM_H */
