/*
 * cached.c
 *	  Roughly how much the server has left in the kernel's cache.
 *
 * A checkpoint learns which files to drain only after its writing, but must
 * leave time for that beforehand.  So sessions and the cleaner add up the
 * blocks that they write.  Core's count of those includes the zeroes with
 * which a file is extended, which under COPY can be most of what an fsync
 * finds.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "executor/instrument.h"
#include "pace/cached.h"
#include "port/atomics.h"
#include "server/compat.h"

typedef struct SharedCached
{
	pg_atomic_uint64 total;
	pg_atomic_uint64 taken;		/* the total at the last cached_take() */
} SharedCached;

static SharedCached *shared;

void
cached_reserve(void)
{
	shared = reserve_memory("bulk_io cached", sizeof(SharedCached));
	if (shared == NULL)
		return;
	pg_atomic_init_u64(&shared->total, 0);
	pg_atomic_init_u64(&shared->taken, 0);
}

void
cached_note_writes(void)
{
	static int64 counted;

	if (pgBufferUsage.shared_blks_written > counted)
		pg_atomic_fetch_add_u64(&shared->total, pgBufferUsage.shared_blks_written - counted);
	counted = pgBufferUsage.shared_blks_written;
}

void
cached_add(int64 blocks)
{
	pg_atomic_fetch_add_u64(&shared->total, blocks);
}

int64
cached_total(void)
{
	return (int64) pg_atomic_read_u64(&shared->total);
}

int64
cached_take(void)
{
	int64		total = cached_total();
	int64		since = total - (int64) pg_atomic_exchange_u64(&shared->taken, total);

	return Max(since, 0);
}

int64
cached_peek(void)
{
	int64		taken = (int64) pg_atomic_read_membarrier_u64(&shared->taken);

	return cached_total() - taken;
}
