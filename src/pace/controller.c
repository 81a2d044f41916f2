/*
 * controller.c
 *	  The controller: how much background writing may have in flight.
 *
 * A client's request waits behind those of ours that the device has queued.
 * So the controller sets a depth, the most that all writers together may have in
 * flight, and not a rate.  A depth needs no knowledge of the device: if that
 * becomes half as fast, we write half as fast at once, where a rate would
 * build a queue without end.  Below one request, writers rest between their
 * requests.  With no clients there is no limit.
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
 * That argument fails where clients suffer from any writing at all.  So
 * hurried writers are also owed a share of the top speed.  To find that, and
 * whenever they have fallen too far short, the controller climbs: it doubles the
 * depth until that buys no more speed, whatever the clients feel.  And since a
 * device serves its queue in turn, they keep more in flight than the readers
 * do.  Commits share their flushes, and so never fill the queue.
 *
 * Stages.  The controller is ALONE until a client waits for the disk, and again once
 * none has for three seconds.  In between it is WRITING, except for the
 * pauses.  A pause is SETTLING until our requests have stopped completing, and
 * then LISTENING for one interval, which gives the baseline.
 */
#include "postgres.h"

#include "pace/controller.h"

/*
 * The depth to begin with.  It must suit the slowest volumes, or the first
 * moments of writing would decide the clients' 99th percentile.
 */
#define FIRST_DEPTH 4.0
#define MIN_DEPTH (1 / 16.0)

/* An interval ends early once it has seen enough of the clients and of us. */
#define SHORTEST_INTERVAL_MS 20
#define LONGEST_INTERVAL_MS 100
#define LONGEST_CLIMB_MS 400
#define ENOUGH_WAITS 16
#define ENOUGH_ROUND_TRIPS 5

#define BASELINE_TOLERANCE 1.5
#define DEEPEST_CUT 0.25
#define STEEPEST_RISE 1.3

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

#define SETTLE_MS 15

/* The share of the top speed that hurried writers are owed. */
#define HURRIED_SHARE 0.7

/*
 * How far a hurried writer may get ahead of its share, and so later fall
 * short.
 */
#define CREDIT_MS 200

#define DEPTH_PER_READER 1.25

/*
 * A window lasts at least so long, and until its waits add up to ten times the
 * error of sampling.  One that takes too long over that is dropped.
 */
#define SHORTEST_WINDOW_MS 1000
#define LONGEST_WINDOW_MS 60000

/*
 * How far a window moves the baseline, as a ratio.  A stall must hardly raise
 * it.
 */
#define BASELINE_FALL 0.5
#define BASELINE_RISE 0.1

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

/* One signal's waits in the current interval. */
static Waits
waits_in_interval(const Controller *controller, Signal signal)
{
	const Waits *first = &controller->at_start.of[signal];
	const Waits *last = &controller->latest.of[signal];
	Waits		waits = {last->ended - first->ended, last->time - first->time, last->ongoing};

	if (controller->ignores[signal])
		memset(&waits, 0, sizeof(waits));

	/* The time of those that are stuck must be divided among them. */
	waits.ended = Max(waits.ended, Max(waits.ongoing, 1));
	return waits;
}

/*
 * Has each signal that had any waits in this interval had enough of them to be
 * judged?
 */
static bool
has_enough_waits(const Controller *controller)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(controller, signal);

		if (waits.time > 0 && (waits.ended < Max(ENOUGH_WAITS, 2 * waits.ongoing) || waits.time < slack[signal].together))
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
	controller->held_since_baseline = controller->top_speed = controller->debt = controller->climbed_from = 0;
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
 * queue, so they can lower a known level but never raise it.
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
	double		tolerance = BASELINE_TOLERANCE * exp2(controller->sum.pressure);
	double		factor = INFINITY;

	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(controller, signal);
		double		limit = (tolerance * controller->baseline[signal] + slack[signal].each) * waits.ended +
			slack[signal].together;

		if (waits.time > 0)
			factor = Min(factor, sqrt(limit / waits.time));
	}
	return isinf(factor) ? BLIND_RISE : clamp(factor, DEEPEST_CUT, STEEPEST_RISE);
}

/*
 * Add what hurried writers were owed in this time, less what they got.  Both
 * are measured as time at the top speed.
 */
static void
add_debt(Controller *controller, double elapsed)
{
	if (controller->top_speed > 0)
		controller->debt = Max(controller->debt + HURRIED_SHARE * elapsed - controller->sum.work / controller->top_speed, -CREDIT_MS);
}

/*
 * Overrule the clients' factor as far as hurried writers need, and return the
 * factor to use.
 *
 * A climb begins when the top speed is unknown, or when the writers are below
 * their share and in debt.  It doubles the depth in each interval until they
 * have their share, or until a doubling gains too little or the depth is at
 * its maximum.  In those last two cases the speed reached becomes the top
 * speed, and a doubling that gained too little is undone.  Outside a climb,
 * debt only keeps the depth from being cut.
 */
static double
keep_up(Controller *controller, double factor, double elapsed)
{
	double		speed = controller->sum.work / elapsed;
	double		before = controller->climbed_from;
	bool		is_short = controller->top_speed == 0 || speed < HURRIED_SHARE * controller->top_speed;

	add_debt(controller, elapsed);
	controller->climbed_from = 0;

	if (before > 0 && is_short && (speed < WORTHWHILE_GAIN * before || controller->depth == MAX_DEPTH))
	{
		/* This is all that the device has, whatever it once had. */
		controller->top_speed = Max(speed, before);
		controller->debt = -CREDIT_MS / 2.0;
		return speed < WORTHWHILE_GAIN * before ? 0.5 : 1;
	}
	if (is_short && (controller->top_speed == 0 || controller->debt > 0))
	{
		/* A doubling must make room for at least one more request. */
		controller->climbed_from = speed;
		return Max(2 * Max(controller->depth, controller->sum.in_flight + 0.5), FIRST_DEPTH) / controller->depth;
	}

	/* One fast interval may have lived on burst credit. */
	controller->top_speed += Max(speed - controller->top_speed, 0) / 4;
	return controller->debt > 0 ? Max(factor, 1) : factor;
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
	double		factor;

	learn_baseline(controller, ENOUGH_WAITS, held >= HARDLY_HELD);

	/*
	 * A depth that is not in use is untested, and the next burst would fill
	 * it.
	 */
	if (held < HARDLY_HELD)
		factor = pow(FIRST_DEPTH / controller->depth, 0.1);
	else
		factor = Min(clients_verdict(controller), may_grow ? STEEPEST_RISE : 1);

	if (hurried && may_grow)
		factor = keep_up(controller, factor, elapsed);
	else
		controller->climbed_from = 0;

	/* Until the pause, a cut may rest on the baseline of another day. */
	if (!controller->baseline_is_fresh)
		factor = Max(factor, Min(1, 2 / controller->depth));

	controller->depth *= factor;
	if (hurried && may_grow)
		controller->depth = Max(controller->depth, DEPTH_PER_READER * waits_in_interval(controller, SIGNAL_READS).time / elapsed);
	controller->depth = clamp(controller->depth, MIN_DEPTH, MAX_DEPTH);
}

static void
end_writing_interval(Controller *controller, double now)
{
	adjust_depth(controller, now - controller->began);
	controller->held_since_baseline += Min(controller->sum.held, now - controller->began);

	if (controller->climbed_from > 0 ||
		controller->held_since_baseline < (controller->baseline_is_fresh ? PAUSE_EVERY_MS : FIRST_PAUSE_AFTER_MS))
		begin_interval(controller, STAGE_WRITING, now);
	else
	{
		controller->paused = controller->last_landing = now;
		begin_interval(controller, STAGE_SETTLING, now);
	}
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
	may_end = elapsed >= SHORTEST_INTERVAL_MS && controller->client_seen > controller->began && has_enough_waits(controller);

	if (controller->stage == STAGE_ALONE || now - controller->client_seen > PRESENCE_MS)
	{
		if (is_over)
			begin_interval(controller, STAGE_ALONE, now);
	}
	else if (controller->stage == STAGE_WRITING)
	{
		bool		has_enough_work = controller->sum.work >= ENOUGH_ROUND_TRIPS * controller->depth;

		/* A climb compares speeds, which a few round trips do not show. */
		if (controller->climbed_from > 0 && !has_enough_work)
			is_over = elapsed >= LONGEST_CLIMB_MS;
		if (is_over || (may_end && has_enough_work))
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

static void
watch_signal(Controller *controller, Signal signal, double now, const Waits *waits)
{
	Window	   *window = &controller->windows[signal];
	double	   *baseline = &controller->baseline[signal];
	double		time = waits->time - window->at_start.time;
	double		ended = waits->ended - window->at_start.ended;
	bool		is_valid = !controller->ignores[signal] && now - window->began <= LONGEST_WINDOW_MS;

	if (is_valid && (now - window->began < SHORTEST_WINDOW_MS || time <= 10 * slack[signal].together))
		return;

	window->latency = is_valid ? time / Max(ended, Max(waits->ongoing, 1)) : 0;
	if (window->latency > 0 && controller->observed < window->began)
	{
		if (*baseline == 0)
			*baseline = window->latency;
		*baseline *= pow(window->latency / *baseline, window->latency < *baseline ? BASELINE_FALL : BASELINE_RISE);
	}
	window->began = now;
	window->at_start = *waits;
}

void
controller_watch(Controller *controller, double now, const Observation *observation)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		const Waits *waits = &observation->of[signal];

		if (!controller->ignores[signal] && (waits->ended > controller->watched.of[signal].ended || waits->ongoing > 0))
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
	const Waits *latest = &controller->watched.of[signal];
	bool		has_gone_on = latest->ended > window->at_start.ended || latest->ongoing > 0;

	return controller_has_clients(controller, now) && (has_gone_on || now - window->began <= PRESENCE_MS) ? window->latency : 0;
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
