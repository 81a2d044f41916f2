/*
 * counters.c
 *	  Having core's statistics count a write for the process whose work it is.
 *
 * Core counts by process.  Left at that, an unpatched server's checkpoints
 * would seem to write nothing, and its backends everything.
 *
 * Only the checkpointer may change its shared counters, as their changecount
 * allows one writer, and no hook is sure to run there.  But readers subtract
 * an offset, which a reset sets under an LWLock.  Lowering the offset raises
 * the count, and lasts through a restart, since core saves the difference.
 * The background writer's counters work alike.
 *
 * pg_stat_io has a lock for each type of process, and adds a process's pending
 * counts to whichever type it has when it flushes them.
 *
 * The cleaner and the keeper are truly shown there as background workers.
 * Before 17, though, pg_stat_bgwriter divides all writes among checkpoints,
 * backends and the background writer, and theirs belong to the last.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "server/counters.h"
#include "utils/pgstat_internal.h"

#if PG_MAJORVERSION_NUM < 17
#define buffers_written buf_written_checkpoints
#define write_time checkpoint_write_time
#endif

static WriterRole role;
static bool in_io;

/* What pg_stat_statements and pg_stat_database would charge to the session. */
static BufferUsage own_usage;
static PgStat_Counter own_write_time;

void
counters_set_role(WriterRole new_role)
{
	counters_end_io();
	role = new_role;
}

WriterRole
counters_role(void)
{
	return role;
}

static void
flush_io_as(BackendType type)
{
#if PG_MAJORVERSION_NUM >= 16
	BackendType own = MyBackendType;

	MyBackendType = type;
	(void) pgstat_flush_io(false);
	MyBackendType = own;
#endif
}

/*
 * Before 17, each sync request counts in buffers_backend, unless it comes from
 * the background writer.  Nothing else in a write depends on being that.
 */
static void
pass_for_bgwriter(bool passes)
{
#if PG_MAJORVERSION_NUM < 17
	MyAuxProcType = passes ? BgWriterProcess : NotAnAuxProcess;
#endif
}

void
counters_begin_io(void)
{
	if (in_io || role == WRITES_FOR_ITSELF)
		return;
	in_io = true;
	pass_for_bgwriter(true);
	if (role == WRITES_FOR_CHECKPOINTER)
	{
		flush_io_as(MyBackendType);
		own_usage = pgBufferUsage;
		own_write_time = pgStatBlockWriteTime;
	}
}

void
counters_end_io(void)
{
	if (!in_io)
		return;
	in_io = false;
	pass_for_bgwriter(false);
	if (role == WRITES_FOR_CHECKPOINTER)
	{
		flush_io_as(B_CHECKPOINTER);
		pgBufferUsage = own_usage;
		pgStatBlockWriteTime = own_write_time;
	}
}

static void
raise_count(LWLock *lock, PgStat_Counter *offset, int64 amount)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	*offset -= amount;
	LWLockRelease(lock);
}

void
counters_add_buffers(int buffers)
{
	PgStat_ShmemControl *all = pgStatLocal.shmem;

	if (role == WRITES_FOR_CHECKPOINTER)
		raise_count(&all->checkpointer.lock, &all->checkpointer.reset_offset.buffers_written, buffers);
	else if (role == WRITES_FOR_BGWRITER && PG_MAJORVERSION_NUM < 17)
		raise_count(&all->bgwriter.lock, &all->bgwriter.reset_offset.buf_written_clean, buffers);
}

void
counters_add_writeback(instr_time start, int blocks)
{
	counters_begin_io();
	pgstat_count_io_op_time(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_WRITEBACK, start, blocks, 0);
	counters_end_io();
}

void
counters_add_wal_init(instr_time start, int bytes)
{
#if PG_MAJORVERSION_NUM >= 18
	pgstat_count_io_op_time(IOOBJECT_WAL, IOCONTEXT_INIT, bytes > 0 ? IOOP_WRITE : IOOP_FSYNC, start, 1, bytes);
#endif
}

void
counters_add_write_time(int64 ms)
{
	PgStatShared_Checkpointer *checkpointer = &pgStatLocal.shmem->checkpointer;

	raise_count(&checkpointer->lock, &checkpointer->reset_offset.write_time, ms);
}

int64
counters_bgwriter_buffers(void)
{
	PgStatShared_BgWriter *bgwriter = &pgStatLocal.shmem->bgwriter;
	PgStat_BgWriterStats own;

	pgstat_copy_changecounted_stats(&own, &bgwriter->stats, sizeof(own), &bgwriter->changecount);
	return own.buf_written_clean;
}
