/*
 * probe.c
 *	  SQL functions that see, or bring about, what plain SQL cannot.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "storage/buf_internals.h"
#include "storage/sync.h"
#include "utils/builtins.h"
#include "utils/injection_point.h"
#include "utils/rel.h"
#include "varatt.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(probe_buffers);
PG_FUNCTION_INFO_V1(probe_lock_then_flush);
PG_FUNCTION_INFO_V1(probe_fill_sync_queue);
PG_FUNCTION_INFO_V1(probe_log_record);

static bool
is_locked(BufferDesc *header)
{
	if (!LWLockConditionalAcquire(BufferDescriptorGetContentLock(header), LW_EXCLUSIVE))
		return true;
	LWLockRelease(BufferDescriptorGetContentLock(header));
	return false;
}

static bool
is_in_state(BufferDesc *header, const char *wanted)
{
	uint32		state = pg_atomic_read_u32(&header->state);

	if (strcmp(wanted, "dirty") == 0)
		return (state & BM_DIRTY) != 0;
	if (strcmp(wanted, "writing") == 0)
		return (state & BM_IO_IN_PROGRESS) != 0;
	if (strcmp(wanted, "held") != 0)
		elog(ERROR, "unknown state \"%s\"", wanted);
	return (state & BM_IO_IN_PROGRESS) != 0 || BUF_STATE_GET_REFCOUNT(state) > 0 || is_locked(header);
}

/* (relation, state): count its main fork's "dirty", "writing" or "held" buffers. */
Datum
probe_buffers(PG_FUNCTION_ARGS)
{
	Relation	relation = relation_open(PG_GETARG_OID(0), AccessShareLock);
	const char *wanted = text_to_cstring(PG_GETARG_TEXT_PP(1));
	int			count = 0;

	for (int id = 0; id < NBuffers; id++)
	{
		BufferDesc *header = GetBufferDescriptor(id);

		if (BufTagMatchesRelFileLocator(&header->tag, &relation->rd_locator) &&
			BufTagGetForkNum(&header->tag) == MAIN_FORKNUM)
			count += is_in_state(header, wanted);
	}
	relation_close(relation, AccessShareLock);
	PG_RETURN_INT32(count);
}

/* (relation, block, other block): lock one page and, still holding it, write another. */
Datum
probe_lock_then_flush(PG_FUNCTION_ARGS)
{
	Relation	relation = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer		locked = ReadBuffer(relation, PG_GETARG_INT32(1));
	Buffer		flushed = ReadBuffer(relation, PG_GETARG_INT32(2));

	LockBuffer(locked, BUFFER_LOCK_EXCLUSIVE);
	INJECTION_POINT("probe-page-locked", NULL);
	LockBuffer(flushed, BUFFER_LOCK_SHARE);
	FlushOneBuffer(flushed);

	UnlockReleaseBuffer(flushed);
	UnlockReleaseBuffer(locked);
	relation_close(relation, AccessShareLock);
	PG_RETURN_VOID();
}

/* Queue distinct requests about no real file, until one is refused. */
Datum
probe_fill_sync_queue(PG_FUNCTION_ARGS)
{
	FileTag		tag;

	memset(&tag, 0, sizeof(tag));
	tag.handler = SYNC_HANDLER_MD;
	for (; tag.segno <= (uint64) NBuffers; tag.segno++)
	{
		if (!RegisterSyncRequest(&tag, SYNC_FORGET_REQUEST, false))
			PG_RETURN_BOOL(true);
	}
	PG_RETURN_BOOL(false);
}

/* (resource manager's ID, data): log a record of its first type. */
Datum
probe_log_record(PG_FUNCTION_ARGS)
{
	bytea	   *data = PG_GETARG_BYTEA_PP(1);

	XLogBeginInsert();
	XLogRegisterData(VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
	XLogFlush(XLogInsert(PG_GETARG_INT32(0), 0));
	PG_RETURN_VOID();
}
