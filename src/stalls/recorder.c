/*
 * recorder.c
 *	  The worker's task that records the clients' latency, and their stalls.
 *
 * A stall begins with a slow wait, and takes in each that follows within a
 * second.  It is recorded once that second has passed and the evidence is in.
 * A longer one is recorded in parts, so that it shows while it lasts and its
 * evidence is still at hand; stats/latency.c joins those.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/settings.h"
#include "base/worker.h"
#include "pace/clients.h"
#include "pace/governor.h"
#include "server/processes.h"
#include "stalls/evidence.h"
#include "utils/timestamp.h"

#define STALL_PER_BASELINE 10
#define QUIET_MS 1000
#define LONGEST_PART_MS 10000

/* A baseline that followed a stall upwards would hide the next.  The first reading may be of one. */
#define HIGHEST_FIRST_BASELINE_MS 10
#define BASELINE_RISE_PER_SECOND 1.01

/* For a device that no client has waited for. */
#define USUAL_BASELINE_MS 1

#define LOG_INTERVAL_MS 10000

typedef struct Stretch
{
	SlowWaits	waits;			/* "ended" is 0 if there is none */
	bool		was_disabled;
} Stretch;

/* The one that may yet go on, and the one before that waits for its evidence. */
static Stretch current;
static Stretch over;
static double recorded_until;

static double baselines[WAIT_KINDS];

static TimestampTz
timestamp_of(double moment)
{
	return GetCurrentTimestamp() - (TimestampTz) ((clock_ms() - moment) * 1000);
}

static void
log_stall(const Stall *stall)
{
	static double next_line;
	static int	skipped;
	StringInfoData who;

	if (clock_ms() < next_line)
	{
		skipped++;
		return;
	}

	initStringInfo(&who);
	if (stall->pid != 0)
		appendStringInfo(&who, " pid=%d", stall->pid);
	if (stall->command[0] != '\0')
		appendStringInfo(&who, " command=\"%s\"", stall->command);
	if (OidIsValid(stall->relation))
		appendStringInfo(&who, " database=%u relation=%u", stall->file.dbOid, stall->relation);
	else if (OidIsValid(stall->file.relNumber))
		appendStringInfo(&who, " file=\"%s\"", relation_path(stall->file, MAIN_FORKNUM).str);
	if (skipped > 0)
		appendStringInfo(&who, " unlogged_stalls=%d", skipped);

	ereport(LOG,
			errmsg("bulk_io stall: clients waited up to %.0f ms, for %.1f s from %s: commits=%" PRId64 " cause=\"%s\"%s",
				   stall->longest_wait, (double) (stall->finished_at - stall->started_at) / USECS_PER_SEC,
				   timestamptz_to_str(stall->started_at), stall->commits_delayed, cause_names[stall->cause], who.data));
	next_line = clock_ms() + LOG_INTERVAL_MS;
	skipped = 0;
}

/* Without commits, the reads tell how fast the device is. */
static double
unit_time(void)
{
	double		baseline = Max(baselines[WAITS_FOR_COMMITS], baselines[WAITS_FOR_READS]);

	return baseline > 0 ? baseline : USUAL_BASELINE_MS;
}

static void
record(Stretch *stretch)
{
	double		began = Max(stretch->waits.began, recorded_until);
	double		ended = Max(stretch->waits.ended, began);
	Stall		stall;

	/* Its padding goes to the disk too. */
	memset(&stall, 0, sizeof(stall));
	stall.started_at = timestamp_of(began);
	stall.finished_at = timestamp_of(ended);
	stall.longest_wait = stretch->waits.longest;
	stall.commits_delayed = stretch->waits.commits;
	stall.enabled = !stretch->was_disabled;
	evidence_explain(&stall, began, ended, unit_time());
	if (latency_add_stall(&stall))
		log_stall(&stall);
	recorded_until = ended;
	memset(stretch, 0, sizeof(*stretch));
}

static void
follow_stalls(double now)
{
	SlowWaits	slow = wait_counts_take_slow();
	SlowWaits  *waits = &current.waits;
	bool		is_quiet = waits->ended > 0 && (slow.ended > 0 ? slow.began : now) - waits->ended > QUIET_MS;
	bool		is_long = waits->ended - Max(Max(waits->began, recorded_until), over.waits.ended) > LONGEST_PART_MS;

	if (over.waits.ended > 0 && (is_quiet || is_long || evidence_is_complete(over.waits.ended)))
		record(&over);
	if (is_quiet || is_long)
	{
		over = current;
		memset(&current, 0, sizeof(current));

		/* The next part takes up where this one ends. */
		if (!is_quiet && slow.ended > 0)
			slow.began = Min(slow.began, over.waits.ended);
	}

	if (slow.ended > 0)
	{
		waits->began = waits->ended > 0 ? Min(waits->began, slow.began) : slow.began;
		waits->ended = Max(waits->ended, slow.ended);
		waits->longest = Max(waits->longest, slow.longest);
		current.was_disabled |= !extension_is_enabled();
	}
	if (waits->ended > 0)
		waits->commits += slow.commits;
}

static void
follow_baselines(void)
{
	static const Signal signals[WAIT_KINDS] = {[WAITS_FOR_COMMITS] = SIGNAL_COMMITS,[WAITS_FOR_READS] = SIGNAL_READS};
	DeviceState states[MAX_DEVICES];

	governor_read(states);
	for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
	{
		double		slowest = 0;

		for (int i = 0; i < MAX_DEVICES; i++)
			slowest = Max(slowest, states[i].baseline[signals[kind]]);
		baselines[kind] = Min(slowest, baselines[kind] > 0 ? baselines[kind] * BASELINE_RISE_PER_SECOND : HIGHEST_FIRST_BASELINE_MS);
		wait_counts_set_threshold(kind, Max(SHORTEST_STALL_MS, STALL_PER_BASELINE * baselines[kind]));
	}
}

static int64
growth_of(int64 *last, int64 total)
{
	int64		growth = Max(total - *last, 0);

	*last = total;
	return growth;
}

/* All that has not been collected goes to the second that has just ended. */
static void
follow_seconds(void)
{
	static TimestampTz present;
	static Period totals;
	TimestampTz second = grain_floor(BY_SECOND, GetCurrentTimestamp());
	Period		period = {second - USECS_PER_SEC, 1, extension_is_enabled()};

	if (second == present)
		return;
	period.wal_bytes = growth_of(&totals.wal_bytes, (int64) (RecoveryInProgress() ? wal_position() : GetXLogInsertRecPtr()));
	for (Traffic traffic = 0; traffic < TRAFFICS; traffic++)
		period.bytes[traffic] = growth_of(&totals.bytes[traffic], activity_of_traffic(traffic));
	if (present != 0)
	{
		for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
			period.waits[kind] = wait_counts_take(kind);
		latency_add(&period);
	}
	present = second;
	follow_baselines();
}

static double
take_turn(void)
{
	double		now = clock_ms();
	double		pause = governor_has_clients() ? CLIENTS_LOOK_MS : WORKER_TICK_MS;

	evidence_gather(now);
	follow_seconds();
	follow_stalls(now);
	return fmin(pause, (double) (USECS_PER_SEC - GetCurrentTimestamp() % USECS_PER_SEC) / 1000);
}

/* A stall may be why the server is being stopped. */
static void
record_the_rest(void)
{
	if (over.waits.ended > 0)
		record(&over);
	if (current.waits.ended > 0)
		record(&current);
}

static Task recording = {.name = "latency",.step = take_turn,.exit = record_the_rest};

WORKER_TASK(recording)
