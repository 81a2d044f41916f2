/*
 * bulk_work.c
 *	  The allowance keeps its rate, and the controller finds the rate that the clients can bear.
 */
#include "postgres.h"

#include "pace/controller.h"
#include "property.h"

#define WORKERS 3

/* Several pieces of work together get the rate, each its turn, and nobody waits for long. */
void
check_allowance(void)
{
	Allowance	allowance = {.rate = random_between(1, 400) / 100.0};
	double		tickets[WORKERS] = {0};
	double		turns[WORKERS] = {0};
	double		slice = random_between(4, 64);
	double		done = 0;
	const int	end = 20000;

	for (int now = 1; now <= end; now++)
	{
		for (int i = 0; i < WORKERS; i++)
		{
			double		delay = allowance_delay(&allowance, now, tickets[i]);

			REQUIRE(delay >= 0 && delay <= LONGEST_DEBT_MS * 1.001);
			if (delay > 0)
				continue;
			tickets[i] = allowance_charge(&allowance, now, slice);
			done += slice;
			turns[i]++;
		}
	}
	REQUIRE(done >= 0.95 * allowance.rate * end);
	if (WORKERS * slice < allowance.rate * LONGEST_DEBT_MS)
		REQUIRE(done <= allowance.rate * (end + 10) + WORKERS * slice);
	REQUIRE(fabs(turns[0] - turns[WORKERS - 1]) <= 2);
}

/*
 * A commit ends every five milliseconds, and takes longer as the work fills the
 * device.  The work must get at least half of a device, or all that it wants of
 * a fast one, and must never swamp it for long.
 */
void
check_controller_bulk_work(void)
{
	double		capacity = random_between(10, 3000) / 100.0;
	double		wanted = random_between(0, 1) ? capacity * 3 : capacity / 4;
	double		baseline = random_between(5, 30) / 10.0;
	Controller	controller = {0};
	Observation observation = {0};
	uint64		interval = 0;
	double		ticket = 0;
	double		load = 0;
	double		done = 0;
	double		waited = 0;
	const int	settled = 5000;
	const int	end = 25000;

	controller.baseline[SIGNAL_COMMITS] = baseline;
	controller_restart(&controller, 0, &observation);
	controller_expect_clients(&controller, 0);
	for (int now = 1; now <= end; now++)
	{
		bool		is_held = allowance_delay(&controller.allowance, now, ticket) > 0;
		double		units = is_held || controller.stage != STAGE_WRITING ? 0 : wanted;
		Report		report = {.bulk_work = units,.bulk_held = is_held,.has_bulk = true};
		double		latency;

		if (units > 0)
			ticket = allowance_charge(&controller.allowance, now, units);
		load += (units / capacity - load) / 8;
		latency = baseline / Max(1 - load, 0.02);
		observation.of[SIGNAL_COMMITS].ended += 0.2;
		observation.of[SIGNAL_COMMITS].time += 0.2 * latency;
		controller_report(&controller, &interval, &report);
		controller_observe(&controller, now, &observation);
		done += now > settled ? units : 0;
		waited += now > settled ? latency : 0;
	}
	REQUIRE(done / (end - settled) >= (wanted < capacity ? 0.97 * wanted : 0.45 * capacity));
	REQUIRE(waited / (end - settled) <= 4 * baseline + 6);
}
