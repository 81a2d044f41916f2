/*
 * history.c
 *	  Recent checkpoints and flushes, and the totals, in shared memory.
 *
 * Checkpoints and flushes each have a ring of history_size records, in which a
 * record lies at its id modulo that size.  Writers exclude one another with an
 * LWLock, and make their changes under a seqlock.  Readers take no lock, so a
 * query can never hold up a checkpoint.  They copy one record at a time, and
 * tell by its id whether it has been overwritten.
 *
 * A record has room for only its heaviest relations.  The full lists of the
 * latest checkpoints lie one after another in a third ring, and each
 * checkpoint has a Stretch that says where.  That ring, and the sample of the
 * last checkpoint's writes, are not saved.
 *
 * The postmaster loads the history at start-up and saves it at shutdown, after
 * the shutdown checkpoint.  The first change removes the saved file.  So a
 * start that fails keeps the file, while a crash or a base backup never
 * revives stale ids and totals.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "base/settings.h"
#include "stats/history.h"
#include "stats/history_file.h"
#include "stats/seqlock.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#define LOCK_NAME "BulkIOHistory"

/* Enough for 30 checkpoints of 1,000 relations. */
#define RECENT_RELATIONS 32768

/*
 * A checkpoint's part of the ring of recent relations.  "first" is the value
 * that relations_added had, and does not wrap around.
 */
typedef struct Stretch
{
	int64		first;
	int64		count;
} Stretch;

typedef struct SharedHistory
{
	LWLock	   *writer_lock;
	SeqLock		seqlock;
	bool		changed;		/* since it was loaded */
	History		history;
	WriteSample sample;
	int64		relations_added;
	/* the two rings of "history" follow */
} SharedHistory;

static SharedHistory *shared;

/* Under the same seqlock, but not saved.  A checkpoint's stretch is at id % history_size. */
static Share *recent_relations;
static Stretch *stretches;

static Size
shared_size(void)
{
	return sizeof(SharedHistory) + history_size * (sizeof(CheckpointRecord) + sizeof(FlushRecord));
}

static void
save_at_exit(int code, Datum arg)
{
	/* After a crash, or a process killed in mid-change, it cannot be trusted. */
	if (code == 0 && shared->changed && pg_atomic_read_u32(&shared->seqlock) % 2 == 0)
		history_file_save(&shared->history);
}

void
history_reserve(void)
{
	History    *history;
	LWLock	   *lock = reserve_lock(LOCK_NAME);

	shared = reserve_memory("bulk_io history", shared_size());
	recent_relations = reserve_untouched("bulk_io recent relations", RECENT_RELATIONS * sizeof(Share));
	stretches = reserve_memory("bulk_io stretches", history_size * sizeof(Stretch));
	if (shared == NULL)
		return;

	shared->writer_lock = lock;
	pg_atomic_init_u32(&shared->seqlock, 0);

	history = &shared->history;
	history->size = history_size;
	history->checkpoints = (CheckpointRecord *) (shared + 1);
	history->flushes = (FlushRecord *) (history->checkpoints + history_size);
	history->summary.checkpoints.first = history->summary.checkpoints.next = 1;
	history->summary.flushes = history->summary.checkpoints;
	history->summary.totals.stats_reset = GetCurrentTimestamp();

	history_file_load(history);
	on_shmem_exit(save_at_exit, 0);
}

bool
history_is_ready(void)
{
	return shared != NULL;
}

/*
 * Wait for other writers, and enter a critical section that lasts until
 * end_change().  An error in between would be a PANIC.
 */
static Summary *
begin_change(void)
{
	LWLockAcquire(shared->writer_lock, LW_EXCLUSIVE);
	if (!shared->changed)
		history_file_remove();
	shared->changed = true;
	seqlock_begin_change(&shared->seqlock);
	return &shared->history.summary;
}

static void
end_change(void)
{
	seqlock_end_change(&shared->seqlock);
	LWLockRelease(shared->writer_lock);
}

/*
 * Give the record the next id, drop the oldest id if the ring is full, and add
 * to the totals that checkpoints and flushes share.
 */
static void
admit(WriteRecord *record, IdRange *ids, Totals *totals)
{
	record->id = ids->next++;
	ids->first = Max(ids->first, ids->next - history_size);

	totals->fallbacks += record->fallback[0] != '\0';
	totals->buffers_written += record->counts.buffers;
	totals->buffers_left_to_core += Max(record->buffers_left_to_core, 0);
	totals->writes += record->counts.writes;
	totals->write_time += Max(record->write_time, 0);
	totals->sleep_time += Max(record->sleep_time, 0);
}

/*
 * Replace the sample, and append the relations to their ring.  The caller is
 * within a change.  With no details, both are recorded as empty.
 */
static void
keep_details(int64 id, const Details *details)
{
	Stretch		stretch = {shared->relations_added, details != NULL ? details->nrelations : 0};

	stretches[id % history_size] = stretch;
	shared->sample.count = 0;
	if (details != NULL)
	{
		memcpy(&shared->sample, &details->sample, offsetof(WriteSample, writes) + details->sample.count * sizeof(SampledWrite));
		for (int i = 0; i < details->nrelations; i++)
			recent_relations[shared->relations_added++ % RECENT_RELATIONS] = details->relations[i];
	}
	shared->sample.checkpoint_id = id;
}

void
history_add_checkpoint(CheckpointRecord *record, const Details *details)
{
	Summary    *summary = begin_change();
	Totals	   *totals = &summary->totals;

	admit(&record->write, &summary->checkpoints, totals);
	shared->history.checkpoints[record->write.id % history_size] = *record;

	if (strcmp(record->write.kind, "restartpoint") == 0)
		totals->restartpoints++;
	else
		totals->checkpoints++;
	totals->files_synced += Max(record->files_synced, 0);
	totals->sync_time += Max(record->sync_time, 0);
	keep_details(record->write.id, details);
	end_change();
}

void
history_add_flush(FlushRecord *record)
{
	Summary    *summary = begin_change();

	admit(&record->write, &summary->flushes, &summary->totals);
	shared->history.flushes[record->write.id % history_size] = *record;
	summary->totals.flushes++;
	end_change();
}

void
history_count_failed_checkpoint(void)
{
	begin_change()->totals.failed_checkpoints++;
	end_change();
}

void
history_reset(void)
{
	TimestampTz now = GetCurrentTimestamp();
	Summary    *summary = begin_change();

	/* Ids go on rising, so that a poller never sees one twice. */
	Summary		cleared = {
		.checkpoints = {summary->checkpoints.next, summary->checkpoints.next},
		.flushes = {summary->flushes.next, summary->flushes.next},
		.totals.stats_reset = now,
	};

	*summary = cleared;
	shared->sample.count = 0;
	end_change();
}

Summary
history_read_summary(void)
{
	Summary		summary;

	seqlock_read(&shared->seqlock, &summary, &shared->history.summary, sizeof(summary));
	return summary;
}

bool
history_read_checkpoint(int64 id, CheckpointRecord *record)
{
	seqlock_read(&shared->seqlock, record,
				 &shared->history.checkpoints[id % history_size], sizeof(*record));
	return record->write.id == id;
}

bool
history_read_flush(int64 id, FlushRecord *record)
{
	seqlock_read(&shared->seqlock, record,
				 &shared->history.flushes[id % history_size], sizeof(*record));
	return record->write.id == id;
}

void
history_read_sample(WriteSample *sample)
{
	seqlock_read(&shared->seqlock, sample, &shared->sample, sizeof(*sample));
}

/*
 * The relations are copied outside the seqlock and checked afterwards.
 * Reading relations_added under the seqlock waits out any writer that was
 * overwriting them meanwhile.
 */
int
history_read_relations(const CheckpointRecord *record, Share *relations)
{
	Stretch		stretch;
	int64		added;

	seqlock_read(&shared->seqlock, &stretch, &stretches[record->write.id % history_size], sizeof(stretch));
	for (int i = 0; i < stretch.count; i++)
		relations[i] = recent_relations[(stretch.first + i) % RECENT_RELATIONS];

	/* The copy is good if neither ring has come round to it by now. */
	pg_read_barrier();
	seqlock_read(&shared->seqlock, &added, &shared->relations_added, sizeof(added));
	if (stretch.count > 0 && added <= stretch.first + RECENT_RELATIONS && record->write.id >= history_read_summary().checkpoints.first)
		return (int) stretch.count;

	memcpy(relations, record->relations, record->nrelations * sizeof(Share));
	return record->nrelations;
}
