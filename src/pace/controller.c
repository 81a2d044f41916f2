/*
 * controller.c
 *	  The controller: how much background writing may have in flight.
 *
 * A client's request waits behind those of ours that the device has queued.
 * So the controller sets a depth, the most that all writers together may have
 * in flight, and not a rate.  A depth needs no knowledge of the device: if
 * that becomes half as fast, we write half as fast at once, where a rate would
 * build a queue without end.  Below one request, writers rest between their
 * requests.  With no clients, the depth is unbounded.
 *
 * Feedback.  After each interval of 20 to 100 ms, the mean length of the
 * clients' waits is compared with a limit, and the depth is multiplied by the
 * square root of limit over length.  A wait that is still stuck counts for
 * what it has lasted.  The step is the same in both directions, so stray slow
 * intervals do not wear the depth down.  It grows only while it is what holds
 * the writers back.  If it hardly ever does, our share of the I/O is tiny, and
 * the clients' latency is none of our doing.
 *
 * The limit is a multiple of the baseline, the latency without us.  That
 * changes with the load and the device, so it is measured again soon after
 * writing begins and then every two seconds, in a short pause.  A disk that is
 * slow for some other reason thus raises the limit, and does not starve us.
 *
 * Pressure.  The multiple is 1.5, and doubles with each step of pressure,
 * which rises steeply as a checkpoint's time or WAL runs out.  If our queue
 * makes a request take k times as long, we are using at least 1 - 1/k of the
 * device; so a hurried writer's multiple of 3 gives it two thirds.
 *
 * That argument fails where clients suffer from any writing at all.  They do
 * on a volume with credit for bursts: without us they never wait for their
 * turn, and with us they always do.  So hurried writers are also owed a share
 * of the top speed.  To find that, and whenever they have fallen too far
 * short, the controller climbs: it doubles the depth until that buys no more
 * speed, whatever the clients feel.  Climbs are felt, and are easily misled at
 * small depths, so cuts stop near the depth that the top speed needs.  And
 * since a device serves its queue in turn, hurried writers keep more in flight
 * than the readers do.  Commits share their flushes, and never fill the queue.
 *
 * Bulk work.  The same verdict steers the allowance of commands.  Somebody is
 * waiting for those, so while one runs, commits put up with a steady writer's
 * multiple, and with any delay that is too short to feel.
 *
 * Stages.  The controller is ALONE until a client waits for the disk, and
 * again once none has for three seconds.  In between it is WRITING, except for
 * the pauses.  A pause is SETTLING until our requests have stopped completing,
 * and then LISTENING for one interval, which gives the baseline.
 */
#include "postgres.h"

#include "pace/controller.h"

/*
 * The depth to begin with.  It must suit the slowest volumes, or the first
 * moments of writing would decide the clients' 99th percentile.
 */
#define FIRST_DEPTH 4.0
#define MIN_DEPTH (1 / 16.0)

/* An interval ends early once it has seen enough of the clients. */
#define SHORTEST_INTERVAL_MS 20
#define LONGEST_INTERVAL_MS 100
#define ENOUGH_WAITS 16

/* In a climb it must have seen enough of our own requests too. */
#define LONGEST_CLIMB_MS 400
#define ENOUGH_ROUND_TRIPS 5

#define BASELINE_TOLERANCE 1.5
#define STEEPEST_RISE 1.3

/* What bulk work may add to each commit, however fast the device. */
#define UNFELT_MS 4

/* The depth's factor after an interval in which no client waited. */
#define BLIND_RISE 1.05

/* Clients count as gone after so long without a wait. */
#define PRESENCE_MS 3000

/* The share of an interval for which the depth held the writers back. */
#define HARDLY_HELD 0.05
#define OFTEN_HELD 0.2
#define MOSTLY_HELD 0.5

/*
 * When to pause, counted in time for which the depth has held writers back.  A
 * checkpoint that is shorter than the first never pauses.
 */
#define FIRST_PAUSE_AFTER_MS 100
#define PAUSE_EVERY_MS 2000

/* Our queue has gone once nothing has completed for so long. */
#define SETTLE_MS 15

/* The share of the top speed that hurried writers are owed. */
#define HURRIED_SHARE 0.7

/*
 * How far a hurried writer may get ahead of its share, and so later fall
 * short.
 */
#define CREDIT_MS 200

/*
 * How far a cut may go below the depth that the top speed seems to need.  If
 * that costs no speed, the next one may go further.
 */
#define TRIAL_CUT 0.9

/* What hurried writers keep in flight for each read that is waiting. */
#define DEPTH_PER_READER 1.25

/* A sample after a longer gap stands for no more than this. */
#define LONGEST_SAMPLE_MS 10.0

/*
 * A window lasts at least so long, and until its waits add up to ten times the
 * error of sampling.  One that takes too long over that is dropped.
 */
#define SHORTEST_WINDOW_MS 1000
#define LONGEST_WINDOW_MS 60000

/* How far a window moves the baseline, as a ratio. */
#define WINDOW_WEIGHT 0.25

/* A doubling that gains less has reached the top. */
#define WORTHWHILE_GAIN 1.4

/*
 * By how many milliseconds the waits may exceed the limit: each wait, and all
 * those of an interval together.  The first is too little for anyone to feel,
 * and the second allows for the error of sampling.
 */
static const struct
{
	double		each;
	double		together;
}			slack[SIGNALS] = {
	[SIGNAL_COMMITS] = {0.3, 0},
	[SIGNAL_READS] = {0, 8},
	[SIGNAL_STREAM] = {0.3, 8},
};

static double
clamp(double value, double low, double high)
{
	return Min(Max(value, low), high);
}

/*
 * The waits between two totals.  Their time over their number is their mean
 * length, by Little's law, even if that is longer than the stretch.  In a
 * stall the number is of those that have got stuck, or else of all that are.
 */
static Waits
waits_between(const Waits *first, const Waits *last)
{
	double		number = Max(last->ended - first->ended, last->ongoing - first->ongoing);

	if (number <= 0)
		number = last->ongoing;
	return (Waits)
	{
		Max(number, 1), last->time - first->time, last->ongoing
	};
}

static Waits
waits_in_interval(const Controller *controller, Signal signal)
{
	if (controller->ignores[signal])
		return (Waits)
	{
		.ended = 1
	};
	return waits_between(&controller->at_start.of[signal], &controller->latest.of[signal]);
}

/* Has each signal with waits in this interval had enough to be judged? */
static bool
has_enough_waits(const Controller *controller)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(controller, signal);

		if (waits.time > 0 &&
			(waits.ended < Max(ENOUGH_WAITS, 2 * waits.ongoing) || waits.time < slack[signal].together))
			return false;
	}
	return true;
}

static void
begin_interval(Controller *controller, Stage stage, double now)
{
	controller->stage = stage;
	controller->interval++;
	controller->began = now;
	controller->at_start = controller->latest;
	controller->weight_before = controller->sum.weight;
	memset(&controller->sum, 0, sizeof(controller->sum));
}

void
controller_restart(Controller *controller, double now, const Observation *observation)
{
	controller->latest = *observation;
	controller->sum.weight = 0;
	begin_interval(controller, STAGE_ALONE, now);
}

void
controller_expect_clients(Controller *controller, double now)
{
	controller->client_seen = now;
	if (controller->stage != STAGE_ALONE)
		return;

	controller->depth = FIRST_DEPTH;
	controller->baseline_is_fresh = false;
	controller->held_since_baseline = 0;
	controller->top_speed = controller->debt = controller->climbed_from = 0;
	begin_interval(controller, STAGE_WRITING, now);
}

void
controller_report(Controller *controller, uint64 *interval, const Report *report)
{
	if (*interval != controller->interval)
		controller->sum.weight += report->weight;
	*interval = controller->interval;

	controller->sum.pressure = Max(controller->sum.pressure, report->pressure);
	controller->sum.in_flight = Max(controller->sum.in_flight, report->in_flight);
	controller->sum.work += report->work;
	controller->sum.held += report->held;
	controller->sum.bulk_work += report->bulk_work;
	controller->sum.bulk_held += report->bulk_held;
	controller->sum.has_bulk |= report->has_bulk;
	controller->landed |= report->work > 0;

	/* From the bottom, or the first doubling would already overshoot. */
	if (report->is_new_work && controller->top_speed > 0)
	{
		controller->top_speed = controller->climbed_from = 0;
		controller->depth = Min(controller->depth, FIRST_DEPTH);
		begin_interval(controller, controller->stage, controller->observed);
	}
}

/*
 * Move each baseline towards the mean wait of this interval.  The more waits
 * there were, the further it moves: halfway, as a ratio, if there were
 * "inertia" of them.  Waits measured while we were writing may include our own
 * queue, so they can lower a known baseline but never raise it.
 */
static void
learn_baseline(Controller *controller, double inertia, bool was_writing)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(controller, signal);
		double		length = waits.time / waits.ended;
		double	   *baseline = &controller->baseline[signal];

		if (waits.time <= 0)
			continue;
		if (*baseline == 0)
			*baseline = length;
		else if (!was_writing || length < *baseline)
			*baseline *= pow(length / *baseline, waits.ended / (waits.ended + inertia));
	}
}

/*
 * The factor by which the clients would have the depth multiplied.  The signal
 * that is worst off against its limit decides.
 */
static double
clients_verdict(const Controller *controller)
{
	double		factor = INFINITY;

	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(controller, signal);
		double		baseline = controller->baseline[signal];
		double		each = BASELINE_TOLERANCE * exp2(controller->sum.pressure) * baseline + slack[signal].each;

		if (controller->sum.has_bulk && signal != SIGNAL_READS)
			each = fmax(each, fmax(BASELINE_TOLERANCE * exp2(PRESSURE_STEADY) * baseline, baseline + UNFELT_MS));
		if (waits.time > 0)
			factor = Min(factor, sqrt((each * waits.ended + slack[signal].together) / waits.time));
	}
	return isinf(factor) ? BLIND_RISE : factor;
}

/*
 * Add what hurried writers were owed in this time, less what they got.  Both
 * are measured as time at the top speed.
 */
static void
add_debt(Controller *controller, double elapsed)
{
	if (controller->top_speed == 0)
		return;
	controller->debt += HURRIED_SHARE * elapsed - controller->sum.work / controller->top_speed;
	controller->debt = Max(controller->debt, -CREDIT_MS);
}

/*
 * End a climb at the top: this is all that the device has, whatever it once
 * had.  Returns the depth to go on with.
 */
static double
reach_top(Controller *controller, double speed, double before)
{
	double		depth = speed < WORTHWHILE_GAIN * before ? controller->depth / 2 : controller->depth;
	double		top_speed = Max(speed, before);

	if (controller->top_speed == 0 || depth / top_speed < controller->round_trip)
		controller->round_trip = depth / top_speed;
	controller->top_speed = top_speed;
	controller->debt = -CREDIT_MS / 2.0;
	return depth;
}

/*
 * How low the depth of hurried writers may be cut.  By Little's law, a speed
 * needs a depth of that speed times the round trip.  If the speed is far below
 * the top, it is the device that has changed, and a deep queue would not help.
 */
static double
depth_needed(const Controller *controller, double speed)
{
	double		aim = Min(TRIAL_CUT * controller->top_speed, WORTHWHILE_GAIN * speed);

	return Min(aim * controller->round_trip, controller->depth);
}

/*
 * Overrule the depth that the clients want, as far as hurried writers need.
 *
 * A climb begins when the top speed is unknown, or when the writers are below
 * their share and in debt.  It doubles the depth in each interval until they
 * have their share, or until a doubling gains too little or the depth is at
 * its maximum, which is then taken for the top.
 */
static double
keep_up(Controller *controller, double wanted, double elapsed)
{
	double		speed = controller->sum.work / elapsed;
	double		before = controller->climbed_from;
	bool		is_short = controller->top_speed == 0 || speed < HURRIED_SHARE * controller->top_speed;

	add_debt(controller, elapsed);
	controller->climbed_from = 0;

	/*
	 * A stall says nothing of the device's speed.  Nor does the interval
	 * after a pause, which spends the credit for bursts that the pause has
	 * saved up.
	 */
	if (speed == 0 || controller->held_since_baseline == 0)
		return controller->depth;

	if (before > 0 && (speed < WORTHWHILE_GAIN * before || controller->depth == MAX_DEPTH))
		return reach_top(controller, speed, before);
	if (is_short && (controller->top_speed == 0 || controller->debt > 0))
	{
		/* A doubling must make room for at least one more request. */
		controller->climbed_from = speed;
		return Max(2 * Max(controller->depth, controller->sum.in_flight), FIRST_DEPTH);
	}

	/* A climb that paid shows that the round trip was put too low. */
	if (before > 0 || controller->depth / speed < controller->round_trip)
		controller->round_trip = controller->depth / speed;

	/* One fast interval may have lived on burst credit. */
	controller->top_speed += Max(speed - controller->top_speed, 0) / 4;
	return Max(wanted, depth_needed(controller, speed));
}

/*
 * Set the depth at the end of an interval of writing.  If it hardly held the
 * writers back, it drifts towards FIRST_DEPTH.  Otherwise the clients may cut
 * it, but it rises on their account only if it has been in real use and the
 * baseline has been measured since the writing began.
 */
static void
adjust_depth(Controller *controller, double elapsed)
{
	double		held = controller->sum.held / elapsed;
	bool		hurried = controller->sum.pressure >= PRESSURE_HURRIED;
	bool		may_grow = controller->baseline_is_fresh && held >= (hurried ? OFTEN_HELD : MOSTLY_HELD);
	double		depth = controller->depth;
	double		verdict;

	learn_baseline(controller, ENOUGH_WAITS, held >= HARDLY_HELD || controller->sum.has_bulk);
	verdict = clients_verdict(controller);
	allowance_adjust(&controller->allowance, verdict, controller->sum.bulk_work / elapsed, controller->sum.bulk_held / elapsed);
	if (verdict < 1)
		controller->last_cut = controller->observed;

	/* A depth not in use is untested, and the next burst would fill it. */
	if (held < HARDLY_HELD)
		depth *= pow(FIRST_DEPTH / depth, 0.1);
	else
		depth *= Min(verdict, may_grow ? STEEPEST_RISE : 1);

	if (hurried && may_grow)
	{
		double		readers = waits_in_interval(controller, SIGNAL_READS).time / elapsed;

		depth = fmax(keep_up(controller, depth, elapsed), DEPTH_PER_READER * readers);
	}
	else
		controller->climbed_from = 0;

	/* Until the pause, a cut may rest on the baseline of another day. */
	if (!controller->baseline_is_fresh)
		depth = Max(depth, Min(controller->depth, FIRST_DEPTH / 2));
	controller->depth = clamp(depth, MIN_DEPTH, MAX_DEPTH);
}

static void
end_writing_interval(Controller *controller, double now)
{
	double		pause_after = controller->baseline_is_fresh ? PAUSE_EVERY_MS : FIRST_PAUSE_AFTER_MS;

	adjust_depth(controller, now - controller->began);
	controller->held_since_baseline += Min(controller->sum.held + controller->sum.bulk_held, now - controller->began);

	if (controller->climbed_from > 0 || controller->held_since_baseline < pause_after)
		begin_interval(controller, STAGE_WRITING, now);
	else
	{
		controller->paused = controller->last_landing = now;
		begin_interval(controller, STAGE_SETTLING, now);
	}
}

/*
 * A climb compares speeds, which a few round trips do not show.  A gain that
 * falls just short may be down to a rush of clients, so it gets a second look:
 * a top speed that is put too low would stay so.
 */
static bool
climb_needs_longer(const Controller *controller, double elapsed)
{
	double		gain;

	if (controller->climbed_from == 0)
		return false;
	if (controller->sum.work < ENOUGH_ROUND_TRIPS * controller->depth)
		return elapsed < LONGEST_CLIMB_MS;
	gain = controller->sum.work / elapsed / controller->climbed_from;
	return gain > sqrt(WORTHWHILE_GAIN) && gain < WORTHWHILE_GAIN && elapsed < LONGEST_CLIMB_MS / 2.0;
}

static bool
shows_clients(const Controller *controller, const Observation *observation)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		if (!controller->ignores[signal] && observation->of[signal].time > controller->latest.of[signal].time)
			return true;
	}
	return false;
}

void
controller_observe(Controller *controller, double now, const Observation *observation)
{
	bool		seen = shows_clients(controller, observation);
	double		elapsed;
	bool		is_over;
	bool		may_end;

	controller->latest = *observation;
	controller->observed = now;
	if (controller->landed)
		controller->last_landing = now;
	controller->landed = false;
	if (seen)
		controller_expect_clients(controller, now);

	elapsed = now - controller->began;
	is_over = elapsed >= LONGEST_INTERVAL_MS;
	may_end = elapsed >= SHORTEST_INTERVAL_MS && controller->client_seen > controller->began &&
		has_enough_waits(controller);

	if (controller->stage == STAGE_ALONE || now - controller->client_seen > PRESENCE_MS)
	{
		if (is_over)
			begin_interval(controller, STAGE_ALONE, now);
	}
	else if (controller->stage == STAGE_WRITING)
	{
		if ((is_over || may_end) && !climb_needs_longer(controller, elapsed))
			end_writing_interval(controller, now);
	}
	else if (controller->stage == STAGE_SETTLING)
	{
		/* Until our queue has gone, and the clients that it held up. */
		if (now - controller->last_landing >= SETTLE_MS)
			begin_interval(controller, STAGE_LISTENING, now);
	}
	else if (is_over || may_end)
	{
		learn_baseline(controller, controller->baseline_is_fresh ? ENOUGH_WAITS / 2.0 : 0, false);
		controller->baseline_is_fresh = true;
		controller->held_since_baseline = 0;
		if (controller->sum.pressure >= PRESSURE_HURRIED)
			add_debt(controller, now - controller->paused);
		begin_interval(controller, STAGE_WRITING, now);
	}
}

void
waits_add_sample(Waits *totals, double gap, double ended, int ongoing)
{
	double		weight = Min(gap, LONGEST_SAMPLE_MS);

	totals->ended += ended * weight / gap;
	totals->time += ongoing * weight;
	totals->ongoing = ongoing;
}

static bool
has_gone_on(const Waits *first, const Waits *last)
{
	return last->ended > first->ended || last->ongoing > 0;
}

/*
 * End the signal's window if that is due.  If nobody wrote during it, it moves
 * the baseline.  The step is the same both ways, or the noise of sampling
 * would drag the baseline down; but a stall counts as only a little slow.
 */
static void
watch_signal(Controller *controller, Signal signal, double now, const Waits *totals)
{
	Window	   *window = &controller->windows[signal];
	double	   *baseline = &controller->baseline[signal];
	Waits		waits = waits_between(&window->at_start, totals);
	bool		is_valid = !controller->ignores[signal] && now - window->began <= LONGEST_WINDOW_MS;

	if (is_valid && (now - window->began < SHORTEST_WINDOW_MS || waits.time <= 10 * slack[signal].together))
		return;

	window->latency = is_valid ? waits.time / waits.ended : 0;
	if (window->latency > 0 && controller->observed < window->began)
	{
		if (*baseline == 0)
			*baseline = window->latency;
		*baseline *= pow(Min(window->latency / *baseline, BASELINE_TOLERANCE), WINDOW_WEIGHT);
	}
	window->began = now;
	window->at_start = *totals;
}

void
controller_watch(Controller *controller, double now, const Observation *observation)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		const Waits *waits = &observation->of[signal];

		if (!controller->ignores[signal] && has_gone_on(&controller->watched.of[signal], waits))
			controller->client_active = now;
		watch_signal(controller, signal, now, waits);
	}
	controller->watched = *observation;
}

bool
controller_has_clients(const Controller *controller, double now)
{
	return now - controller->client_active <= PRESENCE_MS;
}

double
controller_latency(const Controller *controller, Signal signal, double now)
{
	const Window *window = &controller->windows[signal];
	bool		is_current = now - window->began <= PRESENCE_MS ||
		has_gone_on(&window->at_start, &controller->watched.of[signal]);

	return is_current && controller_has_clients(controller, now) ? window->latency : 0;
}

double
controller_share(const Controller *controller, int weight)
{
	return (double) weight / Max(Max(controller->sum.weight, controller->weight_before), weight);
}

double
controller_depth(const Controller *controller, int weight)
{
	if (controller->stage == STAGE_ALONE)
		return ANY_DEPTH;
	return controller->stage == STAGE_WRITING ? controller->depth * controller_share(controller, weight) : 0;
}

double
controller_rest(double depth, double waited)
{
	return depth > 0 && depth < 1 ? waited * (1 / depth - 1) : 0;
}

/*
 * Early lateness is cheap: there is time to make it up, and the rush of
 * full-page images after a checkpoint's start always causes some.
 */
double
controller_pressure(double done, double gone)
{
	double		bearable = 0.05 + 0.15 * Max(1 - gone, 0);

	return clamp((gone - done) / bearable, 0, PRESSURE_OVERDUE);
}
