/*
 * interval.c
 *	  The WAL and the commits between one checkpoint and the next.
 *
 * The last readings are shared, since without the core patch one checkpoint is
 * recorded by a session and the next by the worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/reserve.h"
#include "pace/clients.h"
#include "server/processes.h"
#include "source/interval.h"
#include "storage/spin.h"

typedef struct SharedInterval
{
	slock_t		mutex;

	/*
	 * The WAL as the last completed checkpoint began, the commits as it
	 * ended.
	 */
	Readings	last;
} SharedInterval;

static SharedInterval *shared;

void
interval_reserve(void)
{
	shared = reserve_memory("bulk_io interval", sizeof(SharedInterval));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	shared->last.wal_fpi = NOT_OBSERVED;
}

static double
mean_latency(const Waits *from, const Waits *to)
{
	return to->ended > from->ended ? (to->time - from->time) / (to->ended - from->ended) : NOT_OBSERVED;
}

static void
remember(Readings readings)
{
	SpinLockAcquire(&shared->mutex);
	shared->last = readings;
	SpinLockRelease(&shared->mutex);
}

Readings
interval_measure(CheckpointRecord *record)
{
	Readings	now = {.wal_fpi = NOT_OBSERVED,.commits = clients_commits()};
	Readings	last;

	SpinLockAcquire(&shared->mutex);
	last = shared->last;
	SpinLockRelease(&shared->mutex);

	(void) clients_take_longest_commit();
	record->pace.commit_latency_before = mean_latency(&last.commits, &now.commits);

	/*
	 * Replay counts no images, and a user's transaction keeps its snapshot of
	 * the statistics.
	 */
	if (!RecoveryInProgress() && !IsTransactionBlock())
	{
		CoreCounts	counts = core_counts();

		now.wal_fpi = counts.wal_fpi;
		now.wal_reset = counts.wal_reset;
		if (last.wal_fpi != NOT_OBSERVED && last.wal_reset == now.wal_reset)
			record->wal_fpi = now.wal_fpi - last.wal_fpi;
	}
	return now;
}

void
interval_close(const Readings *at_start, CheckpointRecord *record)
{
	Readings	next = *at_start;

	next.commits = clients_commits();
	record->pace.commit_latency_during = mean_latency(&at_start->commits, &next.commits);
	if (record->pace.commit_latency_during != NOT_OBSERVED)
		record->pace.commit_latency_max = clients_take_longest_commit();
	remember(next);
}

void
interval_skip(void)
{
	Readings	next = {.wal_fpi = NOT_OBSERVED,.commits = clients_commits()};

	remember(next);
}
