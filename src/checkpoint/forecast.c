/*
 * forecast.c
 *	  When the running checkpoint will be done, and telling people so.
 *
 * The time left for writing is the number of buffers left, at the cost of
 * writing one under the current ceilings.  That cost comes from earlier
 * checkpoints until a tenth of the writing is done, and from this one
 * afterwards or if there is no history.  A spread checkpoint takes at least
 * the rest of its schedule, unless the floor ends it sooner.  The time for the
 * fsyncs always comes from earlier checkpoints.
 *
 * The estimate is only shown to people.  The pace does not depend on it.
 */
#include "postgres.h"

#include "base/clock.h"
#include "checkpoint/forecast.h"
#include "postmaster/startup.h"
#include "stats/cost.h"
#include "stats/history.h"
#include "utils/timestamp.h"

#define PUBLISH_INTERVAL_MS 10

void
forecast_begin(Forecast *forecast, const Schedule *schedule)
{
	Summary		summary = history_read_summary();

	forecast->schedule = schedule;
	forecast->past_cost = cost_best(&summary);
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
	WriteCost	cost = forecast->past_cost;
	double		remaining;

	/*
	 * A fair sample of this checkpoint says more than earlier ones do.  The
	 * rest will have to yield as much.
	 */
	if (cost.buffers == 0 || written >= 0.1)
	{
		cost.buffers = (double) pipeline->done;
		cost.writes = (double) pipeline->order.counts.writes;
		cost.write_time = elapsed - pipeline->record->sort_time -
			pacer->waited[BRAKE_SCHEDULE] - pacer->waited[BRAKE_CEILING];
	}
	remaining = cost_of_writing(&cost, &pacer->rates, (double) left);

	if (!(schedule->flags & CHECKPOINT_IMMEDIATE))
	{
		double		allotted = schedule_allotted(schedule, now);
		double		spread = allotted * schedule->writing_share - elapsed;

		progress->due_at = after(timestamp, allotted * written - elapsed);
		remaining = Max(remaining, in_groups ? spread : Min(spread, time_at_floor(&pacer->rates, left)));
	}

	if (cost.buffers > 0)
		progress->estimated_finish =
			after(timestamp, remaining + cost_of_syncing(&forecast->past_cost, (double) progress->buffers_total));
}

void
forecast_enter(Forecast *forecast, Phase phase)
{
	Progress   *progress = &forecast->progress;

	progress->phase = phase;
	if (phase == PHASE_SYNCING)
	{
		progress->buffers_done = progress->buffers_total;
		progress->due_at = progress->estimated_finish = 0;
		if (forecast->past_cost.buffers > 0)
			progress->estimated_finish =
				after(GetCurrentTimestamp(), cost_of_syncing(&forecast->past_cost, (double) progress->buffers_total));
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
