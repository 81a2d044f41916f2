/*
 * schedule.c
 *	  When a checkpoint writes, and when it will be done.
 *
 * It sleeps while core says that it is ahead, but never so long as to fall
 * below bulk_io.min_write_rate.  The ceilings come on top and win over both,
 * unless the server is stopping or WAL is about to outgrow max_wal_size.
 * A staggered checkpoint makes a pass for each group, and starts none early.
 */
#include "postgres.h"

#include <float.h>

#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/waits.h"
#include "postmaster/bgwriter.h"
#include "postmaster/startup.h"
#include "source/schedule.h"
#include "stats/cost.h"
#include "stats/history.h"
#include "utils/timestamp.h"

/* Core sleeps at most 100 ms for each page. */
#define STOCK_MIN_KB (10 * BLCKSZ / 1024.0)

#define PUBLISH_INTERVAL_MS 10
#define RAISE_POLL_MS 20

typedef struct Schedule
{
	int			flags;
	const Request *request;
	Progress   *progress;
	WriteCost	past_cost;

	double		started;
	XLogRecPtr	start_lsn;
	double		wal_room;		/* bytes that max_wal_size left at the start */
	bool		stopping;
	bool		gave_way;
	bool		throttled;		/* the next sleep is the ceilings' doing */

	/* The current pass: its entries, and its part of the schedule. */
	int64		pass_first;
	int			pass_count;
	double		pass_from;
	double		pass_to;
	bool		pass_written;

	/*
	 * The stretch of writing that the next sleep must not drag below the
	 * floor.
	 */
	double		stretch_started;
	int64		stretch_first;
	int64		slept_at_done;
	double		woke_at;

	double		published;
	double		logged;
} Schedule;

static Schedule schedule;

static XLogRecPtr
wal_position(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetInsertRecPtr();
}

static double
wal_since(XLogRecPtr lsn)
{
	XLogRecPtr	now = wal_position();

	return now > lsn ? (double) (now - lsn) : 0;
}

void
schedule_begin(int flags, const Request *request, Progress *progress)
{
	Summary		summary = history_read_summary();
	XLogRecPtr	oldest_needed;
	TimeLineID	timeline;

	GetOldestRestartPoint(&oldest_needed, &timeline);

	memset(&schedule, 0, sizeof(schedule));
	schedule.flags = flags;
	schedule.request = request;
	schedule.progress = progress;
	schedule.past_cost = cost_best(&summary);
	schedule.started = schedule.woke_at = schedule.logged = clock_ms();
	schedule.stretch_started = schedule.started;
	schedule.start_lsn = wal_position();
	schedule.wal_room = max_wal_size_mb * 1024.0 * 1024.0 - wal_since(oldest_needed);
	schedule.stopping = (flags & CHECKPOINT_IS_SHUTDOWN) != 0;
}

static void
log_giving_way(const char *reason)
{
	if (!schedule.gave_way)
		ereport(LOG,
				errmsg("%s is exceeding \"bulk_io.max_write_rate\" and \"bulk_io.max_iops\"",
					   schedule.progress->kind),
				errdetail_internal("%s", reason));
	schedule.gave_way = true;
}

/* Is this checkpoint all that keeps the server from stopping, or from opening? */
static bool
server_is_waiting(void)
{
	return schedule.stopping || CHECKPOINT_IS_OFFLINE(schedule.flags) || request_ends_recovery();
}

Rates
schedule_rates(void)
{
	Rates		rates = request_rates(schedule.request);

	if ((rates.max_kb > 0 || rates.max_iops > 0) && server_is_waiting())
	{
		log_giving_way(schedule.stopping ? "The server is shutting down." : "Recovery is ending.");
		rates.max_kb = rates.max_iops = 0;
	}
	return rates;
}

void
schedule_pass(const Pipeline *pipeline, int count, double from, double to)
{
	schedule.pass_first = schedule.progress->buffers_done = pipeline->done;
	schedule.pass_count = count;
	schedule.pass_from = from;
	schedule.pass_to = to;
	schedule.pass_written = false;
}

void
schedule_finish_pass(Pipeline *pipeline)
{
	schedule.pass_written = true;
	pipeline_pace(pipeline);
}

bool
schedule_is_hurried(void)
{
	return !core.checkpoint_is_ahead(schedule.flags, DBL_MAX);
}

static double
fraction_done(void)
{
	double		done = (double) (schedule.progress->buffers_done - schedule.pass_first);

	if (schedule.pass_written)
		return schedule.pass_to;
	return schedule.pass_from + (schedule.pass_to - schedule.pass_from) * done / Max(schedule.pass_count, 1);
}

/*
 * Aim to finish within 90% of the room.  The first 10% is free, or the rush of
 * full-page images after the start would always count as an emergency.
 */
static bool
wal_is_outgrowing(void)
{
	return wal_since(schedule.start_lsn) >= schedule.wal_room * (0.1 + 0.8 * fraction_done());
}

/* The time that so many buffers take at the slowest pace allowed. */
static double
time_at_floor(const Rates *rates, int64 buffers)
{
	return (double) buffers * BLCKSZ / 1024 / Max(rates->min_kb, STOCK_MIN_KB) * 1000;
}

/* The time that core gives the writes, by the clock or by the rate of WAL. */
static double
time_allotted(double elapsed)
{
	double		interval = CheckPointTimeout * 1000.0;
	double		wal_used = wal_since(schedule.start_lsn) / wal_segment_size / CheckPointSegments;

	if (wal_used > 0)
		interval = Min(interval, elapsed / wal_used);
	return interval * CheckPointCompletionTarget;
}

static TimestampTz
after(TimestampTz start, double ms)
{
	return start + (int64) (ms * 1000);
}

static void
estimate(const Pipeline *pipeline, double now)
{
	Progress   *progress = schedule.progress;
	const Rates *rates = &pipeline->settings.rates;
	TimestampTz timestamp = GetCurrentTimestamp();
	double		elapsed = now - schedule.started;
	int64		left = progress->buffers_total - progress->buffers_done;
	WriteCost	cost = schedule.past_cost;
	double		remaining;

	/* A fair sample of this checkpoint says more than earlier ones do. */
	if (cost.buffers == 0 || fraction_done() >= 0.1)
	{
		cost.buffers = (double) pipeline->done;
		cost.writes = (double) pipeline->order.counts.writes;
		cost.write_time = elapsed - pipeline->record->sort_time - pipeline->record->sleep_time;
	}
	remaining = cost_of_writing(&cost, rates, (double) left);

	if (!(schedule.flags & CHECKPOINT_IMMEDIATE))
	{
		double		allotted = time_allotted(elapsed);

		progress->due_at = after(timestamp, allotted * fraction_done() - elapsed);
		remaining = Max(remaining, Min(allotted - elapsed, schedule.pass_to < 1 ? DBL_MAX : time_at_floor(rates, left)));
	}

	if (cost.buffers > 0)
		progress->estimated_finish =
			after(timestamp, remaining + cost_of_syncing(&schedule.past_cost, (double) progress->buffers_total));
}

static void
publish(double now)
{
	const Progress *progress = schedule.progress;

	progress_publish(progress);
	schedule.published = now;

	if (log_startup_progress_interval == 0 || now - schedule.logged < log_startup_progress_interval ||
		!server_is_waiting())
		return;

	schedule.logged = now;
	ereport(LOG,
			errmsg("checkpoint in progress (%s), elapsed time: %.2f s, buffers done: %" PRId64 " of %" PRId64 ", files synced: %" PRId64,
				   progress->cause, (now - schedule.started) / 1000,
				   progress->buffers_done, progress->buffers_total, progress->files_synced));
}

void
schedule_enter(Phase phase)
{
	Progress   *progress = schedule.progress;

	progress->phase = phase;
	if (phase == PHASE_SYNCING)
	{
		progress->buffers_done = progress->buffers_total;
		progress->due_at = progress->estimated_finish = 0;
		if (schedule.past_cost.buffers > 0)
			progress->estimated_finish =
				after(GetCurrentTimestamp(), cost_of_syncing(&schedule.past_cost, (double) progress->buffers_total));
	}
	publish(clock_ms());
}

void
schedule_file_synced(void)
{
	schedule.progress->files_synced++;
	publish(clock_ms());
}

static double
spreading_delay(const Pipeline *pipeline, double now)
{
	double		allowed;

	if (schedule.pass_written)
		return core.checkpoint_is_ahead(schedule.flags, fraction_done()) ? RAISE_POLL_MS : 0;

	/* The first write after a sleep opens a new stretch. */
	if (schedule.woke_at > schedule.stretch_started && pipeline->done > schedule.slept_at_done)
	{
		schedule.stretch_started = schedule.woke_at;
		schedule.stretch_first = schedule.slept_at_done;
	}

	allowed = time_at_floor(&pipeline->settings.rates, pipeline->done - schedule.stretch_first) -
		(now - schedule.stretch_started);
	if (allowed < SHORTEST_SLEEP_MS || !core.checkpoint_is_ahead(schedule.flags, fraction_done()))
		return 0;
	return allowed;
}

static double
checkpoint_delay(Pipeline *pipeline, double ceiling_delay)
{
	double		now = clock_ms();
	double		delay;

	schedule.progress->buffers_done = pipeline->done;
	schedule.throttled = ceiling_delay > 0;
	if (schedule.throttled && wal_is_outgrowing())
	{
		log_giving_way("WAL would otherwise outgrow \"max_wal_size\".");
		memset(&pipeline->ceiling, 0, sizeof(Ceiling));
		schedule.throttled = false;
	}
	delay = schedule.throttled ? ceiling_delay : spreading_delay(pipeline, now);

	if (delay > 0 || pipeline->done == 0 || now - schedule.published >= PUBLISH_INTERVAL_MS)
	{
		estimate(pipeline, now);
		publish(now);
	}
	return delay;
}

static void
checkpoint_pause(Pipeline *pipeline, double ms)
{
	if (ms > 0)
	{
		sleep_on_latch(ms, schedule.throttled ? wait_event_for(WAIT_THROTTLE) :
					   WAIT_EVENT_CHECKPOINT_WRITE_DELAY);
		schedule.woke_at = clock_ms();
		schedule.slept_at_done = pipeline->done;
	}

	/* In single-user mode, the checkpoint is part of a command. */
	if (!AmCheckpointerProcess())
		CHECK_FOR_INTERRUPTS();
	schedule.stopping |= core.checkpoint_do_chores(schedule.flags);
	pipeline->settings.rates = schedule_rates();
}

const Pacer checkpoint_pacer = {
	.delay = checkpoint_delay,
	.pause = checkpoint_pause,
};
