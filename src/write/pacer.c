/*
 * pacer.c
 *	  Holding one writer to the budget, and to its source's schedule.
 *
 * Before each write, three things can make a writer wait, in this order: a
 * ceiling, the schedule of its source (the checkpoint, flush or worker that it
 * writes for), and the clients.  For the first two it sleeps.  For the clients
 * it waits for one of its own writes to reach the device, until the next one
 * fits within the controller's depth.  Under direct I/O, what is in flight is the
 * writer's unfinished runs; otherwise it is the ranges under writeback.
 *
 * A depth below one request cannot be kept by waiting alone.  There each wait
 * for a write earns a rest in proportion, which is then slept off.  At a depth
 * of 0 the controller is measuring the clients without us, and we sleep until it has
 * finished.
 *
 * Each time that it asks the budget, the pacer reports the work that has been
 * completed and how long the depth has held it back.  No sleep begins with
 * buffers held, and sleeps are short, so that the source can process its interrupts and
 * change its mind between them.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/waits.h"
#include "pace/clients.h"
#include "utils/wait_event.h"
#include "write/pacer.h"
#include "write/writer.h"

/* The longest sleep, and the longest stretch without interrupts. */
#define INTERRUPT_INTERVAL_MS 100

/* A reason to wait counts as current for so long after a wait began. */
#define BRAKE_MEMORY_MS (2 * INTERRUPT_INTERVAL_MS)

/* A shorter wait for a write found it done already. */
#define NOTICEABLE_WAIT_MS 0.05

/* Starting writeback takes far less CPU time than this. */
#define FULL_QUEUE_MS 2

void
pacer_begin(Pacer *pacer, int requester)
{
	writeback_forget();
	pacer->requester = requester;
	pacer->depth = ANY_DEPTH;
	pacer->interrupts_checked = clock_ms();
}

static double
in_flight(void)
{
	return writer_in_flight() + writeback_in_flight();
}

/* Count a wait for the next report, and add the rest that it earns. */
static void
note_held(Pacer *pacer, double waited)
{
	pacer->held += waited;
	pacer->rest_owed += controller_rest(pacer->depth, waited);
}

/*
 * Wait for one write or range; something must be in flight.  The wait counts
 * as yielding to the clients only if a depth is in force.
 */
static void
finish_one(Pacer *pacer)
{
	double		start = clock_ms();
	double		waited;

	if (writer_in_flight() > 0)
		writer_finish_one();
	else
		writeback_finish_one();

	waited = clock_ms() - start;
	if (pacer->depth == ANY_DEPTH || waited < NOTICEABLE_WAIT_MS)
		return;
	note_held(pacer, waited);
	pacer->waited[BRAKE_CLIENTS] += waited;
	pacer->waited_at[BRAKE_CLIENTS] = start;
}

void
pacer_finish_all(Pacer *pacer)
{
	while (in_flight() > 0)
		finish_one(pacer);
}

/*
 * Report to the budget, and set pacer->depth from its answer.  Returns how
 * long the ceilings would have us wait.  A writer that neither yields nor has
 * a ceiling does not touch the shared budget.
 */
static double
ask(Pacer *pacer)
{
	Report		report = {pacer->pressure, Max(pacer->unreported - in_flight(), 0), pacer->held, in_flight(), pacer->is_new_work};
	bool		yields = pacer->yields && pacer->pressure < PRESSURE_OVERDUE;
	Grant		grant = {.depth = ANY_DEPTH};

	if (yields || has_ceiling(&pacer->rates))
	{
		if (!pacer->has_account)
			budget_open(&pacer->account, pacer->requester);
		pacer->has_account = true;
		grant = budget_ask(&pacer->account, &pacer->rates, yields ? &report : NULL);
	}

	pacer->unreported -= report.work;
	pacer->held = 0;
	pacer->is_new_work = false;
	pacer->depth = pacer->max_depth > 0 ? Min(grant.depth, pacer->max_depth) : grant.depth;

	/* One long stall must not be paid for sixteen times over. */
	pacer->rest_owed = grant.depth < 1 ? Min(pacer->rest_owed, INTERRUPT_INTERVAL_MS) : 0;
	return grant.ceiling_delay;
}

/*
 * Would the next write fit within the depth, if it is as large as the last?
 * With nothing in flight, one always does.
 */
static bool
has_room(const Pacer *pacer)
{
	return in_flight() == 0 || in_flight() + Min(pacer->last_units, pacer_max_units(pacer)) <= pacer->depth;
}

/*
 * How long to sleep now for the clients' sake, during the controller's pause or to
 * pay off rest.  The sleeps are short, as we cannot observe the clients during
 * one.
 */
static double
clients_delay(const Pacer *pacer)
{
	if (pacer->depth == 0)
		return clients_watch_interval();
	return pacer->rest_owed >= 1 ? Min(pacer->rest_owed, 2 * clients_watch_interval()) : 0;
}

static uint32
wait_event_of(Brake brake)
{
	if (brake == BRAKE_SCHEDULE)
		return WAIT_EVENT_CHECKPOINT_WRITE_DELAY;
	return wait_event_for(brake == BRAKE_CEILING ? WAIT_THROTTLE : WAIT_YIELD);
}

/*
 * Finish the writer's runs, sleep for part or all of the delay, which may be
 * 0, and process the source's interrupts.  Writeback stays in flight, as it holds no
 * buffers.
 */
static void
take_a_break(Pacer *pacer, Brake brake, double delay)
{
	double		start = clock_ms();

	/*
	 * Others may be waiting for these buffers.  This counts towards the
	 * delay.
	 */
	while (writer_in_flight() > 0)
		finish_one(pacer);
	if (brake != BRAKE_CLIENTS)
		delay = Min(delay - (clock_ms() - start), INTERRUPT_INTERVAL_MS);

	if (delay >= 1)
	{
		double		slept;

		start = clock_ms();
		sleep_on_latch(delay, wait_event_of(brake));
		slept = clock_ms() - start;

		pacer->slept += slept;
		pacer->waited[brake] += slept;
		if (brake == BRAKE_CLIENTS)
			pacer->held += slept;
		pacer->rest_owed = Max(pacer->rest_owed - slept, 0);
	}

	pacer->source->interrupts(pacer, delay >= 1);
	pacer->interrupts_checked = clock_ms();
}

static bool
is_stopped(Pacer *pacer)
{
	pacer->stopped |= !extension_is_enabled();
	return pacer->stopped;
}

void
pacer_wait(Pacer *pacer)
{
	while (!is_stopped(pacer))
	{
		double		ceiling = ask(pacer);
		double		delay = pacer->source->steer != NULL ? pacer->source->steer(pacer, ceiling > 0) : 0;
		Brake		brake = BRAKE_SCHEDULE;

		if (ceiling > 0 && !pacer->exceeds_ceilings)
		{
			brake = BRAKE_CEILING;
			delay = ceiling;
		}
		else if (delay <= 0 && has_room(pacer))
		{
			brake = BRAKE_CLIENTS;
			delay = clients_delay(pacer);
		}

		if (delay > 0)
			pacer->waited_at[brake] = clock_ms();
		if (delay > 0 || clock_ms() - pacer->interrupts_checked >= INTERRUPT_INTERVAL_MS)
			take_a_break(pacer, brake, delay);
		else if (!has_room(pacer))
			finish_one(pacer);
		else
			return;
	}
}

void
pacer_request_interrupt_check(Pacer *pacer)
{
	pacer->interrupts_checked = 0;
}

void
pacer_poll(Pacer *pacer)
{
	(void) ask(pacer);
	if (pacer->source->steer != NULL)
		(void) pacer->source->steer(pacer, false);
}

bool
pacer_is_binding(const Pacer *pacer)
{
	return pacer->depth != ANY_DEPTH || has_ceiling(&pacer->rates);
}

/*
 * This is half of the depth, so that the device has one write to work on while
 * we prepare the next.
 */
double
pacer_max_units(const Pacer *pacer)
{
	return Max(pacer->depth / 2, 1);
}

void
pacer_charge(Pacer *pacer, int blocks, int requests)
{
	Amount		amount = {(double) blocks * BLCKSZ / 1024, requests};

	if (!pacer->exceeds_ceilings)
		budget_charge(&pacer->account, &pacer->rates, amount);
}

void
pacer_note_sent(Pacer *pacer, double units, double waited)
{
	pacer->unreported += units;
	pacer->last_units = units;
	note_held(pacer, waited);
}

bool
pacer_start_writeback(Pacer *pacer, const Range *range)
{
	double		start = clock_ms();
	bool		started = writeback_start(range);

	/* It waits only when somebody else has filled the device's queue. */
	if (clock_ms() - start >= FULL_QUEUE_MS)
		pacer->held += clock_ms() - start;
	return started;
}

void
pacer_end(Pacer *pacer, WaitTimes *waits)
{
	waits->yield_time = pacer->waited[BRAKE_CLIENTS];
	waits->throttle_time = pacer->waited[BRAKE_CEILING];
	if (pacer->has_account)
		budget_close(&pacer->account);
}

/*
 * A recent sleep for a ceiling or the schedule takes precedence over the
 * clients: a writer that has time to sleep is not held up by short waits
 * between its sleeps.
 */
Brake
pacer_brake(const Pacer *pacer, double now)
{
	const double *at = pacer->waited_at;
	Brake		slept_for = at[BRAKE_CEILING] > at[BRAKE_SCHEDULE] ? BRAKE_CEILING : BRAKE_SCHEDULE;

	if (now - at[slept_for] < BRAKE_MEMORY_MS)
		return slept_for;
	return now - at[BRAKE_CLIENTS] < BRAKE_MEMORY_MS ? BRAKE_CLIENTS : BRAKE_DISK;
}

double
pacer_sleep_time(const Pacer *pacer)
{
	return pacer->waited[BRAKE_SCHEDULE] + pacer->waited[BRAKE_CEILING] + pacer->waited[BRAKE_CLIENTS];
}
