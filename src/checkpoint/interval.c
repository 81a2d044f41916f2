/*
 * interval.c
 *	  The WAL and the commits between one checkpoint and the next.
 *
 * A checkpoint's row compares the server's counters with earlier readings.
 * Full-page images and the backends' writes are counted from the start of the
 * last completed checkpoint to the start of this one.  Commit latency is
 * measured twice: from the end of the last checkpoint to the start of this
 * one, and during this one.  A figure is left as NOT_OBSERVED if either of its
 * readings is missing, or if the two are seen not to be comparable.
 *
 * A job keeps its readings to itself until its checkpoint completes, so a
 * failed checkpoint begins no new interval.  The last readings are in shared
 * memory, since without the core patch one checkpoint may be recorded by a
 * session and the next by the worker.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/reserve.h"
#include "base/shortage.h"
#include "checkpoint/interval.h"
#include "deadline/wal_sample.h"
#include "pace/clients.h"
#include "server/processes.h"
#include "stats/activity.h"
#include "storage/spin.h"

/*
 * How far the counted bytes may be off.  They leave out alignment and pages'
 * headers.
 */
#define EXCESS_SHARE 0.1
#define SHORTFALL_SHARE 0.2
#define SLACK_BYTES 65536
#define SAMPLING_ERROR 0.05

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

static Readings
recall(void)
{
	Readings	last;

	SpinLockAcquire(&shared->mutex);
	last = shared->last;
	SpinLockRelease(&shared->mutex);
	return last;
}

Readings
interval_measure(CheckpointRecord *record)
{
	Readings	now = {.wal_fpi = NOT_OBSERVED,.commits = clients_commits()};
	Readings	last = recall();

	(void) clients_take_longest_commit();
	record->pace.commit_latency_before = mean_latency(&last.commits, &now.commits);
	return now;
}

/*
 * Does core's count of full-page images belong to this interval?  A session
 * reports its WAL only between transactions, so the images of a long one count
 * towards a later interval.  So do its bytes, and those we can check against
 * how far the WAL has really advanced.  May read a sample of the WAL.
 */
static bool
counters_are_in_step(const Readings *last, const Readings *now)
{
	double		counted = (double) (now->wal_bytes - last->wal_bytes);
	double		written = (double) (now->wal_end - last->wal_end);
	double		in_records;

	if (counted > written * (1 + EXCESS_SHARE) + SLACK_BYTES)
		return false;
	if (counted >= written * (1 - SHORTFALL_SHARE) - SLACK_BYTES)
		return true;
	if (!shortage_has_room())
		return false;

	/*
	 * The rest may be what switching segments has left empty.  A switch
	 * flushes, and only what is flushed can be sampled.
	 */
	in_records = Max((double) now->wal_end - (double) GetFlushRecPtr(NULL), 0);
	in_records += wal_sample().replay.of[REPLAY_KILOBYTES] * 1024;
	return counted >= in_records * (1 - SHORTFALL_SHARE) - written * SAMPLING_ERROR;
}

void
interval_count(Readings *now, CheckpointRecord *record)
{
	Readings	last = recall();
	CoreCounts	counts;

	/*
	 * Replay counts no images, and a user's transaction keeps its snapshot of
	 * the statistics.
	 */
	if (RecoveryInProgress() || IsTransactionBlock())
		return;

	counts = core_counts();
	now->wal_fpi = counts.wal_fpi;
	now->wal_bytes = counts.wal_bytes;
	now->wal_reset = counts.wal_reset;
	now->wal_end = GetXLogInsertRecPtr();
	now->backend_writes = counts.backend_writes - activity_of_sessions();
	now->backend_evictions = counts.backend_evictions;
	now->io_reset = counts.io_reset;
	if (last.wal_fpi == NOT_OBSERVED)
		return;

	if (last.wal_reset == now->wal_reset && counters_are_in_step(&last, now))
		record->wal_fpi = now->wal_fpi - last.wal_fpi;

	/*
	 * Core counts the extension's writes in sessions later than we do, so the
	 * difference can be off.  We cap it at the number of evictions.
	 */
	if (counts.backend_evictions >= 0 && now->io_reset == last.io_reset)
		record->backend_writes = Min(Max(now->backend_writes - last.backend_writes, 0), now->backend_evictions - last.backend_evictions);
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
