/*
 * follower.c
 *	  The worker's tasks that write a checkpoint's pages just ahead of core.
 *
 * An unpatched checkpointer marks the dirty buffers, and then walks through
 * them on a schedule.  It naps for up to 100 ms after each while it is ahead,
 * whether or not it had to write that one, and ends with its fsyncs.
 *
 * The worker notices a checkpoint by its new redo pointer.  Core's first nap
 * shows that the checkpoint is spread, and that the marking is done.  The
 * worker then writes the marked buffers in nearly core's order, with a lead on
 * core's schedule, and drains the kernel's cache.  After that it cuts core's
 * naps short, so that the fsyncs come while the cache is still clean.  An
 * immediate checkpoint never naps, and is only watched.
 *
 * Core never depends on any of this.  If the worker is late, dead or absent,
 * core writes the pages that it finds dirty, as it always does.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/core.h"
#include "base/worker.h"
#include "checkpoint/follower.h"
#include "checkpoint/tracker.h"
#include "checkpoint/unhooked.h"
#include "cleaning/flush.h"
#include "server/processes.h"
#include "utils/timestamp.h"

/* How often to poll core when it is about to nap, and long at other work. */
#define EAGER_POLL_MS 5
#define PATIENT_POLL_MS 50
#define EAGER_FOR_MS 1000

/*
 * Each wake-up moves core on by one buffer.  This much between two spares the
 * CPU.
 */
#define WAKING_PAUSE_USECS 20

/*
 * Clients go on filling the cache while we wake core, so we drain it again
 * this often.
 */
#define WAKING_STRETCH_MS 1000

/* The checkpoint that is being followed, or was last. */
static XLogRecPtr followed;
static bool is_claimed;
static bool is_over;
static uint64 ended_before;

/* Core's counters from before it began. */
static CoreCounts counts_before;

static Task noticing;
static Task following;

static bool
core_naps(void)
{
	return checkpointer_wait_event() == WAIT_EVENT_CHECKPOINT_WRITE_DELAY;
}

/*
 * Is the checkpoint that we follow still running?  Once false, it stays false
 * for that checkpoint.  No single sign will do: checkpoints can follow back to
 * back, and the retry of a restartpoint keeps its redo pointer.
 */
static bool
checkpoint_lasts(void)
{
	is_over = is_over || checkpointer_wait_event() == WAIT_EVENT_CHECKPOINTER_MAIN ||
		worker_checkpoints_ended() != ended_before || GetRedoRecPtr() != followed;
	return !is_over;
}

static bool
goes_on(Job *job)
{
	return checkpoint_lasts();
}

/* Nothing of the job's may be in flight. */
static void
pause_for(double ms)
{
	(void) worker_sleep(ms, wait_event_for(WAIT_WORKER_MAIN), NULL, NULL);
}

/*
 * Wait until the checkpoint ends, and return false.  If "for_nap" is set,
 * return true instead as soon as core is seen to nap.
 */
static bool
watch(Job *job, bool for_nap)
{
	double		start = clock_ms();

	while (checkpoint_lasts())
	{
		uint32		event = checkpointer_wait_event();

		if (for_nap && event == WAIT_EVENT_CHECKPOINT_WRITE_DELAY)
			return true;
		if (event == WAIT_EVENT_DATA_FILE_SYNC && job->forecast.progress.phase != PHASE_SYNCING)
			forecast_enter(&job->forecast, PHASE_SYNCING);
		pause_for(clock_ms() - start < EAGER_FOR_MS ? EAGER_POLL_MS : PATIENT_POLL_MS);
	}
	return false;
}

/*
 * Cut core's naps short, so that it moves quickly through the rest of its
 * list.  Returns after WAKING_STRETCH_MS, or once core has stopped napping.
 */
static void
wake_core(Job *job)
{
	double		start = clock_ms();
	double		napped = worker_clock_ms();

	while (clock_ms() - start < WAKING_STRETCH_MS && worker_clock_ms() - napped < EAGER_POLL_MS &&
		   checkpoint_lasts() && job_may_work(job))
	{
		if (core_naps())
		{
			checkpointer_wake();
			napped = worker_clock_ms();
		}
		pg_usleep(WAKING_PAUSE_USECS);
		if (worker_wants_break())
			pause_for(0);
	}
}

static bool
leaves_core_nothing(void)
{
	return pool_find(DIRTY_MARKED, 0, NBuffers) == NBuffers;
}

/*
 * The step of job_run_step() for a spread checkpoint, which core must have
 * finished marking.  Writes the marked buffers, and then drains and wakes core
 * by turns until the checkpoint ends or is handed over.
 */
static void
lead(void *arg)
{
	Job		   *job = arg;
	BulkIOEntry *entries = unhooked_plan(job, DIRTY_MARKED);
	double		elapsed = (double) (GetCurrentTimestamp() - job->record.write.started_at) / 1000;

	unhooked_write(job, DIRTY_MARKED, entries,
				   schedule_lead_core(&job->schedule, job->record.write.buffers_planned, followed, elapsed));

	/*
	 * A page that changed while we wrote it is still marked.  Woken, core
	 * would write all those at once.
	 */
	if (!job->pacer.stopped && !leaves_core_nothing())
		flush_for_checkpoint(&job->pacer, &job->pipeline.settings, DIRTY_MARKED);

	while (job_may_work(job) && watch(job, true))
	{
		unhooked_drain(job);
		wake_core(job);
	}
}

/* Without the log, only core's counters tell why a checkpoint began. */
static int
flags_since(const CoreCounts *before)
{
	CoreCounts	now = core_counts();

	return now.timed > before->timed && now.requested == before->requested ? CHECKPOINT_CAUSE_TIME : 0;
}

/* See the claimed checkpoint through to its end, and settle it in the tracker. */
static void
follow(void)
{
	Request		request = request_lookup(0);
	Start		start = tracker_start_of(followed);
	Job		   *job;

	/* Core moves the redo pointer just before it logs. */
	if (start.flags == 0 && log_checkpoints)
	{
		pause_for(EAGER_POLL_MS);
		start = tracker_start_of(followed);
	}

	job = job_begin(DRIVER_WORKER, NOT_OBSERVED, start.flags, &request);
	job->goes_on = goes_on;
	if (start.at != 0 || !checkpoint_lasts())
		job->record.write.started_at = job->forecast.progress.started_at = start.at;

	job_watch(job);
	if (job_may_work(job) && watch(job, true) && job_may_work(job))
		job_run_step(job, lead, job);
	(void) watch(job, false);

	if (job->flags == 0)
		job->flags = flags_since(&counts_before);
	tracker_settle(job);
}

static double
follow_if_claimed(void)
{
	if (is_claimed)
	{
		follow();
		is_claimed = false;
		worker_wake(&noticing);
	}
	return UNTIL_WOKEN;
}

/* Without log_checkpoints nobody wakes us, so this polls. */
static double
notice(void)
{
	CoreCounts	counts;
	XLogRecPtr	redo;

	if (core_problem() == NULL || is_claimed)
		return UNTIL_WOKEN;

	counts = core_counts();
	redo = GetRedoRecPtr();
	if ((redo != followed || core_naps()) && tracker_worker_claims(redo))
	{
		followed = redo;
		is_claimed = true;
		is_over = false;
		ended_before = worker_checkpoints_ended();
		worker_wake(&following);
	}
	else
		counts_before = counts;
	return WORKER_TICK_MS;
}

static void
start_noticing(void)
{
	if (core_problem() == NULL)
		return;
	tracker_catch_up();
	counts_before = core_counts();
}

static void
drop_claim(void)
{
	if (is_claimed)
		tracker_worker_gives_up();
}

void
follower_wake(void)
{
	worker_wake(&noticing);
	worker_wake(&following);
}

static Task noticing = {
	.name = "checkpoint watch",
	.wait = WAIT_WORKER_MAIN,
	.step = notice,
	.start = start_noticing,
	.exit = drop_claim,
};

static Task following = {
	.name = "checkpoint writer",
	.span = SPAN_LONG,
	.role = WRITES_FOR_CHECKPOINTER,
	.step = follow_if_claimed,
};

WORKER_TASK(noticing)
WORKER_TASK(following)
