/*
 * scan.c
 *	  Collecting dirty buffers from the pool.
 *
 * A scan decides without locks, so it can miss a buffer that is changing.
 * Wherever that would matter, core's own pass follows ours.
 */
#include "postgres.h"

#include "base/core.h"
#include "write/scan.h"

PoolScan
scan_pool(uint32 flags)
{
	PoolScan	scan = {.flags = flags,.end = NBuffers};

	return scan;
}

static int
compare_locators(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(RelFileLocator));
}

void
scan_restrict(PoolScan *scan, RelFileLocator *relations, int count)
{
	qsort(relations, count, sizeof(RelFileLocator), compare_locators);
	scan->relations = relations;
	scan->nrelations = count;
}

static inline bool
matches(const PoolScan *scan, BufferDesc *header)
{
	RelFileLocator locator;

	if (!state_matches(pg_atomic_read_u32(&header->state), scan->flags, scan->only_unused))
		return false;
	if (scan->relations == NULL && scan->slots == 0)
		return true;

	locator = BufTagGetRelFileLocator(&header->tag);
	if (scan->slots != 0)
		return BufTagGetForkNum(&header->tag) == MAIN_FORKNUM &&
			((scan->slots >> core.stagger_slot_of(&locator, header->tag.blockNum)) & 1);
	return bsearch(&locator, scan->relations, scan->nrelations, sizeof(locator), compare_locators) != NULL;
}

int
scan_count(const PoolScan *scan)
{
	int			count = 0;

	for (int id = scan->next; id < scan->end; id++)
		count += matches(scan, GetBufferDescriptor(id));
	return count;
}

int
scan_recount(const PoolScan *scan, const BulkIOEntry *entries, int count)
{
	int			remaining = 0;

	for (int i = 0; i < count; i++)
		remaining += matches(scan, GetBufferDescriptor(entries[i].buffer));
	return remaining;
}

BulkIOEntry
entry_for(const BufferTag *tag, int buffer_id)
{
	BulkIOEntry entry = {
		.tablespace = tag->spcOid,
		.database = tag->dbOid,
		.relfilenode = BufTagGetRelNumber(tag),
		.block = tag->blockNum,
		.fork = BufTagGetForkNum(tag),
		.buffer = buffer_id,
	};

	StaticAssertStmt(MAX_FORKNUM < 4, "BulkIOEntry has two bits for the fork");
	return entry;
}

int
scan_collect(PoolScan *scan, BulkIOEntry *entries, int capacity)
{
	int			count = 0;

	for (; scan->next < scan->end && count < capacity; scan->next++)
	{
		BufferDesc *header = GetBufferDescriptor(scan->next);
		uint32		state;
		BufferTag	tag;

		if (!matches(scan, header))
			continue;

		/* Elevators get a snapshot: a tag that changed would derail a sort. */
		state = LockBufHdr(header);
		tag = header->tag;
		UnlockBufHdr(header, state);

		if (state & BM_DIRTY)
			entries[count++] = entry_for(&tag, scan->next);
	}
	return count;
}
