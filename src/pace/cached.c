/*
 * cached.c
 *	  Roughly how much the server has left in the kernel's cache.
 *
 * A checkpoint learns which files to drain only after its writing, but must
 * leave time for that beforehand.  So sessions and the cleaner add up the blocks
 * that they write.  Core's count of those includes the zeroes with which a file
 * is extended, which under COPY can be most of what an fsync finds.
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "pace/cached.h"
#include "port/atomics.h"
#include "storage/shmem.h"

static pg_atomic_uint64 *blocks;

void
cached_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(*blocks));
}

void
cached_shmem_init(void)
{
	bool		found;

	blocks = ShmemInitStruct("bulk_io cached", sizeof(*blocks), &found);
	if (!found)
		pg_atomic_init_u64(blocks, 0);
}

void
cached_note_writes(void)
{
	static int64 counted;

	if (pgBufferUsage.shared_blks_written > counted)
		pg_atomic_fetch_add_u64(blocks, pgBufferUsage.shared_blks_written - counted);
	counted = pgBufferUsage.shared_blks_written;
}

int64
cached_take(void)
{
	return (int64) pg_atomic_exchange_u64(blocks, 0);
}

int64
cached_peek(void)
{
	return (int64) pg_atomic_read_u64(blocks);
}
