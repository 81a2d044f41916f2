/*
 * stalls.c
 *	  The clients' percentiles are near the true ones, and nobody is blamed for a slow disk.
 */
#include "postgres.h"

#include <math.h>

#include "property.h"
#include "stalls/cause.h"
#include "stats/histogram.h"

#define MOST_WAITS 2000

void
check_wait_summary(void)
{
	static double waits[MOST_WAITS];
	int			count = random_between(1, MOST_WAITS);
	WaitSummary halves[2] = {0};
	WaitTotals	totals = {0};

	REQUIRE(wait_totals_percentile(&totals, 50) == NOT_OBSERVED);
	for (int i = 0; i < count; i++)
	{
		WaitSummary one = {.count = 1,.longest = exp2(random_between(-3000, 15000) / 1000.0)};
		int			bucket = wait_bucket_of(one.longest);

		REQUIRE(one.longest <= wait_bucket_end(bucket) * 1.0001 && one.longest >= wait_bucket_end(bucket - 1) * 0.9999);
		waits[i] = one.longest;
		one.buckets[bucket] = 1;
		wait_summary_add(&halves[i % 2], &one);
	}
	wait_totals_add(&totals, &halves[0]);
	wait_totals_add(&totals, &halves[1]);
	qsort(waits, count, sizeof(double), compare_times);

	REQUIRE(totals.count == count && totals.longest == waits[count - 1]);
	for (int percent = 50; percent < 100; percent += 49)
	{
		double		ratio = wait_totals_percentile(&totals, percent) / waits[(count * percent + 99) / 100 - 1];

		REQUIRE(ratio >= 0.79 && ratio <= 1.26);
	}
	REQUIRE(wait_bucket_of(1e12) == WAIT_BUCKETS - 1);
}

/* Each suspect has been seen at work, and has sent a little. */
static Evidence
innocent_crowd(void)
{
	Evidence	evidence = {.duration = random_between(50, 10000),.unit_time = random_between(2, 100) / 10.0};
	double		enough = evidence.duration / evidence.unit_time;

	evidence.held_time = evidence.duration;
	evidence.commit_time = 10 * evidence.duration;
	evidence.standby_time = evidence.commit_time * random_between(0, 40) / 100;
	evidence.checkpoint_units = enough * random_between(0, 30) / 100;
	evidence.work_units = enough * random_between(0, 30) / 100;
	evidence.cache_units = enough * random_between(0, 30) / 100;
	evidence.wal_file_units = enough * random_between(0, 30) / 100;
	evidence.wal_file_time = evidence.duration * random_between(0, 100) / 100;
	evidence.checkpoint_synced = random_between(0, 1);
	evidence.work_synced = random_between(0, 1);
	return evidence;
}

void
check_causes(void)
{
	const Evidence crowd = innocent_crowd();
	const Evidence nothing = {.unit_time = crowd.unit_time};
	double		much = crowd.duration / crowd.unit_time * random_between(1, 20);
	Evidence	evidence = crowd;

	REQUIRE(cause_of(&nothing) == CULPRIT_NONE);
	REQUIRE(cause_of(&evidence) == CULPRIT_NONE);
	evidence.standby_time = 0.9 * evidence.commit_time;
	REQUIRE(cause_of(&evidence) == CULPRIT_STANDBY);

	evidence = crowd;
	evidence.checkpoint_units = much;
	REQUIRE(cause_of(&evidence) == CULPRIT_CHECKPOINT);

	evidence = crowd;
	evidence.cache_units = much;
	REQUIRE(cause_of(&evidence) == (crowd.checkpoint_synced ? CULPRIT_CHECKPOINT : crowd.work_synced ? CULPRIT_WORK : CULPRIT_FLUSHER));

	evidence = crowd;
	evidence.wal_file_units = much;
	evidence.wal_file_time = evidence.duration;
	REQUIRE(cause_of(&evidence) == CULPRIT_WAL_FILE);
	evidence.work_units = much;
	REQUIRE(cause_of(&evidence) == CULPRIT_WORK);
}
