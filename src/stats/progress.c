/*
 * progress.c
 *	  The running checkpoint, in shared memory.
 *
 * The cumulative statistics system will not do: a checkpoint that is late or
 * immediate is the one that people ask about, and core reports nothing then.
 */
#include "postgres.h"

#include "stats/progress.h"
#include "stats/seqlock.h"
#include "storage/shmem.h"

typedef struct SharedProgress
{
	SeqLock		seqlock;
	Progress	progress;
} SharedProgress;

static SharedProgress *shared;

void
progress_shmem_request(void)
{
	RequestAddinShmemSpace(sizeof(SharedProgress));
}

void
progress_shmem_init(void)
{
	bool		found;

	shared = ShmemInitStruct("bulk_io progress", sizeof(SharedProgress), &found);
	if (!found)
	{
		pg_atomic_init_u32(&shared->seqlock, 0);
		memset(&shared->progress, 0, sizeof(Progress));
	}
}

void
progress_publish(const Progress *progress)
{
	seqlock_begin_change(&shared->seqlock);
	shared->progress = *progress;
	seqlock_end_change(&shared->seqlock);
}

Progress
progress_read(void)
{
	Progress	progress;

	seqlock_read(&shared->seqlock, &progress, &shared->progress, sizeof(progress));
	return progress;
}
