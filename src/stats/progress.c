/*
 * progress.c
 *	  The running checkpoint, in shared memory.
 *
 * The cumulative statistics system will not do: a checkpoint that is late or
 * immediate is the one that people ask about, and core reports nothing then.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "stats/progress.h"
#include "stats/seqlock.h"

typedef struct SharedProgress
{
	SeqLock		seqlock;
	Progress	progress;
} SharedProgress;

/* Two slots, indexed by "is_sessions", so that each has a single writer. */
static SharedProgress *shared;

void
progress_reserve(void)
{
	shared = reserve_memory("bulk_io progress", 2 * sizeof(SharedProgress));
	for (int i = 0; shared != NULL && i < 2; i++)
		pg_atomic_init_u32(&shared[i].seqlock, 0);
}

void
progress_publish(const Progress *progress)
{
	SharedProgress *slot = &shared[progress->is_sessions];

	seqlock_begin_change(&slot->seqlock);
	slot->progress = *progress;
	seqlock_end_change(&slot->seqlock);
}

Progress
progress_read(void)
{
	Progress	progress = {.phase = PHASE_IDLE};

	for (int i = 1; i >= 0 && progress.phase == PHASE_IDLE; i--)
		seqlock_read(&shared[i].seqlock, &progress, &shared[i].progress, sizeof(progress));
	return progress;
}
