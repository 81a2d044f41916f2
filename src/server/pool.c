/*
 * pool.c
 *	  Looking at the buffer pool.
 */
#include "postgres.h"

#include "server/buffer_tags.h"

/* The bits of a buffer's state that must be set, and those that must not. */
static const struct
{
	uint32		set;
	uint32		clear;
}			states[] =

{
	[DIRTY_ANY] = {BM_DIRTY, 0},
	[DIRTY_LOGGED] = {BM_DIRTY | BM_PERMANENT, 0},
	[DIRTY_UNLOGGED] = {BM_DIRTY, BM_PERMANENT},
	[DIRTY_MARKED] = {BM_DIRTY | BM_CHECKPOINT_NEEDED, 0},
	[DIRTY_UNUSED] = {BM_DIRTY, BUF_REFCOUNT_MASK | BUF_USAGECOUNT_MASK},
};

static inline uint32
state_of(int id)
{
	return pg_atomic_read_u32(&GetBufferDescriptor(id)->state);
}

bool
pool_has(int id, Dirt dirt)
{
	return pool_find(dirt, id, id + 1) == id;
}

int
pool_find(Dirt dirt, int from, int end)
{
	uint32		set = states[dirt].set;
	uint32		tested = set | states[dirt].clear;

	while (from < end && (state_of(from) & tested) != set)
		from++;
	return from;
}

PageName
pool_peek_name(int id)
{
	return name_of_tag(&GetBufferDescriptor(id)->tag);
}

bool
pool_name_dirty(int id, PageName *name)
{
	BufferDesc *header = GetBufferDescriptor(id);
	uint32		state = LockBufHdr(header);

	*name = name_of_tag(&header->tag);
	UnlockBufHdr(header, state);
	return (state & BM_DIRTY) != 0;
}

int
pool_count_pages(const RelFileLocator *locator, int buffers)
{
	int			count = 0;

	for (int id = 0; id < buffers; id++)
	{
		PageName	name = name_of_tag(&GetBufferDescriptor(id)->tag);

		if (RelFileLocatorEquals(name.locator, *locator))
			count++;
	}
	return count;
}

int
pool_look_up(const PageName *name)
{
	BufferTag	tag = tag_of_name(name);
	uint32		hash = BufTableHashCode(&tag);
	LWLock	   *lock = BufMappingPartitionLock(hash);
	int			id;

	if (!LWLockConditionalAcquire(lock, LW_SHARED))
		return -1;
	id = BufTableLookup(&tag, hash);
	LWLockRelease(lock);
	return id;
}

bool
pool_is_dirty_and_idle(int id)
{
	uint32		state = state_of(id);

	return (state & BM_DIRTY) && BUF_STATE_GET_REFCOUNT(state) == 0 && BUF_STATE_GET_USAGECOUNT(state) <= 1;
}

XLogRecPtr
pool_wal_needed(int id)
{
	BufferDesc *header = GetBufferDescriptor(id);
	uint32		state = LockBufHdr(header);
	XLogRecPtr	lsn = state & BM_PERMANENT ? PageGetLSN(BufferGetPage(id + 1)) : InvalidXLogRecPtr;

	UnlockBufHdr(header, state);
	return lsn;
}

int64
pool_hand_position(void)
{
	uint32		passes;

	/* Asking for the allocation count would take it from the bgwriter. */
	int			hand = StrategySyncStart(&passes, NULL);

	return (int64) passes * NBuffers + hand;
}

bool
pool_has_free_buffers(void)
{
	return have_free_buffer();
}
