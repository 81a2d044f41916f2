/*
 * buffer_io.c
 *	  Pinning a buffer, and seeing it through a write.
 *
 * A write follows core's protocol.  Under a pin and a share lock, take
 * BM_IO_IN_PROGRESS, clear BM_JUST_DIRTIED, and copy the page.  Whoever
 * changes the page from then on sets that flag again, and so keeps the buffer
 * dirty when the I/O ends.  A checkpoint that comes to the buffer waits for
 * the I/O.
 *
 * 18 exports the two ends of that.  On 17 we set the flags ourselves, and tell
 * the resource owner, so that core clears them after an error as it does its
 * own.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "server/buffer_tags.h"
#include "server/buffer_io.h"

#if PG_MAJORVERSION_NUM < 16
#define ScheduleBufferTagForWriteback(batch, context, tag) ScheduleBufferTagForWriteback(batch, tag)
#define IssuePendingWritebacks(batch, context) IssuePendingWritebacks(batch)
#endif

static WritebackContext hints;

/*
 * Flags to clear when taking a buffer's I/O: none, or BM_IO_ERROR once we have
 * taken a buffer that has it.  After an error, core warns of each held buffer
 * that has failed before.  It holds one at a time and we hold hundreds, so we
 * leave the flag on only the first.
 */
static uint32 needless_flags;

#if PG_MAJORVERSION_NUM >= 18

#define take_io(header, wait) StartBufferIO(header, false, !(wait))
#define end_io(header) TerminateBufferIO(header, true, 0, true, false)

#elif PG_MAJORVERSION_NUM == 17

/*
 * Take a pinned buffer's I/O for a write.  Returns false if the buffer is
 * clean, or if another process has its I/O and "wait" is false.
 */
static bool
take_io(BufferDesc *header, bool wait)
{
	uint32		state;
	bool		taken;

	ResourceOwnerEnlarge(CurrentResourceOwner);
	while (((state = LockBufHdr(header)) & BM_IO_IN_PROGRESS) && wait)
	{
		UnlockBufHdr(header, state);

		/* The first call only joins the queue, so no wake-up is missed. */
		ConditionVariableSleep(BufferDescriptorGetIOCV(header), WAIT_EVENT_BUFFER_IO);
	}
	taken = (state & (BM_DIRTY | BM_IO_IN_PROGRESS)) == BM_DIRTY;
	UnlockBufHdr(header, taken ? state | BM_IO_IN_PROGRESS : state);

	if (taken)
		ResourceOwnerRememberBufferIO(CurrentResourceOwner, BufferDescriptorGetBuffer(header));
	(void) ConditionVariableCancelSleep();
	return taken;
}

/* Give up the I/O after a successful write, and wake those who wait for it. */
static void
end_io(BufferDesc *header)
{
	uint32		state = LockBufHdr(header);
	uint32		settled = state & BM_JUST_DIRTIED ? 0 : BM_DIRTY | BM_CHECKPOINT_NEEDED;

	UnlockBufHdr(header, state & ~(settled | BM_IO_IN_PROGRESS | BM_IO_ERROR));
	ResourceOwnerForgetBufferIO(CurrentResourceOwner, BufferDescriptorGetBuffer(header));
	ConditionVariableBroadcast(BufferDescriptorGetIOCV(header));
}

#else

/* Ruled out by CAN_WRITE_COPIES. */
#define take_io(header, wait) false
#define end_io(header) ((void) (header))

#endif

bool
buffer_pin(int id, const PageName *name)
{
	if (!ReadRecentBuffer(name->locator, name->fork, name->block, id + 1))
		return false;
	pgBufferUsage.shared_blks_hit--;	/* that was no read */
	return true;
}

void
buffer_unpin(int id)
{
	ReleaseBuffer(id + 1);
}

bool
buffer_begin_write(int id, bool wait, void *copy, XLogRecPtr *lsn)
{
	BufferDesc *header = GetBufferDescriptor(id);
	LWLock	   *lock = BufferDescriptorGetContentLock(header);
	bool		taken;

	if (wait)
		LWLockAcquire(lock, LW_SHARED);
	else if (!LWLockConditionalAcquire(lock, LW_SHARED))
		return false;

	taken = take_io(header, wait);
	if (taken)
	{
		uint32		state = LockBufHdr(header);

		/* Unlogged pages can bear made-up LSNs, beyond the end of WAL. */
		*lsn = state & BM_PERMANENT ? PageGetLSN(BufferGetPage(id + 1)) : InvalidXLogRecPtr;
		UnlockBufHdr(header, state & ~BM_JUST_DIRTIED & ~needless_flags);
		needless_flags |= state & BM_IO_ERROR;
		memcpy(copy, BufferGetPage(id + 1), BLCKSZ);
	}
	LWLockRelease(lock);
	return taken;
}

void
buffer_end_write(int id)
{
	end_io(GetBufferDescriptor(id));
	pgBufferUsage.shared_blks_written++;
}

void
buffer_unmark(int id)
{
	BufferDesc *header = GetBufferDescriptor(id);

	if (pg_atomic_read_u32(&header->state) & BM_CHECKPOINT_NEEDED)
		UnlockBufHdr(header, LockBufHdr(header) & ~BM_CHECKPOINT_NEEDED);
}

bool
buffer_flush(int id)
{
	int64		before = pgBufferUsage.shared_blks_written;

	LockBuffer(id + 1, BUFFER_LOCK_SHARE);
	FlushOneBuffer(id + 1);
	LockBuffer(id + 1, BUFFER_LOCK_UNLOCK);
	return pgBufferUsage.shared_blks_written > before;
}

void
buffer_release_all(ResourceOwner owner)
{
	needless_flags = 0;
#if PG_MAJORVERSION_NUM >= 17
	ResourceOwnerReleaseAllOfKind(owner, &buffer_io_resowner_desc);
	ResourceOwnerReleaseAllOfKind(owner, &buffer_pin_resowner_desc);
#else
#if PG_MAJORVERSION_NUM < 16
	/* Core does this for a failed transaction, but not for a worker. */
	AbortBufferIO();
#endif
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
#endif
}

int
buffer_session_limit(void)
{
#if PG_MAJORVERSION_NUM >= 18
	return (int) Max(GetAdditionalPinLimit(), 1);
#else
	return Max(NBuffers / (MaxBackends + NUM_AUXILIARY_PROCS), 1);
#endif
}

/*
 * A read stream may hold the session's whole share of pins, so the pins that
 * it holds already are not deducted here.
 */
int
buffer_ring_limit(BufferAccessStrategy strategy)
{
#if PG_MAJORVERSION_NUM >= 18
	return Min((int) GetPinLimit(), GetAccessStrategyPinLimit(strategy));
#else
	return 1;
#endif
}

IOContext
buffer_ring_context(BufferAccessStrategy strategy)
{
#if PG_MAJORVERSION_NUM >= 16
	return IOContextForStrategy(strategy);
#else
	return IOCONTEXT_NORMAL;
#endif
}

void
hints_begin(void)
{
	static int	max_pending = WRITEBACK_MAX_PENDING_FLUSHES;

	WritebackContextInit(&hints, &max_pending);
}

int
hints_add(PageName first, int count, IOContext context)
{
	BufferTag	tag = tag_of_name(&first);

	for (int i = 0; i < count; i++, tag.blockNum++)
		ScheduleBufferTagForWriteback(&hints, context, &tag);
	return hints.nr_pending;
}

void
hints_issue(IOContext context)
{
	IssuePendingWritebacks(&hints, context);
}
