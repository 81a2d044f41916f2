/*
 * processes.c
 *	  What can be seen of the server's other processes, and of its counters.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"
#include "replication/walreceiver.h"
#include "server/processes.h"
#include "utils/wait_event.h"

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
