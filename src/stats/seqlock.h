/*
 * seqlock.h
 *	  Shared data whose readers can never hold up its writer.
 *
 * The counter is odd during a change.  Writers must exclude one another, and
 * must not raise errors in mid-change.
 */
#ifndef BULK_IO_SEQLOCK_H
#define BULK_IO_SEQLOCK_H

#include "miscadmin.h"
#include "port/atomics.h"

typedef pg_atomic_uint32 SeqLock;

static inline void
seqlock_begin_change(SeqLock *lock)
{
	START_CRIT_SECTION();
	pg_atomic_fetch_add_u32(lock, 1);
}

static inline void
seqlock_end_change(SeqLock *lock)
{
	pg_atomic_fetch_add_u32(lock, 1);
	END_CRIT_SECTION();
}

/*
 * Copy "size" bytes as they stood between two changes.  While a change is in
 * progress this sleeps and retries, and may be cancelled.
 */
static inline void
seqlock_read(SeqLock *lock, void *copy, const void *shared, size_t size)
{
	for (;;)
	{
		uint32		before = pg_atomic_read_u32(lock);

		pg_read_barrier();
		memcpy(copy, shared, size);
		pg_read_barrier();
		if (before % 2 == 0 && before == pg_atomic_read_u32(lock))
			return;

		CHECK_FOR_INTERRUPTS();
		pg_usleep(10);
	}
}

#endif							/* BULK_IO_SEQLOCK_H */
