/*
 * law.c
 *	  The control law: how much background writing may have in flight.
 *
 * A client's request waits behind those of ours that the device has queued.
 * So the law sets a depth, the most that all writers together may have in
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
 * The limit is a multiple of the calm level, the latency without us.  That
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
 * whenever they have fallen too far short, the law climbs: it doubles the
 * depth until that buys no more speed, whatever the clients feel.  And since a
 * device serves its queue in turn, they keep more in flight than the readers
 * do.  Commits share their flushes, and so never fill the queue.
 *
 * Stages.  The law is ALONE until a client waits for the disk, and again once
 * none has for three seconds.  In between it is WRITING, except for the
 * pauses.  A pause is SETTLING until our requests have stopped completing, and
 * then LISTENING for one interval, which gives the calm level.
 */
#include "postgres.h"

#include "pace/law.h"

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

#define CALM_TOLERANCE 1.5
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
waits_in_interval(const Law *law, Signal signal)
{
	const Waits *first = &law->at_start.of[signal];
	const Waits *last = &law->latest.of[signal];
	Waits		waits = {last->ended - first->ended, last->time - first->time, last->ongoing};

	/* The time of those that are stuck must be divided among them. */
	waits.ended = Max(waits.ended, Max(waits.ongoing, 1));
	return waits;
}

/*
 * Has each signal that had any waits in this interval had enough of them to be
 * judged?
 */
static bool
has_enough_waits(const Law *law)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(law, signal);

		if (waits.time > 0 && (waits.ended < Max(ENOUGH_WAITS, 2 * waits.ongoing) || waits.time < slack[signal].together))
			return false;
	}
	return true;
}

static void
begin_interval(Law *law, Stage stage, double now)
{
	law->stage = stage;
	law->interval++;
	law->began = now;
	law->at_start = law->latest;
	law->writers_before = law->writers;
	law->writers = 0;
	memset(&law->sum, 0, sizeof(law->sum));
}

void
law_restart(Law *law, double now, const Observation *observation)
{
	law->latest = *observation;
	law->writers = 0;
	begin_interval(law, STAGE_ALONE, now);
}

void
law_expect_clients(Law *law, double now)
{
	law->client_seen = now;
	if (law->stage != STAGE_ALONE)
		return;

	law->depth = FIRST_DEPTH;
	law->calm_is_fresh = false;
	law->held_since_calm = law->top_speed = law->debt = law->climbed_from = 0;
	begin_interval(law, STAGE_WRITING, now);
}

void
law_report(Law *law, uint64 *interval, const Report *report)
{
	law->writers += *interval != law->interval;
	*interval = law->interval;

	law->sum.pressure = Max(law->sum.pressure, report->pressure);
	law->sum.in_flight = Max(law->sum.in_flight, report->in_flight);
	law->sum.work += report->work;
	law->sum.held += report->held;
	law->landed |= report->work > 0;

	/* From the bottom, or the first doubling would already overshoot. */
	if (report->is_new_work && law->top_speed > 0)
	{
		law->top_speed = law->climbed_from = 0;
		law->depth = Min(law->depth, FIRST_DEPTH);
		begin_interval(law, law->stage, law->observed);
	}
}

/*
 * Move each calm level towards the mean wait of this interval.  The more waits
 * there were, the further it moves: halfway, as a ratio, if there were
 * "inertia" of them.  Waits measured while we were writing may include our own
 * queue, so they can lower a known level but never raise it.
 */
static void
learn_calm(Law *law, double inertia, bool was_writing)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(law, signal);
		double		length = waits.time / waits.ended;
		double	   *calm = &law->calm[signal];

		if (waits.time <= 0)
			continue;
		if (*calm == 0)
			*calm = length;
		else if (!was_writing || length < *calm)
			*calm *= pow(length / *calm, waits.ended / (waits.ended + inertia));
	}
}

/*
 * The factor by which the clients would have the depth multiplied.  The signal
 * that is worst off against its limit decides.
 */
static double
clients_verdict(const Law *law)
{
	double		tolerance = CALM_TOLERANCE * exp2(law->sum.pressure);
	double		factor = INFINITY;

	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		Waits		waits = waits_in_interval(law, signal);
		double		limit = (tolerance * law->calm[signal] + slack[signal].each) * waits.ended +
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
add_debt(Law *law, double elapsed)
{
	if (law->top_speed > 0)
		law->debt = Max(law->debt + HURRIED_SHARE * elapsed - law->sum.work / law->top_speed, -CREDIT_MS);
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
keep_up(Law *law, double factor, double elapsed)
{
	double		speed = law->sum.work / elapsed;
	double		before = law->climbed_from;
	bool		is_short = law->top_speed == 0 || speed < HURRIED_SHARE * law->top_speed;

	add_debt(law, elapsed);
	law->climbed_from = 0;

	if (before > 0 && is_short && (speed < WORTHWHILE_GAIN * before || law->depth == MAX_DEPTH))
	{
		/* This is all that the device has, whatever it once had. */
		law->top_speed = Max(speed, before);
		law->debt = -CREDIT_MS / 2.0;
		return speed < WORTHWHILE_GAIN * before ? 0.5 : 1;
	}
	if (is_short && (law->top_speed == 0 || law->debt > 0))
	{
		/* A doubling must make room for at least one more request. */
		law->climbed_from = speed;
		return Max(2 * Max(law->depth, law->sum.in_flight + 0.5), FIRST_DEPTH) / law->depth;
	}

	/* One fast interval may have lived on burst credit. */
	law->top_speed += Max(speed - law->top_speed, 0) / 4;
	return law->debt > 0 ? Max(factor, 1) : factor;
}

/*
 * Set the depth at the end of an interval of writing.  If it hardly held the
 * writers back, it drifts towards FIRST_DEPTH.  Otherwise the clients may cut
 * it, but it rises on their account only if it has been in real use and the
 * calm level has been measured since the writing began.
 */
static void
adjust_depth(Law *law, double elapsed)
{
	double		held = law->sum.held / elapsed;
	bool		hurried = law->sum.pressure >= PRESSURE_HURRIED;
	bool		may_grow = law->calm_is_fresh && held >= (hurried ? OFTEN_HELD : MOSTLY_HELD);
	double		factor;

	learn_calm(law, ENOUGH_WAITS, held >= HARDLY_HELD);

	/*
	 * A depth that is not in use is untested, and the next burst would fill
	 * it.
	 */
	if (held < HARDLY_HELD)
		factor = pow(FIRST_DEPTH / law->depth, 0.1);
	else
		factor = Min(clients_verdict(law), may_grow ? STEEPEST_RISE : 1);

	if (hurried && may_grow)
		factor = keep_up(law, factor, elapsed);
	else
		law->climbed_from = 0;

	/* Until the pause, a cut may rest on the calm level of another day. */
	if (!law->calm_is_fresh)
		factor = Max(factor, Min(1, 2 / law->depth));

	law->depth *= factor;
	if (hurried && may_grow)
		law->depth = Max(law->depth, DEPTH_PER_READER * waits_in_interval(law, SIGNAL_READS).time / elapsed);
	law->depth = clamp(law->depth, MIN_DEPTH, MAX_DEPTH);
}

static void
end_writing_interval(Law *law, double now)
{
	adjust_depth(law, now - law->began);
	law->held_since_calm += Min(law->sum.held, now - law->began);

	if (law->climbed_from > 0 ||
		law->held_since_calm < (law->calm_is_fresh ? PAUSE_EVERY_MS : FIRST_PAUSE_AFTER_MS))
		begin_interval(law, STAGE_WRITING, now);
	else
	{
		law->paused = law->last_landing = now;
		begin_interval(law, STAGE_SETTLING, now);
	}
}

static bool
shows_clients(const Observation *before, const Observation *after)
{
	for (Signal signal = 0; signal < SIGNALS; signal++)
	{
		if (after->of[signal].time > before->of[signal].time)
			return true;
	}
	return false;
}

void
law_observe(Law *law, double now, const Observation *observation)
{
	bool		seen = shows_clients(&law->latest, observation);
	double		elapsed;
	bool		is_over;
	bool		may_end;

	law->latest = *observation;
	law->observed = now;
	if (law->landed)
		law->last_landing = now;
	law->landed = false;
	if (seen)
		law_expect_clients(law, now);

	elapsed = now - law->began;
	is_over = elapsed >= LONGEST_INTERVAL_MS;
	may_end = elapsed >= SHORTEST_INTERVAL_MS && law->client_seen > law->began && has_enough_waits(law);

	if (law->stage == STAGE_ALONE || now - law->client_seen > PRESENCE_MS)
	{
		if (is_over)
			begin_interval(law, STAGE_ALONE, now);
	}
	else if (law->stage == STAGE_WRITING)
	{
		bool		has_enough_work = law->sum.work >= ENOUGH_ROUND_TRIPS * law->depth;

		/* A climb compares speeds, which a few round trips do not show. */
		if (law->climbed_from > 0 && !has_enough_work)
			is_over = elapsed >= LONGEST_CLIMB_MS;
		if (is_over || (may_end && has_enough_work))
			end_writing_interval(law, now);
	}
	else if (law->stage == STAGE_SETTLING)
	{
		/* Until our queue has gone, and the clients that it held up. */
		if (now - law->last_landing >= SETTLE_MS)
			begin_interval(law, STAGE_LISTENING, now);
	}
	else if (is_over || may_end)
	{
		learn_calm(law, law->calm_is_fresh ? ENOUGH_WAITS / 2.0 : 0, false);
		law->calm_is_fresh = true;
		law->held_since_calm = 0;
		if (law->sum.pressure >= PRESSURE_HURRIED)
			add_debt(law, now - law->paused);
		begin_interval(law, STAGE_WRITING, now);
	}
}

int
law_writers(const Law *law)
{
	return Max(Max(law->writers, law->writers_before), 1);
}

double
law_depth(const Law *law)
{
	if (law->stage == STAGE_ALONE)
		return ANY_DEPTH;
	return law->stage == STAGE_WRITING ? law->depth / law_writers(law) : 0;
}

double
law_rest(double depth, double waited)
{
	return depth > 0 && depth < 1 ? waited * (1 / depth - 1) : 0;
}

/*
 * Early lateness is cheap: there is time to make it up, and the rush of
 * full-page images after a checkpoint's start always causes some.
 */
double
law_pressure(double done, double gone)
{
	double		bearable = 0.05 + 0.15 * Max(1 - gone, 0);

	return clamp((gone - done) / bearable, 0, PRESSURE_OVERDUE);
}
