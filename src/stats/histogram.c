/*
 * histogram.c
 *	  Latency percentiles in fixed memory.
 *
 * A bucket is named by the magnitude and the leading bits of a time in
 * microseconds, much like a floating-point number.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "stats/histogram.h"

#define STEPS (1 << HISTOGRAM_STEP_BITS)

static uint32
bucket_of(uint32 usecs)
{
	int			shift = usecs < STEPS ? 0 : pg_leftmost_one_pos32(usecs) - HISTOGRAM_STEP_BITS;

	return shift * STEPS + (usecs >> shift);
}

static double
middle_of(int bucket)
{
	int			shift = Max(bucket / STEPS - 1, 0);

	return (bucket - shift * STEPS + 0.5) * (1 << shift) / 1000;
}

void
histogram_add(Histogram *histogram, double ms)
{
	histogram->buckets[bucket_of((uint32) Min(ms * 1000, (double) PG_UINT32_MAX))]++;
	histogram->count++;
	histogram->max = Max(histogram->max, ms);
}

static double
percentile(const Histogram *histogram, int percent)
{
	int64		seen = 0;
	int			bucket = 0;

	while ((seen += histogram->buckets[bucket]) * 100 < histogram->count * percent)
		bucket++;
	return Min(middle_of(bucket), histogram->max);
}

Latency
histogram_summarize(const Histogram *histogram)
{
	Latency		latency = {NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED};

	if (histogram->count > 0)
	{
		latency.p50 = percentile(histogram, 50);
		latency.p95 = percentile(histogram, 95);
		latency.p99 = percentile(histogram, 99);
		latency.max = histogram->max;
	}
	return latency;
}
