/*
 * check.c
 *	  The keeper's look at both limits.
 *
 * Each look renews the estimate of every limit that is set, and posts it on
 * the shared state with what stands in the limit's way.  For the limit on recovery it also
 * requests a checkpoint when one is due.  The thresholds are in rules.c, and
 * the writing that shortens a shutdown is in cleaning/keeper.c.
 *
 * A checkpoint is first requested without flags, which core may skip.  If none
 * has begun by the time the rules ask again, a primary forces one.  None is
 * requested while bulk_io.enabled is off.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/settings.h"
#include "deadline/check.h"
#include "postmaster/bgwriter.h"
#include "server/processes.h"

/* Looks are further apart under a long limit, and where they are costly. */
#define SHORTEST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 1000
#define LOOKS_PER_LIMIT 50.0
#define PAUSE_PER_COST 25

static const char *const events[DEADLINES] = {"a fast shutdown", "a recovery from a crash"};

/* The likely reason why the estimate is over its limit, or would be. */
static const char *
obstacle_to(Deadline deadline, const Estimate *estimate)
{
	if (!extension_is_enabled())
		return "With \"bulk_io.enabled\" off, nothing is done to keep the limit.";
	if (!rules_leave_room(deadline_limit(deadline), estimate->fixed) && estimate->unlogged > estimate->fixed / 2)
		return psprintf("Emptying the unlogged tables and indexes alone takes %.1f s.", estimate->unlogged / 1000);
	if (!rules_leave_room(deadline_limit(deadline), estimate->fixed))
		return psprintf(deadline == DEADLINE_RECOVERY ?
						"Syncing the %d files of the data directory alone takes %.1f s; set \"recovery_init_sync_method\" to \"syncfs\"." :
						"Syncing %d changed files and recycling WAL alone take %.1f s.",
						estimate->files, estimate->fixed / 1000);
	if (deadline == DEADLINE_SHUTDOWN)
		return "Pages have been dirtied faster than the disk can write them.";

	return psprintf("%s%s", estimate->costly < (estimate->total - estimate->fixed) / 2 ? "" :
					psprintf("Of that, %.1f s are for tables and databases that were dropped, truncated, created or changed.  ",
							 estimate->costly / 1000),
					RecoveryInProgress() ?
					"A standby can make no restartpoint before its primary makes a checkpoint; set the limit there too." :
					"WAL has been written faster than checkpoints can make it obsolete.");
}

/* Post the limit's state.  An alarm is counted and logged only when it is raised. */
static void
judge(DeadlineCheck *check, Deadline deadline, double now)
{
	const Estimate *estimate = &check->estimates[deadline];
	double		limit = deadline_limit(deadline);
	DeadlineState	state = {estimate->total, rules_finish_by(limit, estimate->fixed)};

	strlcpy(state.obstacle, obstacle_to(deadline, estimate), sizeof(state.obstacle));
	deadline_post(deadline, &state);

	if (!rules_judge_risk(&check->risks[deadline], now, estimate->total > limit))
		return;
	deadline_count_alarm(deadline);
	ereport(LOG,
			errmsg("%s would take longer than \"%s\"", events[deadline], deadline_setting(deadline)),
			errdetail_internal("%s", deadline_problem_in(deadline, &state)));
}

static void
request_checkpoint(DeadlineCheck *check, int flags)
{
	/* Core's own line has no word for this cause. */
	if (log_checkpoints && !check->has_asked)
		ereport(LOG,
				errmsg("requesting a %s to keep \"%s\"", RecoveryInProgress() ? "restartpoint" : "checkpoint",
					   deadline_setting(DEADLINE_RECOVERY)),
				errdetail("A recovery from a crash would take %.1f s, and the limit is %.1f s.",
						  check->estimates[DEADLINE_RECOVERY].total / 1000, max_recovery_time / 1000.0));

	if (flags & CHECKPOINT_FORCE)
		deadline_note_force();
	RequestCheckpoint(flags);
	check->has_asked = true;
}

/* Renew the estimate of a recovery, and request a checkpoint if one is due. */
static void
watch_recovery(DeadlineCheck *check, double now)
{
	Estimate   *estimate = &check->estimates[DEADLINE_RECOVERY];
	XLogRecPtr	redo;
	TimeLineID	timeline;
	double		limit = deadline_limit(DEADLINE_RECOVERY);
	int			flags = 0;
	bool		is_running;
	bool		is_wanted;

	/*
	 * In this order, or the estimate might be from before a checkpoint that
	 * has ended.
	 */
	GetOldestRestartPoint(&redo, &timeline);
	is_running = GetRedoRecPtr() != redo && checkpointer_wait_event() != WAIT_EVENT_CHECKPOINTER_MAIN;
	*estimate = estimate_recovery();

	/* One may have come and gone between two looks. */
	if (check->cadence.began == 0 && !XLogRecPtrIsInvalid(check->redo) && redo != check->redo)
		check->cadence.began = now;
	check->redo = redo;

	check->has_asked &= check->cadence.began == 0;
	is_wanted = rules_want_checkpoint(&check->cadence, now, is_running, limit, estimate->fixed, estimate->total - estimate->copying);
	if (!extension_is_enabled())
	{
		check->has_asked = false;
		return;
	}

	/*
	 * Core skips it if nothing is new since the last one ended, however much
	 * was while that ran.
	 */
	if (check->has_asked && !RecoveryInProgress())
		flags |= CHECKPOINT_FORCE;

	/*
	 * With no elevator, only this flag takes a checkpoint off core's
	 * schedule. It does so for one that is running too.
	 */
	if (settings.elevator == NULL)
	{
		flags |= CHECKPOINT_IMMEDIATE;
		is_wanted |= checkpointer_wait_event() == WAIT_EVENT_CHECKPOINT_WRITE_DELAY &&
			rules_checkpoint_is_due(limit, estimate->fixed, estimate->total - estimate->copying);
	}
	if (is_wanted)
		request_checkpoint(check, flags);
}

void
deadline_check(DeadlineCheck *check)
{
	double		now = clock_ms();
	double		pause = LONGEST_PAUSE_MS;

	if (deadline_limit(DEADLINE_SHUTDOWN) > 0)
	{
		backlog_survey(&check->backlog);
		check->next_check = now + (clock_ms() - now) * PAUSE_PER_COST;
		check->estimates[DEADLINE_SHUTDOWN] = estimate_shutdown(&check->backlog);
	}
	if (deadline_limit(DEADLINE_RECOVERY) > 0)
		watch_recovery(check, now);

	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		const DeadlineState none = {0};

		if (deadline_limit(deadline) == 0)
			deadline_post(deadline, &none);
		else
		{
			judge(check, deadline, now);
			pause = Min(pause, deadline_limit(deadline) / LOOKS_PER_LIMIT);
		}
	}
	check->next_check = Max(check->next_check, now + Max(pause, SHORTEST_PAUSE_MS));
}
