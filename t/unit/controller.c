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

	s->volume.burst = random_between(500, 20000);
	s->volume.requests_paid = s->volume.bytes_paid = s->now - s->volume.burst;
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
