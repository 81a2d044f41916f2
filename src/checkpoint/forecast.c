/*
 * forecast.c
 *	  When the running checkpoint will be done, and telling people so.
 *
 * The time left is what the governor's costs give for the pages left, under
 * the current ceilings.  Once a tenth is written, this checkpoint's own speed
 * takes their place.  A spread checkpoint takes at least the rest of its
 * schedule, unless the floor ends it sooner.  The costs cover a page's whole
 * way, so what the writing has not used of them is left for the fsyncs.
 *
 * The estimate is only shown to people.  The pace does not depend on it.
 */
#include "postgres.h"

#include "base/clock.h"
#include "checkpoint/forecast.h"
#include "postmaster/startup.h"
#include "utils/timestamp.h"

#define PUBLISH_INTERVAL_MS 10

void
forecast_begin(Forecast *forecast, const Schedule *schedule)
{
	forecast->schedule = schedule;
	forecast->costs = governor_costs();
	forecast->logged = schedule->started;
}

static TimestampTz
after(TimestampTz start, double ms)
{
	return start + (int64) (ms * 1000);
}

void
forecast_estimate(Forecast *forecast, const Pipeline *pipeline, double written, bool in_groups)
{
	Progress   *progress = &forecast->progress;
	const Schedule *schedule = forecast->schedule;
	const Pacer *pacer = pipeline->pacer;
	TimestampTz timestamp = GetCurrentTimestamp();
	double		now = clock_ms();
	double		elapsed = now - schedule->started;
	int64		left = progress->buffers_total - progress->buffers_done;
	const OrderCounts *counts = &pipeline->order.counts;
	double		done = (double) Max(counts->buffers, 1);
	double		runs_per_page = (double) Max(counts->writes - counts->sequential_writes, 1) / done;
	Terms		all = disk_work((double) progress->buffers_total, (double) progress->buffers_total * runs_per_page);
	double		predicted = model_time(&forecast->costs, &all);
	double		busy = elapsed - pipeline->record->sort_time - pacer->waited[BRAKE_SCHEDULE] - pacer->waited[BRAKE_CEILING];
	double		remaining = predicted * (double) left / (double) Max(progress->buffers_total, 1);

	/* The rest will have to yield as much. */
	if (written >= 0.1)
		remaining = busy * (double) left / (double) Max(pipeline->done, 1);

	/* Given the time, the kernel writes what it has been told to. */
	forecast->sync_time = busy < elapsed / 2 && checkpoint_flush_after > 0 ? 0 : Max(predicted - busy - remaining, 0);
	remaining = Max(remaining, ceiling_time(&pacer->rates, (double) left, (double) (left * counts->writes) / done));

	if (!(schedule->flags & CHECKPOINT_IMMEDIATE))
	{
		double		allotted = schedule_allotted(schedule, now);
		double		spread = allotted * schedule->writing_share - elapsed;

		progress->due_at = after(timestamp, allotted * written - elapsed);
		remaining = Max(remaining, in_groups ? spread : Min(spread, time_at_floor(&pacer->rates, left)));
	}

	progress->estimated_finish = after(timestamp, remaining + forecast->sync_time);
}

void
forecast_enter(Forecast *forecast, Phase phase)
{
	Progress   *progress = &forecast->progress;

	progress->phase = phase;
	if (phase == PHASE_SYNCING)
	{
		progress->buffers_done = progress->buffers_total;
		progress->due_at = 0;
		if (progress->estimated_finish != 0)
			progress->estimated_finish = after(GetCurrentTimestamp(), forecast->sync_time);
	}
	forecast_publish(forecast);
}

bool
forecast_is_due(const Forecast *forecast, double now)
{
	return now - forecast->published >= PUBLISH_INTERVAL_MS;
}

void
forecast_publish(Forecast *forecast)
{
	const Progress *progress = &forecast->progress;
	double		now = clock_ms();

	progress_publish(progress);
	forecast->published = now;

	if (log_startup_progress_interval == 0 || now - forecast->logged < log_startup_progress_interval ||
		!schedule_holds_up_server(forecast->schedule))
		return;

	forecast->logged = now;
	ereport(LOG,
			errmsg("checkpoint in progress (%s), elapsed time: %.2f s, buffers done: %" PRId64 " of %" PRId64 ", files synced: %" PRId64,
				   progress->cause, (now - forecast->schedule->started) / 1000,
				   progress->buffers_done, progress->buffers_total, progress->files_synced),
			errhidestmt(true), errhidecontext(true));
}
