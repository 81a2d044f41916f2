/*
 * simulation.c
 *	  A volume, its clients and its controller's writers, on a simulated clock.
 */
#include "postgres.h"

#include "property.h"
#include "simulation.h"

/* Between the governor's observations, while somebody writes and otherwise. */
#define STEERING_MS 2
#define WATCHING_MS 100

/* What the kernel queues for a writer that never waits. */
#define FLAT_OUT_REQUESTS 128
#define LONGEST_RUN_UNITS 8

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
	Waits	   *waits = &s->waits;
	bool		arrives = happens(s->arrivals);
	bool		may_start = s->signal == SIGNAL_READS || s->flush_due <= s->now;

	waits->time += waits->ongoing * TICK_MS;
	for (int i = 0; i < s->clients && (arrives || waits->ongoing > 0); i++)
	{
		if (s->client_began[i] > 0 && s->client_due[i] <= s->now)
		{
			if (s->nlatencies < MAX_LATENCIES)
				s->latencies[s->nlatencies++] = s->now - s->client_began[i];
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
	double		depth = s->yields ? controller_depth(&s->controller, writer->weight) : ANY_DEPTH;
	double		units = s->dense ? Min(Max(floor(2 * depth) / 4, 1), LONGEST_RUN_UNITS) : 1;
	Report		report = {s->pressure, 0, depth == ANY_DEPTH ? 0 : TICK_MS,.weight = writer->weight};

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

/* As in pace/clients.c, commits are timed and reads are sampled. */
static void
sample_clients(Simulation *s)
{
	Waits	   *seen = &s->observation.of[s->signal];

	if (s->signal == SIGNAL_COMMITS)
		*seen = s->waits;
	else
		waits_add_sample(seen, s->now - s->observed, s->waits.ended - s->ended_when_observed, s->waits.ongoing);
	s->ended_when_observed = s->waits.ended;
	s->observed = s->now;
}

static void
tick(Simulation *s)
{
	s->now += TICK_MS;
	if (happens(s->stalls))
		s->volume.requests_paid = Max(s->volume.requests_paid, s->now) + random_between(1, 30);

	tick_clients(s);
	for (int i = 0; i < s->writers; i++)
		s->work += tick_writer(s, &s->writer[i]);

	if (s->now - s->observed < (s->writers > 0 ? STEERING_MS : WATCHING_MS) - TICK_MS / 2)
		return;
	sample_clients(s);
	controller_watch(&s->controller, s->now, &s->observation);
	if (s->writers > 0)
		controller_observe(&s->controller, s->now, &s->observation);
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
	s->dense = random_between(0, 1);
	s->yields = true;
	s->pressure = PRESSURE_HURRIED;
	for (int i = 0; i < MAX_WRITERS; i++)
		s->writer[i].weight = 1;

	s->now = s->observed = s->volume.requests_paid = s->volume.bytes_paid = 1e6;
	simulation_start_writers(s, 1);
	return s;
}

void
simulation_allow_burst(Simulation *s, double ms)
{
	s->volume.burst = ms;
	s->volume.requests_paid = s->volume.bytes_paid = s->now - ms;
}

void
simulation_start_writers(Simulation *s, int writers)
{
	s->writers = writers;
	controller_restart(&s->controller, s->now, &s->observation);
	controller_expect_clients(&s->controller, s->now);
}

/* Sum up the run, and clear its figures for the next. */
static Outcome
end_run(Simulation *s, double ms)
{
	Outcome		outcome = {.speed = s->work / ms};
	int			count = s->nlatencies;

	if (count > 0)
	{
		qsort(s->latencies, count, sizeof(double), compare_times);
		outcome.median = s->latencies[count / 2];
		outcome.p99 = s->latencies[count * 99 / 100];
	}
	for (int i = 0; i < count; i++)
		outcome.mean += s->latencies[i] / count;
	s->work = s->nlatencies = 0;
	return outcome;
}

Outcome
simulation_run(Simulation *s, double ms)
{
	for (int i = 0; i < ms / TICK_MS; i++)
		tick(s);
	return end_run(s, ms);
}

Outcome
simulation_run_pair(Simulation *first, Simulation *second, double ms)
{
	for (int i = 0; i < ms / TICK_MS; i++)
	{
		first->observation.of[second->signal] = second->observation.of[second->signal];
		second->observation.of[first->signal] = first->observation.of[first->signal];
		tick(first);
		tick(second);
	}
	(void) end_run(second, ms);
	return end_run(first, ms);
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
