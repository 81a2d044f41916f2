/*
 * dues.c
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
#include "checkpoint/dues.h"
#include "deadline/board.h"
#include "pace/law.h"

#define COMMANDS_SHARE 0.5

/*
 * The estimate of a recovery may use up this share of its room before it can
 * overrule a ceiling.  Otherwise the rush of full-page images that follows the
 * start of a checkpoint would always do so.
 */
#define FREE_SHARE 0.1

void
dues_begin(Dues *dues)
{
	XLogRecPtr	redo;

	memset(dues, 0, sizeof(*dues));
	GetOldestRestartPoint(&redo, &dues->timeline);
	dues->recovery_at_start = board_standing(DEADLINE_RECOVERY).estimate;
}

void
dues_update(Dues *dues, const Request *request, double age)
{
	dues->is_promoted = !RecoveryInProgress() && GetWALInsertionTimeLine() != dues->timeline;
	dues->has_own_ceiling = deadline_is_set() && request_has_own_ceiling(request);
	dues->for_command = max_shutdown_time > 0 ? request_waited(request, age) / (COMMANDS_SHARE * max_shutdown_time) : 0;
	dues->for_recovery = 0;

	if (max_recovery_time > 0)
	{
		Standing	standing = board_standing(DEADLINE_RECOVERY);
		double		start = dues->recovery_at_start;

		/* The first estimate may be from before the last checkpoint's end. */
		if (standing.estimate > 0 && standing.estimate < start)
			start = dues->recovery_at_start = standing.estimate;
		if (standing.estimate > 0)
			dues->for_recovery = standing.estimate >= standing.finish_by ? 2 : (standing.estimate - start) / (standing.finish_by - start);
	}
}

static bool
is_urgent(const Dues *dues, double done)
{
	return dues->is_promoted || dues->for_command > done;
}

bool
dues_allow_sleep(const Dues *dues, double done)
{
	return !is_urgent(dues, done) && done >= dues->for_recovery;
}

double
dues_pressure(const Dues *dues, double done)
{
	return is_urgent(dues, done) ? PRESSURE_URGENT : Min(law_pressure(done, dues->for_recovery), PRESSURE_HURRIED);
}

const char *
dues_overrule_ceilings(const Dues *dues, double done)
{
	if (dues->is_promoted)
		return "The server has been promoted.";
	if (dues->has_own_ceiling)
		return NULL;
	if (dues->for_command > done)
		return "\"bulk_io.max_shutdown_time\" would otherwise be exceeded.";
	if (dues->for_recovery > FREE_SHARE + (1 - FREE_SHARE) * done)
		return "\"bulk_io.max_recovery_time\" would otherwise be exceeded.";
	return NULL;
}
