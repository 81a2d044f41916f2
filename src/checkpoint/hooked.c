/*
 * hooked.c
 *	  Checkpoints and restartpoints on a server with the core patch.
 *
 * Core calls in four times: to write the buffers, with each batch of files to
 * sync, after each fsync of its own, and when all is done.  The job's pacer
 * first governs the pipeline, then for each batch the drain, and then how many
 * of the batch's fsyncs overlap.
 *
 * Core remains responsible for the result.  After our writing it scans the
 * pool again and writes whatever is still marked, and it syncs each file of a
 * batch that we have not.  We can therefore stop at any point for want of
 * memory or descriptors, or on being turned off, and the checkpoint still
 * completes.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/reserve.h"
#include "checkpoint/hooked.h"
#include "checkpoint/job.h"
#include "checkpoint/stagger.h"
#include "server/processes.h"
#include "storage/shmem.h"

#define QUEUE_LOOK_MS 2

/* One for every buffer, reserved at start-up. */
static BulkIOEntry *entries;

static Size
entries_size(void)
{
	return mul_size(NBuffers, sizeof(BulkIOEntry));
}

void
checkpoint_reserve(void)
{
	entries = reserve_untouched("bulk_io checkpoint entries", entries_size());
}

/*
 * Write the marked buffers of these stagger slots, or all marked buffers if
 * "slots" is 0.  "from" and "to" are as for job_write().
 */
static void
write_pass(Job *job, uint64 slots, double from, double to)
{
	PoolScan	scan = scan_pool(DIRTY_MARKED);

	scan.slots = slots;
	job_write(job, &scan, entries, NBuffers, from, to);
}

/*
 * Write a staggered checkpoint: raise one group of slots, write its buffers,
 * and wait for the next group's turn.  The groups must cover the whole
 * schedule, so no time is set aside for yielding.
 */
static void
write_in_groups(Job *job)
{
	PoolScan	scan = scan_pool(DIRTY_MARKED);
	StaggerGroup group = {0};

	/* The first group alone would not show which relations are heaviest. */
	breakdown_plan(job->breakdown, entries, scan_collect(&scan, entries, NBuffers));

	for (;;)
	{
		stagger_raise_next(&group, job->request.options.settings.partitions, schedule_is_hurried(&job->schedule));
		job->record.stagger_groups++;
		if (stagger_is_last(&group))
			break;
		write_pass(job, group.slots, group.from, group.to);

		/* Sleep out the rest of the group's part, whatever the floor says. */
		job->pass.is_written = true;
		pacer_wait(&job->pacer);

		/* Core raises the groups that are left. */
		if (!job_may_work(job))
			return;
	}

	/* This takes in the other forks too. */
	write_pass(job, 0, group.from, group.to);
}

static void
write_marked_buffers(void *arg)
{
	Job		   *job = arg;

	job_begin_writing(job, DIRTY_MARKED);
	if (stagger_objection() == NULL)
		write_in_groups(job);
	else
	{
		job_leave_time(job);
		write_pass(job, 0, 0, 1);
	}
	job_end_writing(job);
}

/*
 * Begin the checkpoint's job, which lasts until checkpoint_done() or an error,
 * and write the marked buffers.  This sleeps as the schedule, the ceilings and
 * the clients require.  Returns false if the writing and its pace are left to
 * core, because of a setting or a shortage of memory or descriptors.
 */
bool
checkpoint_write(int planned, int flags)
{
	Request		request;
	Job		   *job;

	INJECTION_POINT("bulk-io-checkpoint-begin", NULL);
	request = request_lookup(flags);
	job = job_begin(DRIVER_CORE, planned, flags, &request);
	if (job_may_work(job))
		job_run_step(job, write_marked_buffers, job);
	if (!job->has_written)
		job_watch(job);

	/* Left to itself, core raises a staggered checkpoint as one group. */
	if (job->record.not_staggered[0] == '\0')
		job->record.stagger_groups = Max(job->record.stagger_groups, 1);
	return job->has_written && !job->is_handed_over;
}

/*
 * Should this batch of fsyncs end early?  No sync request may be absorbed
 * until the batch is over, which can be long after core would have absorbed
 * them.  So we end it once a process has found the queue of requests full.
 */
static bool
must_absorb(void)
{
	static double looked;

	if (clock_ms() - looked < QUEUE_LOOK_MS)
		return false;
	looked = clock_ms();
	return sync_queue_holds_anyone_up();
}

/*
 * The "admit" callback of a SyncBatch.  It sleeps only when no fsync is in
 * flight, since the sleep would otherwise count as part of their latency.
 */
static int
admit_fsync(int in_flight, double waited)
{
	Job		   *job = job_running();
	Pacer	   *pacer = &job->pacer;
	bool		may_sleep = in_flight == 0;

	pacer_note_sent(pacer, waited > 0 ? 1 : 0, waited);
	if (must_absorb())
		return ADMIT_NO_MORE;
	pacer_aim_anywhere(pacer);
	if (may_sleep)
		pacer_wait(pacer);
	else
		pacer_poll(pacer);
	if (!job_may_work(job))
		return ADMIT_NO_MORE;
	return (int) Min(Max(pacer_depth(pacer), may_sleep ? 1 : 0), job->request.options.settings.queue_depth);
}

static void
sync_batch(Job *job, const Engine *engine, const SyncBatch *batch)
{
	CheckpointRecord *record = &job->record;

	/*
	 * Core will cancel the request of each file that we sync.  One absorbed
	 * after that file's fsync would be cancelled with it, and never served.
	 */
	job->in_fsyncs = true;
	record_fallback(&record->write, engine->sync(batch));
	job->in_fsyncs = false;

	for (int i = 0; i < batch->count; i++)
	{
		if (batch->usecs[i] >= 0)
			strlcpy(record->sync_engine, engine->name, sizeof(record->sync_engine));
	}
	INJECTION_POINT("bulk-io-after-sync", NULL);
}

/*
 * Drain a batch of files, and then sync them if the engine can.  usecs[i] is
 * set for each file that we sync, and core syncs the others.  A failed fsync
 * or writeback raises an error or a PANIC, as it does in core.
 *
 * Here and in the hooks below there may be no job, if a library loaded after
 * us has taken bulk_io_hook away.
 */
void
checkpoint_sync(const FileTag *tags, int64 *usecs, int count)
{
	Job		   *job = job_running();
	SyncBatch	batch = {.tags = tags,.count = count,.usecs = usecs,.admit = admit_fsync,.synced = checkpoint_file_synced};
	const Engine *engine;

	if (job == NULL)
		return;

	if (job->forecast.progress.phase != PHASE_SYNCING)
		forecast_enter(&job->forecast, PHASE_SYNCING);
	INJECTION_POINT("bulk-io-before-sync", NULL);
	if (!job->has_written || !job_may_work(job))
		return;

	job_drain(job, tags, count);
	engine = engine_for_syncs(&job->request.options.settings);
	batch.depth = job->request.options.settings.queue_depth;
	if (engine != NULL && job_may_work(job))
		sync_batch(job, engine, &batch);
}

/* Account for one successful fsync, whether core's or our own. */
void
checkpoint_file_synced(const FileTag *tag, const char *path, uint64 usecs)
{
	Job		   *job = job_running();

	writeback_confirm_sync(tag);
	if (job == NULL)
		return;
	if (job->breakdown != NULL)
		breakdown_add_sync(job->breakdown, tag, path, (double) usecs / 1000);
	job->forecast.progress.files_synced++;
	forecast_publish(&job->forecast);
}

void
checkpoint_done(bool restartpoint)
{
	Job		   *job = job_running();
	CheckpointRecord *record;

	if (job == NULL)
		return;
	record = &job->record;

	/* A promotion may have made the first guess wrong. */
	job_name_record(&record->write, job->flags, restartpoint, job->request.is_statement);
	record->write.finished_at = CheckpointStats.ckpt_end_t;
	if (job->is_handed_over)
		record->write.buffers_left_to_core = CheckpointStats.ckpt_bufs_written - record->write.counts.buffers;
	record->files_synced = CheckpointStats.ckpt_sync_rels;
	record->sync_time = (double) (CheckpointStats.ckpt_sync_end_t - CheckpointStats.ckpt_sync_t) / 1000;

	/*
	 * Sleeps in the sync phase count as sleep_time only, so that the times
	 * add up.
	 */
	if (job->has_written)
		record->sync_time = Max(record->sync_time - (pacer_sleep_time(&job->pacer) - record->write.sleep_time), 0);
	job_finish(job);
}
