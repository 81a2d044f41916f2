/*
 * schedule.c
 *	  What a checkpoint's time and WAL allow its pacer.
 *
 * A spread checkpoint sleeps while core says that it is ahead, but never so long as to fall below bulk_io.min_write_rate, if the disk has room for that beside its clients.  Core's schedule has no place
 * for a paced drain, nor for falling behind to spare the clients, so where
 * those can happen the writing aims to end earlier.  Lateness against that aim
 * becomes the controller's pressure.
 *
 * The ceilings win over all of this, unless the server is stopping, WAL is
 * about to outgrow max_wal_size, or the required progress says otherwise.
 *
 * An unpatched checkpointer cannot be asked, so for its worker we work out the
 * same schedule here.  The worker keeps a lead on that, and its pressure rises
 * to that of a hurry as the lead is used up.
 *
 * Progress is measured in shares of the schedule, from 0 to 1.  The writing is
 * worth writing_share and the drain drain_share, and the work done so far has
 * "earned" its part of each.  That is compared with the share that is "gone",
 * by the clock or by WAL, whichever is further along.
 */
#include "postgres.h"

#include <float.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/core.h"
#include "checkpoint/schedule.h"
#include "deadline/state.h"
#include "miscadmin.h"
#include "pace/controller.h"
#include "postmaster/bgwriter.h"
#include "server/processes.h"

/*
 * What a promotion and the time limits ask of a checkpoint.
 *
 * After a promotion, pg_rewind cannot work until pg_control has the new
 * timeline.  Every checkpoint that began without it is therefore urgent, under
 * any ceiling.
 *
 * Cluster managers run CHECKPOINT before they stop a server, on the same
 * clock.  So under bulk_io.max_shutdown_time a command is urgent while it is
 * behind a schedule of half the limit.  That leaves time for its fsyncs.
 *
 * Under bulk_io.max_recovery_time the estimate is the clock.  Nobody is
 * waiting, so lateness makes the checkpoint hurried at most.
 */

#define COMMANDS_SHARE 0.5

/*
 * The estimate of a recovery may use up this share of its room before it can
 * overrule a ceiling.  Otherwise the rush of full-page images that follows the
 * start of a checkpoint would always do so.
 */
#define FREE_SHARE 0.1

static void
required_begin(RequiredProgress *required)
{
	XLogRecPtr	redo;

	memset(required, 0, sizeof(*required));
	GetOldestRestartPoint(&redo, &required->timeline);
	required->recovery_at_start = deadline_state(DEADLINE_RECOVERY).estimate;
}

/*
 * Work out what is due now.  Call this every few milliseconds, with the time
 * since the checkpoint began as "age".
 */
static void
required_update(RequiredProgress *required, const Request *request, double age)
{
	required->is_promoted = !RecoveryInProgress() && GetWALInsertionTimeLine() != required->timeline;
	required->has_own_ceiling = deadline_is_set() && request_has_own_ceiling(request);
	required->for_command = max_shutdown_time > 0 ? request_waited(request, age) / (COMMANDS_SHARE * max_shutdown_time) : 0;
	required->for_recovery = 0;

	if (max_recovery_time > 0)
	{
		DeadlineState state = deadline_state(DEADLINE_RECOVERY);
		double		start = required->recovery_at_start;

		/* The first estimate may be from before the last checkpoint's end. */
		if (state.estimate > 0 && state.estimate < start)
			start = required->recovery_at_start = state.estimate;
		if (state.estimate > 0)
			required->for_recovery = state.estimate >= state.finish_by ? 2 : (state.estimate - start) / (state.finish_by - start);
	}
}

static bool
is_urgent(const RequiredProgress *required, double done)
{
	return required->is_promoted || required->for_command > done;
}

/* These take the share of its work that the checkpoint has done. */
static bool
required_allows_sleep(const RequiredProgress *required, double done)
{
	return !is_urgent(required, done) && done >= required->for_recovery;
}

static double
required_pressure(const RequiredProgress *required, double done)
{
	return is_urgent(required, done) ? PRESSURE_URGENT : Min(controller_pressure(done, required->for_recovery), PRESSURE_HURRIED);
}

/* Why the ceilings must give way, as a sentence; or NULL. */
static const char *
required_overrules_ceilings(const RequiredProgress *required, double done)
{
	if (required->is_promoted)
		return "The server has been promoted.";
	if (required->has_own_ceiling)
		return NULL;
	if (required->for_command > done)
		return "\"bulk_io.max_shutdown_time\" would otherwise be exceeded.";
	if (required->for_recovery > FREE_SHARE + (1 - FREE_SHARE) * done)
		return "\"bulk_io.max_recovery_time\" would otherwise be exceeded.";
	return NULL;
}

/* Core sleeps at most 100 ms for each page. */
#define CORES_NAP_MS 100.0
#define STOCK_MIN_KB (1000 / CORES_NAP_MS * BLCKSZ / 1024)

/*
 * The share of a device's time that the floor may take from clients: this much,
 * and as much again for each MB/s above the first.
 */
#define FLOOR_SHARE 0.1

#define GROUP_POLL_MS 20

/* Working out the pressure takes a lock that WAL insertion wants. */
#define PRESSURE_INTERVAL_MS 10

/*
 * Shares of the schedule.  By the end of the margin, the pressure is that of a
 * hurry.
 */
#define MARGIN 0.05
#define MAX_DRAIN_SHARE 0.45
#define LEAD 0.07

/* Core's clock starts from a whole second. */
#define CORES_HEAD_START_MS 1000

static double
wal_since(XLogRecPtr lsn)
{
	XLogRecPtr	now = wal_position();

	return now > lsn ? (double) (now - lsn) : 0;
}

static double
wal_between_checkpoints(void)
{
	return (double) CheckPointSegments * wal_segment_size;
}

/*
 * How many more bytes of WAL max_wal_size allows.  The result is at least 1,
 * so that callers can divide by it.
 */
static double
wal_room(void)
{
	XLogRecPtr	oldest_needed;
	TimeLineID	timeline;
	double		room;

	GetOldestRestartPoint(&oldest_needed, &timeline);
	room = max_wal_size_mb * 1024.0 * 1024.0 - wal_since(oldest_needed);

	/*
	 * A restartpoint must wait for the primary's checkpoint to end, so it
	 * starts with max_wal_size used up.  Stock spreads it all the same.
	 */
	if (RecoveryInProgress())
		room = Max(room, wal_between_checkpoints() * CheckPointCompletionTarget);
	return Max(room, 1);
}

bool
schedule_holds_up_server(const Schedule *schedule)
{
	return schedule->stopping || CHECKPOINT_IS_OFFLINE(schedule->flags) || request_ends_recovery();
}

/*
 * Log and remember why the checkpoint exceeds these ceilings.  Does nothing if
 * none is set, or if the checkpoint has given a reason already.
 */
static void
exceed_ceilings(Schedule *schedule, const Rates *rates, const char *reason)
{
	if (schedule->ceiling_exceeded != NULL || !has_ceiling(rates))
		return;
	schedule->ceiling_exceeded = reason;
	ereport(LOG,
			rates->max_kb > 0 && rates->max_iops > 0 ?
			errmsg("%s is exceeding \"%s\" and \"%s\"", schedule->kind, "bulk_io.max_write_rate", "bulk_io.max_iops") :
			errmsg("%s is exceeding \"%s\"", schedule->kind, rates->max_kb > 0 ? "bulk_io.max_write_rate" : "bulk_io.max_iops"),
			errdetail_internal("%s", reason),
			errhidestmt(true), errhidecontext(true));
}

/*
 * Give the pacer the settings in force now.  A checkpoint that holds up the
 * server, or that is left to core, has no ceiling and does not yield.
 */
static void
follow_settings(Schedule *schedule, Pacer *pacer)
{
	Rates		waived;
	Settings	current = request_current_settings(schedule->request, &waived);

	pacer->rates = current.rates;
	pacer->exemption = pacer_exemption(&current);
	if (current.elevator != NULL && extension_is_enabled())
	{
		exceed_ceilings(schedule, &waived, "Another session is waiting for a checkpoint.");
		if (!schedule_holds_up_server(schedule))
			return;
		exceed_ceilings(schedule, &pacer->rates, schedule->stopping ? "The server is shutting down." : "Recovery is ending.");
	}
	pacer->rates.max_kb = pacer->rates.max_iops = 0;
	pacer->exemption = schedule_holds_up_server(schedule) ? "The server is waiting for it." : "It is left to core.";
}

void
schedule_begin(Schedule *schedule, Pacer *pacer, int flags, const char *kind, const Request *request)
{
	memset(schedule, 0, sizeof(*schedule));
	schedule->flags = flags;
	schedule->kind = kind;
	schedule->request = request;
	schedule->started = schedule->woke_at = schedule->stretch_started = clock_ms();
	schedule->start_lsn = wal_position();
	schedule->wal_room = wal_room();
	schedule->writing_share = 1;
	schedule->longest = INFINITY;
	schedule->stopping = (flags & CHECKPOINT_IS_SHUTDOWN) != 0;

	required_begin(&schedule->required);
	required_update(&schedule->required, request, 0);

	follow_settings(schedule, pacer);
	pacer_begin(pacer, kind, request->pid);
}

void
schedule_end_early(Schedule *schedule, int64 writes, int64 cached)
{
	schedule->drain_share = Min((double) cached / (double) Max(writes + cached, 1), MAX_DRAIN_SHARE);
	schedule->writing_share = 1 - MARGIN - schedule->drain_share;
}

/* The share of the schedule that the work so far has earned. */
static double
share_earned(const Schedule *schedule, const Position *position)
{
	return position->written * schedule->writing_share + position->drained * schedule->drain_share;
}

/* The share of its list that an unpatched checkpointer has reached. */
static double
cores_share(const Schedule *schedule, double now)
{
	double		elapsed = now - schedule->started;
	double		by_time = (elapsed + CORES_HEAD_START_MS) / (CheckPointTimeout * 1000.0);
	double		by_wal = wal_since(schedule->start_lsn) / wal_between_checkpoints();

	return Max(Max(by_time, by_wal) / Max(CheckPointCompletionTarget, DBL_EPSILON), elapsed / schedule->longest);
}

double
schedule_lead_core(Schedule *schedule, int64 marked, XLogRecPtr redo, double elapsed)
{
	double		now = clock_ms();
	double		reached;

	schedule->leads_core = true;
	schedule->started = now - elapsed;
	if (!RecoveryInProgress())
		schedule->start_lsn = redo;
	reached = Min(cores_share(schedule, now), 1);

	/* Core ends sooner than its schedule if it has few buffers to nap over. */
	schedule->longest = elapsed + CORES_NAP_MS * (double) (marked + 1);
	return reached;
}

/*
 * Has the checkpoint earned enough to sleep?  Without the patch, only a job
 * that leads core ever has.
 */
static bool
is_ahead(const Schedule *schedule, double earned)
{
	if (!required_allows_sleep(&schedule->required, earned))
		return false;
	if (core_problem() == NULL)
		return core.checkpoint_is_ahead(schedule->flags, earned);
	return schedule->leads_core && earned - LEAD >= cores_share(schedule, clock_ms());
}

bool
schedule_is_hurried(const Schedule *schedule)
{
	return !is_ahead(schedule, DBL_MAX);
}

double
schedule_allotted(const Schedule *schedule, double now)
{
	double		interval = CheckPointTimeout * 1000.0;
	double		wal_used = wal_since(schedule->start_lsn) / wal_between_checkpoints();

	if (wal_used > 0)
		interval = Min(interval, (now - schedule->started) / wal_used);
	return Min(interval * CheckPointCompletionTarget, schedule->longest);
}

/*
 * The controller's pressure from lateness against core's schedule and against
 * max_wal_size.  The required progress is not included.
 */
static double
pressure_at(const Schedule *schedule, double earned, double now)
{
	double		gone = wal_since(schedule->start_lsn) / schedule->wal_room;

	if (gone >= 1)
		return PRESSURE_OVERDUE;
	if (CheckPointCompletionTarget == 0 || schedule_is_hurried(schedule))
		return Max(controller_pressure(earned, gone), PRESSURE_HURRIED);

	gone = Max(gone, (now - schedule->started) / Max(schedule_allotted(schedule, now), 1));
	return gone * CheckPointCompletionTarget >= 1 ? PRESSURE_OVERDUE : controller_pressure(earned, gone);
}

/*
 * The worker's pressure, which rises from 0 at the full lead to that of a
 * hurry when core has caught up.  It is negative beyond the full lead.
 */
static double
pressure_of_lead(double lead)
{
	return Min(1 - lead / LEAD, 1) * PRESSURE_HURRIED;
}

/*
 * Aim to finish within 90% of the room.  The first 10% is free, or the rush of
 * full-page images after the start would always count as an emergency.
 */
static bool
wal_is_outgrowing(const Schedule *schedule, double earned)
{
	return wal_since(schedule->start_lsn) >= schedule->wal_room * (0.1 + 0.8 * earned);
}

double
time_at_floor(const Rates *rates, int64 buffers)
{
	return (double) buffers * BLCKSZ / 1024 / Max(rates->min_kb, STOCK_MIN_KB) * 1000;
}

/*
 * The longest sleep that keeps the writing above the floor, or a negative time
 * if it is below already.  The rate is measured over one stretch of writing
 * and the sleep that follows it, so an earlier burst earns no later sleep.
 * On a disk so slow that the floor would take much of it from clients, the
 * sleep is longer, up to core's own.
 */
static double
sleep_allowed(Schedule *schedule, const Pacer *pacer, int64 buffers, double now)
{
	const Rates stock = {0};
	int64		written;
	double		share = FLOOR_SHARE * Max(pacer->rates.min_kb / 1024.0, 1);
	double		for_clients;

	/* The first write after a sleep opens a new stretch. */
	if (schedule->woke_at > schedule->stretch_started && buffers > schedule->slept_at)
	{
		schedule->stretch_started = schedule->woke_at;
		schedule->stretch_first = schedule->slept_at;
		schedule->stretch_busy = schedule->busy_at_waking;
	}
	written = buffers - schedule->stretch_first;
	for_clients = Min((pacer->disk_time - schedule->stretch_busy) / share, time_at_floor(&stock, written));
	return Max(time_at_floor(&pacer->rates, written), for_clients) - (now - schedule->stretch_started);
}

double
schedule_steer(Schedule *schedule, Pacer *pacer, const Position *position, bool throttled)
{
	double		now = clock_ms();
	double		earned = share_earned(schedule, position);
	const char *overruled = NULL;
	double		allowed;

	if (now - schedule->pressure_set >= PRESSURE_INTERVAL_MS)
	{
		required_update(&schedule->required, schedule->request, now - schedule->started);
		if (pacer->exemption == NULL)
		{
			pacer->pressure = fmax(pressure_at(schedule, earned, now), required_pressure(&schedule->required, earned));
			if (schedule->leads_core && !position->is_syncing)
				pacer->pressure = Max(pacer->pressure, pressure_of_lead(position->written - cores_share(schedule, now)));
		}
		schedule->pressure_set = now;
	}

	if (throttled)
		overruled = wal_is_outgrowing(schedule, earned) ? "WAL would otherwise outgrow \"max_wal_size\"." :
			required_overrules_ceilings(&schedule->required, earned);
	pacer->exceeds_ceilings = overruled != NULL;
	if (pacer->exceeds_ceilings)
		exceed_ceilings(schedule, &pacer->rates, overruled);

	if (position->is_syncing)
		return 0;
	allowed = position->between_groups ? GROUP_POLL_MS : sleep_allowed(schedule, pacer, position->buffers, now);
	return allowed >= SHORTEST_SLEEP_MS && is_ahead(schedule, earned) ? allowed : 0;
}

void
schedule_interrupts(Schedule *schedule, Pacer *pacer, const Position *position, bool slept)
{
	if (slept)
	{
		schedule->woke_at = clock_ms();
		schedule->slept_at = position->buffers;
		schedule->busy_at_waking = pacer->disk_time;
	}

	/* A command's, the worker's, or single-user mode. */
	if (!AmCheckpointerProcess())
		CHECK_FOR_INTERRUPTS();
	if (core_problem() == NULL)
		schedule->stopping |= core.checkpoint_process_interrupts(schedule->flags);
	governor_publish_ceilings();
	follow_settings(schedule, pacer);
}
