/*
 * ring.c
 *	  Write-behind for the rings of COPY, CREATE TABLE AS, VACUUM and scans.
 *
 * The blocks that follow a ring's victim are its next victims, so they may as
 * well go out with it.  The caller can hold exclusive locks on other buffers:
 * the writer never waits for any page but a run's first, which is the victim,
 * and the write is synchronous.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "source/ring.h"
#include "write/pipeline.h"

/* The buffer that holds this page, or -1. */
static int
look_up(BufferTag *tag)
{
	uint32		hash = BufTableHashCode(tag);
	LWLock	   *lock = BufMappingPartitionLock(hash);
	int			id;

	if (!LWLockConditionalAcquire(lock, LW_SHARED))
		return -1;
	id = BufTableLookup(tag, hash);
	LWLockRelease(lock);
	return id;
}

/* Lock the header only for a moment; return its state, and the WAL it needs. */
static uint32
inspect(int id, XLogRecPtr *lsn)
{
	BufferDesc *header = GetBufferDescriptor(id);
	uint32		state = LockBufHdr(header);

	*lsn = state & BM_PERMANENT ? PageGetLSN(BufferGetPage(id + 1)) : InvalidXLogRecPtr;
	UnlockBufHdr(header, state);
	return state;
}

/* Is it dirty, idle as a ring's buffers are, and free of any need for more WAL? */
static bool
can_follow(int id)
{
	XLogRecPtr	lsn;
	uint32		state = inspect(id, &lsn);

	return (state & BM_DIRTY) && BUF_STATE_GET_REFCOUNT(state) == 0 &&
		BUF_STATE_GET_USAGECOUNT(state) <= 1 && !XLogNeedsFlush(lsn);
}

static void
name_victim(void *arg)
{
	const BufferTag *tag = arg;

	errcontext("writing block %u of relation \"%s\"", tag->blockNum,
			   relpathperm(BufTagGetRelFileLocator(tag), BufTagGetForkNum(tag)).str);
}

/* Core would do this next, and it usually covers the followers too. */
static void
flush_wal_for(Buffer victim)
{
	ErrorContextCallback context = {
		.previous = error_context_stack,
		.callback = name_victim,
		.arg = &GetBufferDescriptor(victim - 1)->tag,
	};
	XLogRecPtr	lsn;

	(void) inspect(victim - 1, &lsn);
	if (XLogRecPtrIsInvalid(lsn))
		return;

	/* A damaged LSN fails here, and only the context tells which page has it. */
	error_context_stack = &context;
	XLogFlush(lsn);
	error_context_stack = context.previous;
}

static int
gather(Buffer victim, BulkIOEntry *entries, int limit)
{
	BufferTag	tag = GetBufferDescriptor(victim - 1)->tag;
	int			count = 1;

	flush_wal_for(victim);
	entries[0] = entry_for(&tag, victim - 1);
	for (; count < limit; count++)
	{
		int			id;

		tag.blockNum++;
		id = look_up(&tag);
		if (id < 0 || !can_follow(id))
			break;
		entries[count] = entry_for(&tag, id);
	}
	return count;
}

void
ring_write_behind(Buffer victim, BufferAccessStrategy strategy)
{
	BulkIOEntry entries[MAX_RUN_BLOCKS];
	int			count;

	/*
	 * A read stream may hold the session's whole share of pins.  Ours are
	 * brief and on the ring's own buffers, so they get a share of their own.
	 */
	WriterOptions options = {
		.engine = &vectored_engine,
		.max_pins = Min((int) GetPinLimit(), GetAccessStrategyPinLimit(strategy)),
		.io_context = IOContextForStrategy(strategy),
		.flush_after = &backend_flush_after,
	};

	if (!write_behind || settings.elevator == NULL)
		return;

	count = gather(victim, entries, pipeline_max_run(&settings, NULL, options.max_pins));
	if (count == 1)
		return;

	writer_begin(&options);
	(void) writer_write(entries, count);
	writer_end();
}
