/*
 * controller.c
 *	  The controller, through what happens to real volumes.
 */
#include "postgres.h"

#include "property.h"
#include "simulation.h"

#define PHASE_MS 5000
#define RECOVERY_MS 2000

/* For a hurried writer: a few times the baseline, or within 10 ms of it. */
static bool
is_unfelt(Outcome outcome, Outcome baseline)
{
	return outcome.p99 <= Max(8 * baseline.p99, baseline.p99 + 10);
}

/* Run a phase, and require that it takes at most twice the flat-out time. */
static Outcome
run_unstarved(Simulation *s)
{
	Outcome		flat_out = simulation_try_flat_out(s, PHASE_MS);
	Outcome		outcome = simulation_run(s, PHASE_MS);

	REQUIRE(outcome.speed >= flat_out.speed / 2);
	return outcome;
}

/* From the very start, with nothing known of the volume. */
void
check_controller_hurried(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline = simulation_try_baseline(s, PHASE_MS);

	REQUIRE(!is_unfelt(simulation_try_flat_out(s, PHASE_MS), baseline) || s->volume.per_request < 0.2);
	REQUIRE(run_unstarved(s).median <= 5 * baseline.median + 1);
	REQUIRE(is_unfelt(run_unstarved(s), baseline));
}

/* One request fills the depth many times over, so a doubling may change nothing. */
void
check_controller_large_folios(void)
{
	Simulation *s = simulation_create();

	s->dense = true;
	s->least_units = 8 << random_between(0, 3);
	s->volume.service = s->least_units * s->volume.per_unit * random_between(5, 20) / 10;
	s->penalty = 5 * s->volume.service;
	(void) run_unstarved(s);
}

/* With time to spare it is gentler; as pressure rises, it takes more. */
void
check_controller_pressure(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline = simulation_try_baseline(s, PHASE_MS);
	Outcome		flat_out = simulation_try_flat_out(s, PHASE_MS);
	Outcome		relaxed;
	double		done = random_between(0, 100) / 100.0;

	s->pressure = 0;
	relaxed = simulation_run(s, PHASE_MS);
	REQUIRE(relaxed.median <= 2 * baseline.median + 1 && relaxed.speed > 0);

	s->pressure = PRESSURE_OVERDUE - 0.5;
	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(simulation_run(s, PHASE_MS).speed >= 0.75 * flat_out.speed);

	REQUIRE(controller_pressure(done, done) == 0 && controller_pressure(done, 0) == 0);
	REQUIRE(controller_pressure(done, done + 0.01) < controller_pressure(done, done + 0.1));
	REQUIRE(controller_pressure(done, done + 0.25) >= PRESSURE_HURRIED);
	REQUIRE(controller_pressure(done * 0.75, 1) == PRESSURE_OVERDUE);
}

void
check_controller_capacity_steps(void)
{
	Simulation *s = simulation_create();

	s->arrivals /= 2;
	(void) simulation_run(s, random_between(500, PHASE_MS));
	for (int step = 0; step < 2; step++)
	{
		double		factor = step == 0 ? 2 : 0.25;
		Outcome		baseline;

		s->volume.per_request *= factor;
		s->volume.per_unit *= factor;
		(void) simulation_run(s, RECOVERY_MS);
		baseline = simulation_try_baseline(s, PHASE_MS);
		REQUIRE(is_unfelt(run_unstarved(s), baseline));
	}
}

/* Until its credit runs out, the volume seems to have no limit. */
void
check_controller_burst_credits(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline = simulation_try_baseline(s, PHASE_MS);

	simulation_allow_burst(s, random_between(500, 20000));
	for (int i = 0; i < 100 && Max(s->volume.requests_paid, s->volume.bytes_paid) < s->now - 10; i++)
		(void) simulation_run(s, 100);
	s->volume.burst = 0;

	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(is_unfelt(run_unstarved(s), baseline));
}

/* Stalls that are not ours neither wear the depth down nor hide our own queue. */
void
check_controller_noise(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline;

	s->stalls = random_between(1, 8) / 1000.0;
	baseline = simulation_try_baseline(s, PHASE_MS);
	(void) run_unstarved(s);
	REQUIRE(run_unstarved(s).p99 <= 3 * baseline.p99 + 30);
}

void
check_controller_idle(void)
{
	Simulation *s = simulation_create();
	double		arrivals = s->arrivals;
	Outcome		baseline = simulation_try_baseline(s, PHASE_MS);
	Outcome		flat_out;

	s->arrivals = 0;
	s->pressure = random_between(0, 1);
	controller_restart(&s->controller, s->now, &s->observation);
	flat_out = simulation_try_flat_out(s, 1000);
	REQUIRE(simulation_run(s, 1000).speed == flat_out.speed);

	/* Clients come, and go again. */
	s->arrivals = arrivals;
	(void) simulation_run(s, 2 * RECOVERY_MS);
	REQUIRE(is_unfelt(simulation_run(s, PHASE_MS), baseline));
	s->arrivals = 0;
	(void) simulation_run(s, 2 * RECOVERY_MS);
	REQUIRE(controller_depth(&s->controller, 1) == ANY_DEPTH);
}

/* The volume turns slow for everybody, or the clients alone saturate it. */
void
check_controller_not_our_doing(void)
{
	Simulation *s = simulation_create();

	(void) simulation_run(s, RECOVERY_MS);
	if (random_between(0, 1))
		s->volume.service *= random_between(4, 10);
	else
	{
		s->arrivals = 1 / TICK_MS;
		s->clients = random_between(16, MAX_CLIENTS);
	}
	(void) simulation_run(s, RECOVERY_MS);
	(void) run_unstarved(s);

	/* Nor is a writer with time to spare made to rest for it. */
	s->pressure = 0;
	(void) simulation_run(s, PHASE_MS);
	REQUIRE(s->controller.depth >= 0.5);
}

/* Any writing hurts.  A hurried writer goes on regardless; another backs right off. */
void
check_controller_touchy_clients(void)
{
	Simulation *s = simulation_create();
	Outcome		hurried;

	s->signal = SIGNAL_COMMITS;
	s->penalty = 20 * (s->volume.service + s->volume.per_request);
	hurried = run_unstarved(s);

	s->pressure = 0;
	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(simulation_run(s, PHASE_MS).speed < hurried.speed * 0.75);
}

/* Several writers are felt little more than one, and each gets its turn. */
void
check_controller_one_budget(void)
{
	Simulation *s = simulation_create();
	Outcome		alone = simulation_run(s, PHASE_MS);

	s->writer[0].work = 0;
	s->writers = random_between(2, MAX_WRITERS);
	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(controller_depth(&s->controller, 1) * s->writers <= s->controller.depth * 1.001);
	REQUIRE(simulation_run(s, PHASE_MS).p99 <= 2 * alone.p99 + 10);
	for (int i = 1; i < s->writers; i++)
		REQUIRE(s->writer[i].work > s->writer[0].work / 2);
}

/* Each gets its part of the depth, and the absent claim none. */
void
check_controller_weights(void)
{
	Simulation *s = simulation_create();
	Writer	   *light = &s->writer[0];
	Writer	   *heavy = &s->writer[1];

	s->dense = false;
	s->writers = 2;
	heavy->weight = 4;
	for (int ms = 0; ms < RECOVERY_MS; ms++)
	{
		(void) simulation_run(s, 1);
		REQUIRE(controller_depth(&s->controller, 1) + controller_depth(&s->controller, 4) <= s->controller.depth * 1.001);
	}

	light->work = heavy->work = 0;
	(void) simulation_run(s, PHASE_MS);
	REQUIRE(heavy->work > 1.5 * light->work && heavy->work < 8 * light->work);

	s->writers = 1;
	(void) simulation_run(s, 1000);
	REQUIRE(controller_share(&s->controller, light->weight) == 1);
}

/* 150 IOPS: an interval sees few requests, and a wait can outlast it. */
void
check_controller_slow_volume(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline;

	s->volume.per_request = 1000 / 150.0;
	s->arrivals = random_between(20, 40) / 1000.0;
	s->writers = 0;
	baseline = simulation_run(s, 2 * PHASE_MS);

	simulation_start_writers(s, 1);
	REQUIRE(run_unstarved(s).p99 <= 30 * s->volume.per_request);

	s->pressure = 0;
	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(simulation_run(s, 2 * PHASE_MS).mean <= 3 * baseline.mean);
}

/* Waits that are longer than any interval still count for all of their length. */
void
check_controller_long_waits(void)
{
	Simulation *s = simulation_create();

	s->volume.per_request = 1000 / 150.0;
	s->volume.service = random_between(35, 45);
	s->signal = SIGNAL_COMMITS;
	s->arrivals = random_between(20, 40) / 1000.0;
	s->dense = false;
	REQUIRE(simulation_run(s, 2 * PHASE_MS).median <= 10 * s->volume.service);
}

/*
 * The volume lets a short burst through, and saves up for the next while it is
 * not busy.  So the baseline has no wait for a turn in it, and each pause is
 * followed by a speed that cannot last.
 */
void
check_controller_short_bursts(void)
{
	Simulation *s = simulation_create();
	Outcome		baseline = simulation_try_baseline(s, PHASE_MS);
	double		top_speed;

	simulation_allow_burst(s, random_between(10, 40));
	(void) run_unstarved(s);
	top_speed = simulation_try_flat_out(s, RECOVERY_MS).speed;
	top_speed = Max(top_speed, s->controller.top_speed);
	REQUIRE(is_unfelt(run_unstarved(s), baseline));
	REQUIRE(s->controller.top_speed <= 1.05 * top_speed);
}

/*
 * The same with few IOPS and long runs.  No depth satisfies the clients, and a
 * small one only makes the requests small.  Once the top speed has been found,
 * the depth must not swing between starving the writer and climbing.
 */
void
check_controller_steady_after_bursts(void)
{
	Simulation *s = simulation_create();
	int			climbs = 0;
	bool		was_climbing = false;

	s->volume.per_request = 1000.0 / random_between(400, 800);
	s->volume.per_unit = s->volume.per_request / 10;
	s->volume.service = random_between(2, 5) / 10.0;
	s->signal = SIGNAL_COMMITS;
	s->arrivals = random_between(10, 25) / 100.0 / s->volume.per_request;
	s->dense = true;
	simulation_allow_burst(s, 20);

	(void) run_unstarved(s);
	for (int ms = 0; ms < 2 * PHASE_MS; ms += 10)
	{
		(void) simulation_run(s, 10);
		climbs += s->controller.climbed_from > 0 && !was_climbing;
		was_climbing = s->controller.climbed_from > 0;
	}
	REQUIRE(climbs <= 2);
}

/* A volume that stops for seconds is not met with a deeper queue. */
void
check_controller_stall(void)
{
	Simulation *s = simulation_create();
	double		stall = random_between(1000, 3000);
	double		depth;

	s->signal = SIGNAL_COMMITS;
	(void) simulation_run(s, RECOVERY_MS);
	s->volume.requests_paid = s->now + stall;
	(void) simulation_run(s, 300);
	depth = s->controller.depth;
	(void) simulation_run(s, stall - 300);
	REQUIRE(s->controller.depth <= Max(depth, 4));

	(void) simulation_run(s, RECOVERY_MS);
	(void) run_unstarved(s);
}

/* Work yields to the clients of its own device, and not to the other's. */
void
check_controller_two_devices(void)
{
	Simulation	own = *simulation_create();
	Simulation *other = simulation_create();
	double		arrivals = own.arrivals;
	Outcome		baseline = simulation_try_baseline(&own, PHASE_MS);
	Outcome		flat_out;

	other->signal = own.signal == SIGNAL_READS ? SIGNAL_COMMITS : SIGNAL_READS;
	other->controller.ignores[own.signal] = own.controller.ignores[other->signal] = true;
	other->yields = false;

	own.arrivals = 0;
	controller_restart(&own.controller, own.now, &own.observation);
	flat_out = simulation_try_flat_out(&own, RECOVERY_MS);
	REQUIRE(simulation_run_pair(&own, other, RECOVERY_MS).speed == flat_out.speed);
	REQUIRE(!controller_has_clients(&own.controller, own.now) && controller_has_clients(&other->controller, own.now));

	own.arrivals = arrivals;
	(void) simulation_run_pair(&own, other, 2 * RECOVERY_MS);
	REQUIRE(is_unfelt(simulation_run_pair(&own, other, PHASE_MS), baseline));
	REQUIRE(own.controller.baseline[other->signal] == 0);
	REQUIRE(controller_latency(&own.controller, other->signal, own.now) == 0);

	own.writers = 0;
	(void) simulation_run_pair(&own, other, PHASE_MS);
	REQUIRE(own.controller.baseline[other->signal] == 0);
}

static bool
is_near(double value, double truth, double factor)
{
	return value >= truth / factor && value <= truth * factor;
}

/* Nobody writes, and the clients are observed only ten times a second. */
static Simulation *
create_watched(void)
{
	Simulation *s = simulation_create();

	s->writers = 0;
	memset(&s->controller, 0, sizeof(s->controller));
	return s;
}

void
check_controller_watch(void)
{
	Simulation *s = create_watched();
	const Controller *controller = &s->controller;
	const double *baseline = &controller->baseline[SIGNAL_COMMITS];
	double		mean;
	double		before;

	s->signal = SIGNAL_COMMITS;
	mean = simulation_run(s, PHASE_MS).mean;
	REQUIRE(controller_has_clients(controller, s->now));
	REQUIRE(is_near(*baseline, mean, 1.2) && is_near(controller_latency(controller, s->signal, s->now), mean, 1.3));

	/* A stall shows while it lasts, and hardly raises the baseline. */
	before = *baseline;
	s->volume.requests_paid = s->now + 3000;
	(void) simulation_run(s, 2500);
	REQUIRE(is_near(controller_latency(controller, s->signal, s->now), 1250, 2));
	(void) simulation_run(s, RECOVERY_MS);
	REQUIRE(*baseline <= 1.6 * before);

	/* A lasting change is learnt, either way. */
	for (int step = 0; step < 2; step++)
	{
		Outcome		settled;

		s->volume.service += step == 0 ? 2 * mean : -2 * mean;
		(void) simulation_run(s, 3 * PHASE_MS);
		settled = simulation_run(s, RECOVERY_MS);
		REQUIRE(is_near(*baseline, settled.mean, 1.2));
	}

	/* Our own queue shows in the latency, but never in the baseline. */
	simulation_start_writers(s, 1);
	(void) simulation_run(s, 500);
	before = *baseline;
	s->penalty = 20 * mean;
	(void) simulation_run(s, 1600);
	REQUIRE(controller_latency(controller, s->signal, s->now) > 3 * mean && *baseline <= before);

	s->writers = 0;
	s->arrivals = 0;
	(void) simulation_run(s, PHASE_MS);
	REQUIRE(!controller_has_clients(controller, s->now) && controller_latency(controller, s->signal, s->now) == 0);
}

/* One sample says little, but over a minute they err neither way. */
void
check_controller_sampled_reads(void)
{
	Simulation *s = create_watched();
	const int	seconds = 60;
	double		mean = 0;
	double		baseline = 0;

	s->signal = SIGNAL_READS;
	s->volume.service = random_between(5, 20) / 10.0 / s->arrivals;
	(void) simulation_run(s, 2 * PHASE_MS);
	for (int i = 0; i < seconds; i++)
	{
		mean += simulation_run(s, 1000).mean / seconds;
		baseline += s->controller.baseline[SIGNAL_READS] / seconds;
	}
	REQUIRE(is_near(baseline, mean, 1.15));
}
