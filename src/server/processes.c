/*
 * processes.c
 *	  What can be seen of the server's other processes, and of its counters.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "executor/instrument.h"
#include "replication/walreceiver.h"
#include "server/compat.h"
#include "server/processes.h"
#include "storage/sinvaladt.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#if PG_MAJORVERSION_NUM >= 18
#include "storage/aio.h"
#endif

/* Before 18, these two publish only their latches. */
#if PG_MAJORVERSION_NUM >= 18
#define RECEIVER process_of(*(volatile ProcNumber *) &WalRcv->procno)
#define CHECKPOINTER process_of(*(volatile ProcNumber *) &ProcGlobal->checkpointerProc)

static PGPROC *
process_of(ProcNumber number)
{
	return number != INVALID_PROC_NUMBER ? GetPGProcByNumber(number) : NULL;
}
#else
#define RECEIVER process_of(*(Latch *volatile *) &WalRcv->latch)
#define CHECKPOINTER process_of(*(Latch *volatile *) &ProcGlobal->checkpointerLatch)

static PGPROC *
process_of(Latch *latch)
{
	return latch != NULL ? (PGPROC *) ((char *) latch - offsetof(PGPROC, procLatch)) : NULL;
}
#endif

static uint32
wait_event_of(const volatile PGPROC *process)
{
	return process != NULL ? process->wait_event_info : 0;
}

bool
process_is_reading(ProcNumber number)
{
	uint32		event = wait_event_of(GetPGProcByNumber(number));

#if PG_MAJORVERSION_NUM >= 18
	if (event == WAIT_EVENT_AIO_IO_COMPLETION || event == WAIT_EVENT_AIO_IO_URING_EXECUTION)
		return true;
#endif
	return event == WAIT_EVENT_DATA_FILE_READ;
}

bool
reads_are_delegated(void)
{
#if PG_MAJORVERSION_NUM >= 18
	return io_method == IOMETHOD_WORKER;
#else
	return false;
#endif
}

bool
transaction_timeout_is_active(void)
{
#if PG_MAJORVERSION_NUM >= 17
	return get_timeout_active(TRANSACTION_TIMEOUT);
#else
	return false;
#endif
}

double
process_read_time(void)
{
#if PG_MAJORVERSION_NUM >= 17
	return INSTR_TIME_GET_MILLISEC(pgBufferUsage.shared_blk_read_time);
#else
	return INSTR_TIME_GET_MILLISEC(pgBufferUsage.blk_read_time);
#endif
}

uint32
receiver_wait_event(void)
{
	return wait_event_of(RECEIVER);
}

uint32
checkpointer_wait_event(void)
{
	return wait_event_of(CHECKPOINTER);
}

int
checkpointer_pid(void)
{
	const PGPROC *process = CHECKPOINTER;

	return process != NULL ? process->pid : 0;
}

bool
sync_queue_holds_anyone_up(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		uint32		event = wait_event_of(&ProcGlobal->allProcs[i]);

		if (event == WAIT_EVENT_REGISTER_SYNC_REQUEST || event == WAIT_EVENT_DATA_FILE_SYNC)
			return true;
	}
	return false;
}

void
checkpointer_wake(void)
{
	PGPROC	   *process = CHECKPOINTER;

	if (process != NULL)
		SetLatch(&process->procLatch);
}

XLogRecPtr
wal_position(void)
{
	return RecoveryInProgress() ? GetXLogReplayRecPtr(NULL) : GetInsertRecPtr();
}

CoreCounts
core_counts(void)
{
	const PgStat_CheckpointerStats *checkpointer;
	const PgStat_WalStats *wal;
	CoreCounts	counts;
	int			consistency = pgstat_fetch_consistency;

	/* Under "snapshot", core would allocate a copy of every table's counters. */
	pgstat_fetch_consistency = PGSTAT_FETCH_CONSISTENCY_NONE;
	pgstat_clear_snapshot();
	checkpointer = pgstat_fetch_stat_checkpointer();
#if PG_MAJORVERSION_NUM >= 17
	counts.timed = checkpointer->num_timed + checkpointer->restartpoints_timed;
	counts.requested = checkpointer->num_requested + checkpointer->restartpoints_requested;
#else
	counts.timed = checkpointer->timed_checkpoints;
	counts.requested = checkpointer->requested_checkpoints;
#endif

	wal = pgstat_fetch_stat_wal();
#if PG_MAJORVERSION_NUM >= 18
	counts.wal_fpi = wal->wal_counters.wal_fpi;
	counts.wal_bytes = (int64) wal->wal_counters.wal_bytes;
#else
	counts.wal_fpi = wal->wal_fpi;
	counts.wal_bytes = (int64) wal->wal_bytes;
#endif
	counts.wal_reset = wal->stat_reset_timestamp;

#if PG_MAJORVERSION_NUM >= 16
	{
		const PgStat_IO *all = pgstat_fetch_stat_io();
		const PgStat_BktypeIO *io = &all->stats[B_BACKEND];

		counts.io_reset = all->stat_reset_timestamp;
		counts.backend_evictions = io->counts[IOOBJECT_RELATION][IOCONTEXT_NORMAL][IOOP_EVICT];
#if PG_MAJORVERSION_NUM >= 18
		counts.backend_writes = (int64) (io->bytes[IOOBJECT_RELATION][IOCONTEXT_NORMAL][IOOP_WRITE] / BLCKSZ);
#else
		counts.backend_writes = io->counts[IOOBJECT_RELATION][IOCONTEXT_NORMAL][IOOP_WRITE];
#endif
	}
#else
	counts.backend_writes = counts.backend_evictions = -1;
	counts.io_reset = 0;
#endif

	/* Or a session would go on seeing these values. */
	pgstat_clear_snapshot();
	pgstat_fetch_consistency = consistency;
	return counts;
}

void
core_count_checkpoint_writes(int buffers)
{
#if PG_MAJORVERSION_NUM >= 17
	PendingCheckpointerStats.buffers_written += buffers;
#else
	PendingCheckpointerStats.buf_written_checkpoints += buffers;
#endif
	CheckpointStats.ckpt_bufs_written += buffers;
}

/*
 * Keeping checkpoints from completing, and holding up nobody else.
 *
 * After its fsyncs, and with no lock held, the checkpointer waits for each
 * virtual transaction that has DELAY_CHKPT_COMPLETE set.  A worker runs no
 * transactions, so it takes a new virtual id each time.
 *
 * A session keeps its id, and the checkpointer looks only every 10 ms, so it
 * would take one delay after another for a single one without end.  A session
 * therefore leaves a gap now and then.
 */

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
