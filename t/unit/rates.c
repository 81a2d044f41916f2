/*
 * rates.c
 *	  The ceilings, the latency histogram and the cleaner's lead, on a
 *	  simulated clock.
 */
#include "postgres.h"

#include <math.h>

#include "cleaning/cleaner.h"
#include "pace/ceiling.h"
#include "property.h"
#include "stats/histogram.h"

#define MAX_WRITES 4000
#define WINDOW_MS 2000.0

void
check_ceiling(void)
{
	static double times[MAX_WRITES];
	static int	sizes[MAX_WRITES];
	int			kinds = random_between(1, 3);
	Rates		rates = {0, kinds & 1 ? 128 << random_between(0, 11) : 0, kinds & 2 ? random_between(20, 1000) : 0};
	bool		stalls = random_between(0, 1);
	Ceiling		ceiling = {0};
	Amount		amount = {.writes = 1};
	double		now = 0;
	double		kb = 0;
	double		busy = 0;
	int			first = 0;

	for (int i = 0; i < MAX_WRITES; i++)
	{
		double		delay = ceiling_delay(&ceiling, &rates, now, ceiling.charged);

		/* Sleeps overrun, and a stall must not buy a burst. */
		now += delay > 0 ? delay + random_between(0, 3) : 0;
		now += stalls && random_between(0, 300) == 0 ? 5000 : 0;
		times[i] = now;
		sizes[i] = random_between(1, ceiling_max_run(&rates)) * (BLCKSZ / 1024);
		amount.kb = sizes[i];
		ceiling_charge(&ceiling, &rates, now, amount);
		busy += Max(rates.max_kb ? sizes[i] * 1000.0 / rates.max_kb : 0,
					rates.max_iops ? 1000.0 / rates.max_iops : 0);

		for (kb += sizes[i]; times[first] <= now - WINDOW_MS; first++)
			kb -= sizes[first];
		REQUIRE(rates.max_kb == 0 || kb <= rates.max_kb * 2 * 1.05);
		REQUIRE(rates.max_iops == 0 || i - first + 1 <= rates.max_iops * 2 * 1.05);
	}

	/* Nor is it any slower than it must be. */
	REQUIRE(stalls || now <= busy * 1.01);

	rates.max_kb = rates.max_iops = 0;
	REQUIRE(ceiling_delay(&ceiling, &rates, now, ceiling.charged) == 0);
}

/* Writers that share a ceiling keep under it together, and none starves. */
void
check_shared_ceiling(void)
{
	Rates		rates = {0, 1024 << random_between(0, 7), 0};
	int			writers = random_between(2, 4);
	Ceiling		ceiling = {0};
	Amount		tickets[4] = {0};
	double		wakes[4] = {0};
	double		kb[4] = {0};
	double		now = 0;

	while (now < 10 * WINDOW_MS)
	{
		int			next = 0;
		double		delay;

		for (int i = 1; i < writers; i++)
			next = wakes[i] < wakes[next] ? i : next;
		now = wakes[next];

		delay = ceiling_delay(&ceiling, &rates, now, tickets[next]);
		wakes[next] = now + (delay > 0 ? delay + random_between(0, 3) : 0.01);
		if (delay == 0)
		{
			Amount		amount = {random_between(1, ceiling_max_run(&rates)) * (BLCKSZ / 1024.0), 1};

			ceiling_charge(&ceiling, &rates, now, amount);
			tickets[next] = ceiling.charged;
			kb[next] += amount.kb;
		}
	}

	REQUIRE(fabs(ceiling.charged.kb / (rates.max_kb * now / 1000) - 1) < 0.02);
	for (int i = 0; i < writers; i++)
		REQUIRE(kb[i] > ceiling.charged.kb / writers / 2);
}

static bool
is_percentile(double reported, const double *sorted, int count, int percent)
{
	double		exact = sorted[(count * percent + 99) / 100 - 1];

	return fabs(reported - exact) <= Max(exact * 0.02, 0.001);
}

void
check_histogram(void)
{
	static double times[MAX_WRITES];
	Histogram	histogram = {0};
	int			count = random_between(1, 1 << random_between(0, 11));
	int			magnitude = random_between(0, 30);
	Latency		latency;

	REQUIRE(histogram_summarize(&histogram).p50 == NOT_OBSERVED);
	for (int i = 0; i < count; i++)
	{
		times[i] = random_between(0, 1 << random_between(0, magnitude)) / 700.0;
		histogram_add(&histogram, times[i]);
	}
	qsort(times, count, sizeof(double), compare_times);

	latency = histogram_summarize(&histogram);
	REQUIRE(is_percentile(latency.p50, times, count, 50));
	REQUIRE(is_percentile(latency.p95, times, count, 95));
	REQUIRE(is_percentile(latency.p99, times, count, 99));
	REQUIRE(latency.max == times[count - 1]);
}

void
check_cleaner_lead(void)
{
	int			pool = 16 << random_between(0, 20);
	int			tick = random_between(100, 120);
	int			moved = random_between(1, 5000);
	int			burst = moved * random_between(2, 20);
	double		steady = moved * 1000.0 / tick;
	double		demand;

	/* A step is followed at once, and held. */
	demand = cleaner_demand(0, moved, tick);
	REQUIRE(demand == steady && cleaner_demand(demand, moved, tick) == steady);

	/* So is a burst, and the lead covers it. */
	demand = cleaner_demand(demand, burst, tick);
	REQUIRE(demand == burst * 1000.0 / tick);
	REQUIRE(cleaner_lead_for(demand, CLEANER_LEAD_MS, pool) >= Min(burst, pool / 2));

	/* Afterwards it falls smoothly, to the steady rate and no lower. */
	for (int elapsed = 0; elapsed < 20000; elapsed += tick)
	{
		double		next = cleaner_demand(demand, moved, tick);

		REQUIRE(next <= demand && next >= demand * 0.94 && next >= steady);
		demand = next;
	}
	REQUIRE(demand <= steady * 1.01);

	/* When idle it dies away, yet a lead remains. */
	demand = cleaner_demand(demand, 0, 60000);
	REQUIRE(demand < 1);
	REQUIRE(cleaner_lead_for(demand, CLEANER_LEAD_MS, pool) >= 1 && cleaner_lead_for(1e12, CLEANER_LEAD_MS, pool) <= pool / 2);
	REQUIRE(cleaner_poll_interval(demand, cleaner_lead_for(demand, CLEANER_LEAD_MS, pool)) >=
			cleaner_poll_interval(steady, cleaner_lead_for(steady, CLEANER_LEAD_MS, pool)));

	/* Two readings at the same instant are no flood. */
	REQUIRE(cleaner_demand(0, 1, 0) <= 10);
}
