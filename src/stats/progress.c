/*
 * progress.c
 *	  The running checkpoint, and all other work that is paced, in shared memory.
 *
 * The cumulative statistics system will not do: a checkpoint that is late or
 * immediate is the one that people ask about, and core reports nothing then.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "stats/progress.h"
#include "stats/seqlock.h"
#include "storage/ipc.h"

/* Beside one for each backend: the checkpointer's, and the worker's several. */
#define FURTHER_SLOTS 8

typedef struct ProgressSlot
{
	SeqLock		seqlock;
	Progress	progress;
} ProgressSlot;

typedef struct WorkSlot
{
	pg_atomic_uint32 owner;		/* a pid, or 0 */
	SeqLock		seqlock;
	Work		work;
} WorkSlot;

typedef struct SharedProgress
{
	/* By "is_sessions", so that each has a single writer. */
	ProgressSlot checkpoints[2];
	WorkSlot	work[FLEXIBLE_ARRAY_MEMBER];
} SharedProgress;

static SharedProgress *shared;

int
progress_work_slots(void)
{
	return MaxBackends + FURTHER_SLOTS;
}

void
progress_reserve(void)
{
	shared = reserve_memory("bulk_io progress", offsetof(SharedProgress, work) + progress_work_slots() * sizeof(WorkSlot));
	if (shared == NULL)
		return;

	for (size_t i = 0; i < lengthof(shared->checkpoints); i++)
		pg_atomic_init_u32(&shared->checkpoints[i].seqlock, 0);
	for (int i = 0; i < progress_work_slots(); i++)
	{
		pg_atomic_init_u32(&shared->work[i].owner, 0);
		pg_atomic_init_u32(&shared->work[i].seqlock, 0);
	}
}

void
progress_publish(const Progress *progress)
{
	ProgressSlot *slot = &shared->checkpoints[progress->is_sessions];

	seqlock_begin_change(&slot->seqlock);
	slot->progress = *progress;
	seqlock_end_change(&slot->seqlock);
}

Progress
progress_read(void)
{
	Progress	progress = {.phase = PHASE_IDLE};

	for (int i = 1; i >= 0 && progress.phase == PHASE_IDLE; i--)
		seqlock_read(&shared->checkpoints[i].seqlock, &progress, &shared->checkpoints[i].progress, sizeof(progress));
	return progress;
}

static void
store_work(WorkSlot *slot, const Work *work)
{
	seqlock_begin_change(&slot->seqlock);
	slot->work = *work;
	seqlock_end_change(&slot->seqlock);
}

void
progress_withdraw_work(int *slot)
{
	const Work	none = {0};

	if (*slot == 0)
		return;
	store_work(&shared->work[*slot - 1], &none);
	pg_atomic_write_membarrier_u32(&shared->work[*slot - 1].owner, 0);
	*slot = 0;
}

static void
withdraw_at_exit(int code, Datum arg)
{
	for (int i = 0; i < progress_work_slots(); i++)
	{
		int			slot = i + 1;

		if (pg_atomic_read_u32(&shared->work[i].owner) == (uint32) MyProcPid)
			progress_withdraw_work(&slot);
	}
}

void
progress_show_work(int *slot, const Work *work)
{
	static bool has_shown;

	/* FATAL does not unwind.  A process that is exiting ends its own work. */
	if (!has_shown && !proc_exit_inprogress)
		on_shmem_exit(withdraw_at_exit, 0);
	has_shown = true;

	for (int i = 0; i < progress_work_slots() && *slot == 0; i++)
	{
		uint32		nobody = 0;

		if (pg_atomic_compare_exchange_u32(&shared->work[i].owner, &nobody, MyProcPid))
			*slot = i + 1;
	}
	if (*slot != 0)
		store_work(&shared->work[*slot - 1], work);
}

bool
progress_has_work(int slot)
{
	return pg_atomic_read_u32(&shared->work[slot - 1].owner) != 0;
}

Work
progress_read_work(int slot)
{
	Work		work;

	seqlock_read(&shared->work[slot - 1].seqlock, &work, &shared->work[slot - 1].work, sizeof(work));
	return work;
}
