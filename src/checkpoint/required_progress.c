/*
 * required_progress.c
 *	  What a promotion and the time limits ask of a checkpoint.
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
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "checkpoint/required_progress.h"
#include "deadline/state.h"
#include "pace/controller.h"

#define COMMANDS_SHARE 0.5

/*
 * The estimate of a recovery may use up this share of its room before it can
 * overrule a ceiling.  Otherwise the rush of full-page images that follows the
 * start of a checkpoint would always do so.
 */
#define FREE_SHARE 0.1

void
required_begin(RequiredProgress *required)
{
	XLogRecPtr	redo;

	memset(required, 0, sizeof(*required));
	GetOldestRestartPoint(&redo, &required->timeline);
	required->recovery_at_start = deadline_state(DEADLINE_RECOVERY).estimate;
}

void
required_update(RequiredProgress *required, const Request *request, double age)
{
	required->is_promoted = !RecoveryInProgress() && GetWALInsertionTimeLine() != required->timeline;
	required->has_own_ceiling = deadline_is_set() && request_has_own_ceiling(request);
	required->for_command = max_shutdown_time > 0 ? request_waited(request, age) / (COMMANDS_SHARE * max_shutdown_time) : 0;
	required->for_recovery = 0;

	if (max_recovery_time > 0)
	{
		DeadlineState	state = deadline_state(DEADLINE_RECOVERY);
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

bool
required_allows_sleep(const RequiredProgress *required, double done)
{
	return !is_urgent(required, done) && done >= required->for_recovery;
}

double
required_pressure(const RequiredProgress *required, double done)
{
	return is_urgent(required, done) ? PRESSURE_URGENT : Min(controller_pressure(done, required->for_recovery), PRESSURE_HURRIED);
}

const char *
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
