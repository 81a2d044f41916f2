/*
 * simulation.c
 *	  A volume, its clients and some writers under the controller, on a simulated clock.
 */
#include "postgres.h"

#include "property.h"
#include "simulation.h"

#define TICKS_PER_OBSERVATION 20

/* What the kernel queues for a writer that never waits. */
#define FLAT_OUT_REQUESTS 128
#define LONGEST_RUN_UNITS 8

static double latencies[MAX_LATENCIES];
static int	nlatencies;

static bool
happens(double per_ms)
{
	return per_ms > 0 && random_between(0, 999999) < per_ms * TICK_MS * 1000000;
}

static double
submit(Volume *volume, double now, double units)
{
	volume->requests_paid = Max(volume->requests_paid, now - volume->burst) + volume->per_request;
	volume->bytes_paid = Max(volume->bytes_paid, now - volume->burst) + units * volume->per_unit;
	return Max(now, Max(volume->requests_paid, volume->bytes_paid)) + volume->service;
}

/* Commits share a flush, which starts when the one before has ended. */
static void
tick_clients(Simulation *s)
{
	Waits	   *waits = &s->observation.of[s->signal];
	bool		arrives = happens(s->arrivals);
	bool		may_start = s->signal == SIGNAL_READS || s->flush_due <= s->now;

	waits->time += waits->ongoing * TICK_MS;
	for (int i = 0; i < s->clients && (arrives || waits->ongoing > 0); i++)
	{
		if (s->client_began[i] > 0 && s->client_due[i] <= s->now)
		{
			if (nlatencies < MAX_LATENCIES)
				latencies[nlatencies++] = s->now - s->client_began[i];
			s->client_began[i] = 0;
			waits->ongoing--;
			waits->ended++;
		}
		if (s->client_began[i] == 0 && arrives)
		{
			s->client_began[i] = s->now;
			s->client_due[i] = INFINITY;
			waits->ongoing++;
			arrives = s->arrivals * TICK_MS >= 1;
		}
		if (s->client_began[i] > 0 && isinf(s->client_due[i]) && may_start)
		{
			if (s->signal == SIGNAL_READS || s->flush_due <= s->now)
				s->flush_due = submit(&s->volume, s->now, 0.25) + (s->writer[0].in_flight > 0 ? s->penalty : 0);
			s->client_due[i] = s->flush_due;
		}
	}
}

/* Returns the units that reached the volume. */
static double
tick_writer(Simulation *s, Writer *writer)
{
	double		depth = s->yields ? controller_depth(&s->controller, 1) : ANY_DEPTH;
	double		units = s->dense ? Min(Max(floor(depth / 2), 1), LONGEST_RUN_UNITS) : 1;
	Report		report = {s->pressure, 0, depth == ANY_DEPTH ? 0 : TICK_MS,.weight = 1};

	units = Max(units, s->least_units);
	for (; writer->done < writer->sent && writer->due[writer->done % MAX_QUEUED] <= s->now; writer->done++)
	{
		report.work += writer->units[writer->done % MAX_QUEUED];
		writer->in_flight -= writer->units[writer->done % MAX_QUEUED];
		writer->rest_until = s->now + controller_rest(depth, writer->held);
		writer->held = 0;
	}
	writer->held += writer->in_flight > 0 ? TICK_MS : 0;

	while (depth > 0 && s->now >= writer->rest_until && writer->sent - writer->done < FLAT_OUT_REQUESTS &&
		   (writer->in_flight == 0 || writer->in_flight + units <= depth))
	{
		writer->due[writer->sent % MAX_QUEUED] = submit(&s->volume, s->now, s->dense ? units : 0.25);
		writer->units[writer->sent++ % MAX_QUEUED] = units;
		writer->in_flight += units;
	}

	report.in_flight = writer->in_flight;
	controller_report(&s->controller, &writer->interval, &report);
	writer->work += report.work;
	return report.work;
}

Simulation *
simulation_create(void)
{
	static Simulation simulation;
	Simulation *s = memset(&simulation, 0, sizeof(simulation));
	int			load = random_between(100, 800);
	double		iops = 500 << random_between(0, 5);

	s->volume.per_request = 1000 / iops;
	s->volume.per_unit = 1000.0 * UNIT_BYTES / (1024 * 1024) / (40 << random_between(0, 4));
	s->volume.service = random_between(3, 20) / 10.0;
	s->signal = random_between(0, 2) > 0 ? SIGNAL_COMMITS : SIGNAL_READS;
	s->arrivals = Min(iops / 4, load) / 1000;
	s->clients = 16;
	s->writers = 1;
	s->dense = random_between(0, 1);
	s->yields = true;
	s->pressure = PRESSURE_HURRIED;

	s->now = s->volume.requests_paid = s->volume.bytes_paid = 1e6;
	controller_restart(&s->controller, s->now, &s->observation);
	controller_expect_clients(&s->controller, s->now);
	return s;
}

Outcome
simulation_run(Simulation *s, double ms)
{
	Outcome		outcome = {0};

	nlatencies = 0;
	for (int tick = 0; tick < ms / TICK_MS; tick++)
	{
		s->now += TICK_MS;
		if (happens(s->stalls))
			s->volume.requests_paid = Max(s->volume.requests_paid, s->now) + random_between(1, 30);

		tick_clients(s);
		for (int i = 0; i < s->writers; i++)
			outcome.speed += tick_writer(s, &s->writer[i]) / ms;
		if (tick % TICKS_PER_OBSERVATION == 0)
			controller_observe(&s->controller, s->now, &s->observation);
	}

	if (nlatencies > 0)
	{
		qsort(latencies, nlatencies, sizeof(double), compare_times);
		outcome.median = latencies[nlatencies / 2];
		outcome.p99 = latencies[nlatencies * 99 / 100];
	}
	return outcome;
}

Outcome
simulation_try_flat_out(const Simulation *simulation, double ms)
{
	Simulation	copy = *simulation;

	copy.yields = false;
	return simulation_run(&copy, ms);
}

Outcome
simulation_try_baseline(const Simulation *simulation, double ms)
{
	Simulation	copy = *simulation;

	copy.writers = 0;
	copy.penalty = 0;
	(void) simulation_run(&copy, 500);
	return simulation_run(&copy, ms);
}
