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

int
scan_collect(PoolScan *scan, BulkIOEntry *entries, int capacity)
{
	int			count = 0;

	for (; count < capacity && (scan->next = pool_find(scan->dirt, scan->next, scan->end)) < scan->end; scan->next++)
	{
		PageName	name;

		/* Elevators get a snapshot: a name that changed would derail a sort. */
		if (is_in_scope(scan, scan->next) && pool_name_dirty(scan->next, &name))
			entries[count++] = entry_for(&name, scan->next);
	}
	return count;
}
