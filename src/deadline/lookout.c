/*
 * lookout.c
 *	  The keeper's look at both limits.
 *
 * Each look renews the estimate of every limit that is set, and posts it on
 * the board with the reason for any alarm.  For the limit on recovery it also
 * requests a checkpoint when one is due.  The thresholds are in rules.c, and
 * the writing that shortens a shutdown is in cleaning/keeper.c.
 *
 * A checkpoint is first requested without flags, which core may skip.  If none
 * has begun by the time the rules ask again, a primary forces one.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/settings.h"
#include "deadline/lookout.h"
#include "postmaster/bgwriter.h"
#include "server/processes.h"

/* Looks are further apart under a long limit, and where they are costly. */
#define SHORTEST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 1000
#define LOOKS_PER_LIMIT 50.0
#define PAUSE_PER_COST 25

static const char *const events[DEADLINES] = {"a fast shutdown", "a recovery from a crash"};

/* Put the likely reason why the estimate is over its limit into "text". */
static void
explain(Deadline deadline, const Estimate *estimate, char *text, size_t size)
{
	size_t		used = snprintf(text, size, "The estimate is %.1f s.  ", estimate->total / 1000);
	const char *cause;

	if (!rules_leave_room(deadline_limit(deadline), estimate->fixed))
	{
		snprintf(text +used, size - used,
				 deadline == DEADLINE_RECOVERY ?
				 "Syncing the %d files of the data directory alone takes %.1f s; set \"recovery_init_sync_method\" to \"syncfs\"." :
				 "Syncing %d changed files and recycling WAL alone take %.1f s.",
				 estimate->files, estimate->fixed / 1000);
		return;
	}

	if (deadline == DEADLINE_SHUTDOWN)
		cause = "Pages have been dirtied faster than the disk can write them.";
	else if (settings.elevator == NULL)
		cause = "With \"bulk_io.elevator\" off, checkpoints keep to the server's own schedule.";
	else if (RecoveryInProgress())
		cause = "A standby can make no restartpoint before its primary makes a checkpoint; set the limit there too.";
	else
		cause = "WAL has been written faster than checkpoints can make it obsolete.";
	strlcpy(text +used, cause, size - used);
}

/*
 * Post the limit's standing.  An alarm is counted and logged only when it is
 * raised, and keeps its last reason until it ends.
 */
static void
judge(Lookout *lookout, Deadline deadline, double now)
{
	const Estimate *estimate = &lookout->estimates[deadline];
	Risk	   *risk = &lookout->risks[deadline];
	double		limit = deadline_limit(deadline);
	Standing	standing = board_standing(deadline);
	bool		is_news = rules_judge_risk(risk, now, estimate->total > limit);

	standing.estimate = estimate->total;
	standing.finish_by = rules_finish_by(limit, estimate->fixed);
	if (!risk->is_raised)
		standing.risk[0] = '\0';
	else if (estimate->total > limit)
		explain(deadline, estimate, standing.risk, sizeof(standing.risk));
	board_post(deadline, &standing);

	if (!is_news)
		return;
	board_count_alarm(deadline);
	ereport(LOG,
			errmsg("%s would take longer than \"%s\"", events[deadline], deadline_setting(deadline)),
			errdetail_internal("%s", standing.risk));
}

/* Renew the estimate of a recovery, and request a checkpoint if one is due. */
static void
watch_recovery(Lookout *lookout, double now)
{
	Estimate   *estimate = &lookout->estimates[DEADLINE_RECOVERY];
	XLogRecPtr	redo;
	TimeLineID	timeline;
	bool		is_running;

	/*
	 * In this order, or the estimate might be from before a checkpoint that
	 * has ended.
	 */
	GetOldestRestartPoint(&redo, &timeline);
	is_running = GetRedoRecPtr() != redo && checkpointer_wait_event() != WAIT_EVENT_CHECKPOINTER_MAIN;
	*estimate = estimate_recovery();

	/* One may have come and gone between two looks. */
	if (lookout->cadence.began == 0 && !XLogRecPtrIsInvalid(lookout->redo) && redo != lookout->redo)
		lookout->cadence.began = now;
	lookout->redo = redo;

	lookout->has_asked &= lookout->cadence.began == 0;
	if (!rules_want_checkpoint(&lookout->cadence, now, is_running, deadline_limit(DEADLINE_RECOVERY), estimate->fixed, estimate->total))
		return;

	/*
	 * Core skips it if nothing is new since the last one ended, however much
	 * was while that ran.
	 */
	if (lookout->has_asked && !RecoveryInProgress())
	{
		board_note_force();
		RequestCheckpoint(CHECKPOINT_FORCE);
	}
	else
		RequestCheckpoint(0);
	lookout->has_asked = true;
}

void
lookout_look(Lookout *lookout)
{
	double		now = clock_ms();
	double		pause = LONGEST_PAUSE_MS;

	if (deadline_limit(DEADLINE_SHUTDOWN) > 0)
	{
		backlog_survey(&lookout->backlog);
		lookout->next_look = now + (clock_ms() - now) * PAUSE_PER_COST;
		lookout->estimates[DEADLINE_SHUTDOWN] = estimate_shutdown(&lookout->backlog);
	}
	if (deadline_limit(DEADLINE_RECOVERY) > 0)
		watch_recovery(lookout, now);

	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		const Standing none = {0};

		if (deadline_limit(deadline) == 0)
			board_post(deadline, &none);
		else
		{
			judge(lookout, deadline, now);
			pause = Min(pause, deadline_limit(deadline) / LOOKS_PER_LIMIT);
		}
	}
	lookout->next_look = Max(lookout->next_look, now + Max(pause, SHORTEST_PAUSE_MS));
}
