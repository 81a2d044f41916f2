/*
 * checkpoint_delay.c
 *	  Keeping checkpoints from completing, and holding up nobody else.
 *
 * After its fsyncs, and with no lock held, the checkpointer waits for each
 * virtual transaction that has DELAY_CHKPT_COMPLETE set.  A worker runs no
 * transactions, so it takes a new virtual id each time.
 *
 * A session keeps its id, and the checkpointer looks only every 10 ms, so it
 * would take one delay after another for a single one without end.  A session
 * therefore leaves a gap now and then.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "server/checkpoint_delay.h"
#include "server/compat.h"
#include "storage/sinvaladt.h"
#include "utils/timestamp.h"

#if PG_MAJORVERSION_NUM >= 17
#define MY_LXID (MyProc->vxid.lxid)
#else
#define MY_LXID (MyProc->lxid)
#endif

#define GAP_MS 20
#define GAP_EVERY_MS 1000

static bool has_own_lxid;
static TimestampTz last_gap;
static TimestampTz last_end;

/*
 * A restartpoint can outlast the promotion.  It is over once a checkpoint has
 * put the new timeline into pg_control.
 */
bool
checkpoint_delay_is_heeded(void)
{
	static bool is_heeded;
	XLogRecPtr	redo;
	TimeLineID	timeline;

	if (is_heeded || RecoveryInProgress())
		return is_heeded;
	GetOldestRestartPoint(&redo, &timeline);
	is_heeded = timeline == GetWALInsertionTimeLine();
	return is_heeded;
}

static void
leave_gap(void)
{
	TimestampTz now = GetCurrentTimestamp();

	if (TimestampDifferenceExceeds(last_end, now, GAP_MS) || now < last_gap)
		last_gap = now;
	else if (TimestampDifferenceExceeds(last_gap, now, GAP_EVERY_MS))
	{
		pg_usleep(GAP_MS * 1000L);
		last_gap = now;
	}
}

void
checkpoint_delay_begin(void)
{
	Assert((MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) == 0);
	has_own_lxid = !LocalTransactionIdIsValid(MY_LXID);
	if (has_own_lxid)
		MY_LXID = GetNextLocalTransactionId();
	else
		leave_gap();
	MyProc->delayChkptFlags |= DELAY_CHKPT_COMPLETE;
	pg_memory_barrier();
}

void
checkpoint_delay_end(void)
{
	MyProc->delayChkptFlags &= ~DELAY_CHKPT_COMPLETE;
	if (has_own_lxid)
		MY_LXID = InvalidLocalTransactionId;
	last_end = GetCurrentTimestamp();
}
