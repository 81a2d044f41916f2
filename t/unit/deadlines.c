/*
 * deadlines.c
 *	  The models behind the estimates, and the rules for the limits.
 */
#include "postgres.h"

#include <math.h>

#include "deadline/rules.h"
#include "deadline/wal_counts.h"
#include "property.h"

#define LOOK_MS 100

static bool
is_within(double value, double expected, double factor)
{
	return value <= expected * factor && value >= expected / factor;
}

static Terms
random_work(void)
{
	double		pages = random_between(64, 10000);

	return disk_work(pages, pages * random_between(0, 100) / 100);
}

/* From costs that are far off, batches of any mix teach those of any other. */
void
check_model(void)
{
	Terms		disk = {{random_between(1, 500) / 100.0}};
	Terms		costs = {{random_between(1, 500) / 100.0, random_between(1, 500) / 1000.0}};
	Terms		work = random_work();

	disk.of[DISK_FURTHER_PAGES] = disk.of[DISK_REQUESTS] / random_between(2, 20);
	model_learn(&costs, &work, model_time(&disk, &work), 1);
	REQUIRE(is_within(model_time(&costs, &work), model_time(&disk, &work), 1.02));

	for (int batch = 0; batch < 400; batch++)
	{
		work = random_work();
		model_learn(&costs, &work, model_time(&disk, &work) * random_between(95, 105) / 100, 0.5);
	}
	work = random_work();
	REQUIRE(is_within(model_time(&costs, &work), model_time(&disk, &work), 1.5));

	model_learn(&costs, &work, 0, 1);
	REQUIRE(isfinite(model_time(&costs, &work)) && model_time(&costs, &work) > 0);
}

/* A twentieth of the images tells how many pages there are, and in how many runs. */
void
check_wal_counts(void)
{
	static WalCounts counts;
	int			forks = random_between(1, 5);
	int			percent = random_between(5, 60);
	double		pages = 0;
	double		runs = 0;
	RecoveryWork work;

	memset(&counts, 0, sizeof(counts));
	for (int fork = 0; fork < forks; fork++)
	{
		int			first = random_between(0, 1000000);
		bool		follows = false;

		for (int block = first; block < first + 60000; block++)
		{
			bool		is_changed = random_between(1, 100) <= percent;

			pages += is_changed;
			runs += is_changed && !follows;
			follows = is_changed;
			if (is_changed && random_between(1, 20) == 1)
				wal_counts_add_page(&counts, fork, block, REFERENCE_IMAGE);
		}
	}

	work = wal_counts_work(&counts, 20, INT32_MAX, true);
	REQUIRE(is_within(work.closing.of[DISK_REQUESTS] + work.closing.of[DISK_FURTHER_PAGES], pages, 1.4));
	REQUIRE(is_within(work.closing.of[DISK_REQUESTS], runs, 1.4));
	REQUIRE(work.replay.of[REPLAY_READS] == 0 && work.spilled == 0);
}

/*
 * The estimate grows by "load" a millisecond.  A checkpoint takes as long as the
 * rules allow, but no less than it would flat out.
 */
void
check_cadence(void)
{
	double		limit = random_between(10, 60) * 1000;
	double		fixed = limit * random_between(0, 30) / 100;
	bool		is_keepable = random_between(0, 1);
	double		load = (is_keepable ? random_between(5, 50) : random_between(120, 300)) / 100.0;
	Cadence		cadence = {0};
	double		old = 0;
	double		recent = 0;
	double		began = 0;
	double		ended = 0;
	double		took = 0;
	int			checkpoints = 0;

	for (int now = LOOK_MS; now < 40 * limit; now += LOOK_MS)
	{
		double		estimate;

		/* No more than all the data can need writing. */
		recent = Min(recent + load * LOOK_MS, 2 * limit);
		estimate = fixed + old + recent;
		REQUIRE(!is_keepable || estimate <= limit);

		if (began != 0 && now - began >= old && estimate >= rules_finish_by(limit, fixed))
		{
			took = now - began;
			ended = now;
			old = began = 0;
			estimate = fixed + recent;
		}
		if (rules_want_checkpoint(&cadence, now, began != 0, limit, fixed, estimate))
		{
			REQUIRE(began == 0);
			REQUIRE(checkpoints == 0 || now - ended >= (is_keepable || checkpoints < 2 ? took / 2 : took) - LOOK_MS);
			checkpoints++;
			began = now;
			old = recent;
			recent = 0;
		}
	}
	REQUIRE(checkpoints > 1);
}

/*
 * Drops add a second or two to the estimate in each second, and their
 * checkpoints are quick.  No rest may then break a limit of a few seconds.
 */
void
check_short_limit(void)
{
	double		limit = random_between(30, 60) * 100;
	double		fixed = limit * random_between(0, 20) / 100;
	double		load = random_between(50, 200) / 100.0;
	Cadence		cadence = {0};
	double		old = 0;
	double		recent = 0;

	for (int now = LOOK_MS; now < 40 * limit; now += LOOK_MS)
	{
		recent += load * LOOK_MS;
		REQUIRE(fixed + old + recent <= limit);
		if (fixed + old + recent >= rules_finish_by(limit, fixed))
			old = 0;
		if (rules_want_checkpoint(&cadence, now, old > 0, limit, fixed, fixed + old + recent))
		{
			old = recent;
			recent = 0;
		}
	}
}

/* Addition i has the LSN 10 * i.  None after an LSN is missed, and few before it count. */
void
check_lsn_totals(void)
{
	static LsnTotals totals;
	const Terms one = {{1, 2}};
	int			count = random_between(0, 1 << random_between(1, 15));

	memset(&totals, 0, sizeof(totals));
	for (int i = 1; i <= count; i++)
		lsn_totals_add(&totals, 10 * (XLogRecPtr) i, &one);

	for (int query = 0; query < 10; query++)
	{
		int			later = random_between(0, count >> query);
		Terms		after = lsn_totals_after(&totals, 10 * (count - later) + random_between(0, 9));

		REQUIRE(after.of[0] >= later && after.of[0] <= later + later / 31.0);
		REQUIRE(after.of[1] == 2 * after.of[0]);
	}
}

/* An estimate that swings about the limit raises one alarm, and a brief excess none. */
void
check_risk(void)
{
	Risk		risk = {0};
	int			alarms = 0;
	int			now = LOOK_MS;
	int			period = random_between(5, 100);
	int			brief = random_between(1, 20);

	for (int look = 0; look < 1000; look++, now += LOOK_MS)
		REQUIRE(!rules_judge_risk(&risk, now, look < brief));
	for (int look = 0; look < 2000; look++, now += LOOK_MS)
		alarms += rules_judge_risk(&risk, now, look / period % 2);
	REQUIRE(alarms == 1 && risk.is_raised);

	for (int look = 0; look < 400; look++, now += LOOK_MS)
		REQUIRE(!rules_judge_risk(&risk, now, false));
	REQUIRE(!risk.is_raised);
}
