/*
 * checkpoint_delay.c
 *	  Keeping checkpoints from completing, and holding up nobody else.
 *
 * After its fsyncs, and with no lock held, the checkpointer waits for each
 * virtual transaction that has DELAY_CHKPT_COMPLETE set.  A worker runs no
 * transactions, so it takes a virtual id for the time being.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "server/checkpoint_delay.h"
#include "server/compat.h"
#include "storage/sinvaladt.h"

#if PG_MAJORVERSION_NUM >= 17
#define MY_LXID (MyProc->vxid.lxid)
#else
#define MY_LXID (MyProc->lxid)
#endif

static bool has_own_lxid;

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

void
checkpoint_delay_begin(void)
{
	Assert((MyProc->delayChkptFlags & DELAY_CHKPT_COMPLETE) == 0);
	has_own_lxid = !LocalTransactionIdIsValid(MY_LXID);
	if (has_own_lxid)
		MY_LXID = GetNextLocalTransactionId();
	MyProc->delayChkptFlags |= DELAY_CHKPT_COMPLETE;
	pg_memory_barrier();
}

void
checkpoint_delay_end(void)
{
	MyProc->delayChkptFlags &= ~DELAY_CHKPT_COMPLETE;
	if (has_own_lxid)
		MY_LXID = InvalidLocalTransactionId;
}
