/*
 * scan.c
 *	  Collecting dirty buffers from the pool.
 *
 * There are two ways to find the buffers.  The usual one passes over all
 * buffer headers.  For small relations it is cheaper to look up each of their
 * blocks in the buffer table, and visit only the buffers found.  Either way
 * the entries come out in the order of the pool, and a scan can be continued
 * where it stopped.
 *
 * A scan decides without locks, so it can miss a buffer that is changing.
 * Wherever that would matter, core's own pass follows ours.
 */
#include "postgres.h"

#include "base/core.h"
#include "base/shortage.h"
#include "engine/segment.h"
#include "write/scan.h"

/*
 * One look-up costs as much as passing so many buffers; core reckons the same.
 */
#define BUFFERS_PER_LOOK_UP 32

/*
 * How many blocks to look up in each fork but the main one.  The maps of a
 * small relation have fewer, and asking their sizes would take system calls.
 */
#define OTHER_FORKS_BLOCKS 4

PoolScan
scan_pool(Dirt dirt)
{
	PoolScan	scan = {.dirt = dirt,.end = NBuffers};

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

static int
compare_ids(const void *a, const void *b)
{
	return *(const int *) a - *(const int *) b;
}

static BlockNumber
blocks_to_look_up(RelFileLocator locator, ForkNumber fork)
{
	return fork == MAIN_FORKNUM ? (BlockNumber) segment_count_blocks(locator) : OTHER_FORKS_BLOCKS;
}

int *
scan_look_up(PoolScan *scan, int enough, int64 *blocks)
{
	int			affordable = NBuffers / BUFFERS_PER_LOOK_UP;
	int64		others = (int64) scan->nrelations * MAX_FORKNUM * OTHER_FORKS_BLOCKS;
	int			capacity;
	int		   *buffers;

	*blocks = 0;
	for (int i = 0; i < scan->nrelations && *blocks <= Max(enough, affordable - others); i++)
		*blocks += blocks_to_look_up(scan->relations[i], MAIN_FORKNUM);
	if (*blocks + others > affordable)
		return NULL;

	capacity = (int) (*blocks + others);
	buffers = shortage_alloc(capacity * sizeof(int));
	if (buffers == NULL)
		return NULL;
	scan->buffers = buffers;
	scan->end = 0;
	for (int i = 0; i < scan->nrelations; i++)
	{
		PageName	name = {scan->relations[i]};

		for (name.fork = MAIN_FORKNUM; name.fork <= MAX_FORKNUM; name.fork++)
		{
			BlockNumber size = blocks_to_look_up(name.locator, name.fork);

			for (name.block = 0; name.block < size && scan->end < capacity; name.block++)
			{
				buffers[scan->end] = pool_look_up(&name);
				scan->end += buffers[scan->end] >= 0;
			}
		}
	}

	/* Elevators are promised the order of the pool. */
	qsort(buffers, scan->end, sizeof(int), compare_ids);
	return buffers;
}

/*
 * Does the buffer hold a page of the scan's slots or, if it has none, of its
 * relations?  This reads the name without a lock, so the answer can be wrong.
 */
static inline bool
is_in_scope(const PoolScan *scan, int id)
{
	PageName	name;

	if (scan->relations == NULL && scan->slots == 0)
		return true;

	name = pool_peek_name(id);
	if (scan->slots != 0)
		return name.fork == MAIN_FORKNUM && ((scan->slots >> core.stagger_slot_of(&name.locator, name.block)) & 1);
	return bsearch(&name.locator, scan->relations, scan->nrelations, sizeof(name.locator), compare_locators) != NULL;
}

int
scan_count(const PoolScan *scan)
{
	int			count = 0;

	for (int id = scan->next; (id = pool_find(scan->dirt, id, scan->end)) < scan->end; id++)
		count += is_in_scope(scan, id);
	return count;
}

int
scan_recount(const PoolScan *scan, const BulkIOEntry *entries, int count)
{
	int			remaining = 0;

	for (int i = 0; i < count; i++)
		remaining += pool_has(entries[i].buffer, scan->dirt) && is_in_scope(scan, entries[i].buffer);
	return remaining;
}

BulkIOEntry
entry_for(const PageName *name, int buffer_id)
{
	BulkIOEntry entry = {
		.tablespace = name->locator.spcOid,
		.database = name->locator.dbOid,
		.relfilenode = name->locator.relNumber,
		.block = name->block,
		.fork = name->fork,
		.buffer = buffer_id,
	};

	StaticAssertStmt(MAX_FORKNUM < 4, "BulkIOEntry has two bits for the fork");
	return entry;
}

/* Move on to a buffer that has the dirt, and return it; or -1 at the end. */
static inline int
advance(PoolScan *scan)
{
	if (scan->buffers == NULL)
		return (scan->next = pool_find(scan->dirt, scan->next, scan->end)) < scan->end ? scan->next : -1;

	while (scan->next < scan->end && !pool_has(scan->buffers[scan->next], scan->dirt))
		scan->next++;
	return scan->next < scan->end ? scan->buffers[scan->next] : -1;
}

int
scan_collect(PoolScan *scan, BulkIOEntry *entries, int capacity)
{
	int			count = 0;

	for (int id; count < capacity && (id = advance(scan)) >= 0; scan->next++)
	{
		PageName	name;

		/* Elevators get a snapshot: a name that changed would derail a sort. */
		if (is_in_scope(scan, id) && pool_name_dirty(id, &name))
			entries[count++] = entry_for(&name, id);
	}
	return count;
}
