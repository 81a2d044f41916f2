/*
 * histogram.c
 *	  Latency percentiles in fixed memory.
 *
 * A bucket is named by the magnitude and the leading bits of a time in
 * ticks, much like a floating-point number.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "stats/histogram.h"

#define TICK_MS 0.001
#define WAIT_TICK_MS 0.016

static int
bucket_of(double ticks, int step_bits)
{
	uint32		whole = (uint32) Min(ticks, (double) PG_UINT32_MAX);
	int			shift = whole < 1U << step_bits ? 0 : pg_leftmost_one_pos32(whole) - step_bits;

	return (shift << step_bits) + (int) (whole >> shift);
}

/* The ticks at this share of the way through a bucket. */
static double
place_in(int bucket, double share, int step_bits)
{
	int			shift = Max((bucket >> step_bits) - 1, 0);

	return (bucket - (shift << step_bits) + share) * (1 << shift);
}

void
histogram_add(Histogram *histogram, double ms)
{
	histogram->buckets[bucket_of(ms / TICK_MS, HISTOGRAM_STEP_BITS)]++;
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
	return Min(place_in(bucket, 0.5, HISTOGRAM_STEP_BITS) * TICK_MS, histogram->max);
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

int
wait_bucket_of(double ms)
{
	int			bucket = bucket_of(ms / WAIT_TICK_MS, WAIT_STEP_BITS);

	return Min(bucket, WAIT_BUCKETS - 1);
}

double
wait_bucket_end(int bucket)
{
	return place_in(bucket, 1, WAIT_STEP_BITS) * WAIT_TICK_MS;
}

void
wait_summary_add(WaitSummary *sum, const WaitSummary *more)
{
	sum->count += more->count;
	sum->time += more->time;
	sum->longest = Max(sum->longest, more->longest);
	for (int i = 0; i < WAIT_BUCKETS; i++)
		sum->buckets[i] += more->buckets[i];
}

void
wait_totals_add(WaitTotals *totals, const WaitSummary *more)
{
	totals->count += more->count;
	totals->time += more->time;
	totals->longest = Max(totals->longest, more->longest);
	for (int i = 0; i < WAIT_BUCKETS; i++)
		totals->buckets[i] += more->buckets[i];
}

double
wait_totals_percentile(const WaitTotals *totals, int percent)
{
	double		rank = 0;

	for (int i = 0; i < WAIT_BUCKETS; i++)
		rank += (double) totals->buckets[i] * percent / 100;
	for (int i = 0; i < WAIT_BUCKETS && rank > 0; rank -= (double) totals->buckets[i++])
	{
		double		place;

		if (rank > (double) totals->buckets[i])
			continue;
		place = place_in(i, rank / (double) totals->buckets[i], WAIT_STEP_BITS) * WAIT_TICK_MS;
		return totals->longest > 0 ? Min(place, totals->longest) : place;
	}
	return NOT_OBSERVED;
}
