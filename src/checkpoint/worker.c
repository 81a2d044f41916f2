/*
 * worker.c
 *	  A background worker that writes a checkpoint's pages just ahead of core.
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
#include "base/waits.h"
#include "checkpoint/tracker.h"
#include "checkpoint/unhooked.h"
#include "checkpoint/worker.h"
#include "cleaning/background.h"
#include "cleaning/flush.h"
#include "postmaster/bgwriter.h"
#include "postmaster/interrupt.h"
#include "server/counters.h"
#include "server/processes.h"
#include "utils/timestamp.h"

/*
 * Between looks at core: when it is idle, about to nap, and long at other
 * work.
 */
#define IDLE_POLL_MS 125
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

#define REPORT_INTERVAL_MS 1000

/* The checkpoint that is being followed, or was last. */
static XLogRecPtr followed;
static bool is_over;

void
worker_register(void)
{
	background_register("bulk_io checkpoint writer", "bulk_io_worker_main");
}

static void
process_interrupts(void)
{
	background_interrupts();
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		options_publish_servers();
	}
}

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
		FirstCallSinceLastCheckpoint() || GetRedoRecPtr() != followed;
	return !is_over;
}

static bool
goes_on(Job *job)
{
	process_interrupts();
	(void) background_report(REPORT_INTERVAL_MS);
	return checkpoint_lasts();
}

/*
 * Process the worker's interrupts until the checkpoint ends, and return false.  If
 * "for_nap" is set, return true instead as soon as core is seen to nap.
 */
static bool
watch(Job *job, bool for_nap)
{
	double		start = clock_ms();

	while (goes_on(job))
	{
		uint32		event = checkpointer_wait_event();

		if (for_nap && event == WAIT_EVENT_CHECKPOINT_WRITE_DELAY)
			return true;
		if (event == WAIT_EVENT_DATA_FILE_SYNC && job->forecast.progress.phase != PHASE_SYNCING)
			forecast_enter(&job->forecast, PHASE_SYNCING);
		sleep_on_latch(clock_ms() - start < EAGER_FOR_MS ? EAGER_POLL_MS : PATIENT_POLL_MS, wait_event_for(WAIT_WORKER_MAIN));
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
	double		napped = start;

	while (clock_ms() - start < WAKING_STRETCH_MS && clock_ms() - napped < EAGER_POLL_MS &&
		   checkpoint_lasts() && job_may_work(job))
	{
		if (core_naps())
		{
			checkpointer_wake();
			napped = clock_ms();
		}
		pg_usleep(WAKING_PAUSE_USECS);
	}
}

static bool
leaves_core_nothing(void)
{
	return pool_find(DIRTY_MARKED, 0, NBuffers) == NBuffers;
}

/*
 * The step of job_attempt() for a spread checkpoint, which core must have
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

/*
 * See the claimed checkpoint through to its end, and settle it in the tracker.
 * "before" has core's counters from before it began.
 */
static void
follow(const CoreCounts *before)
{
	Request		request = request_lookup(0);
	Start		start = tracker_start_of(followed);
	Job		   *job;

	/* Core moves the redo pointer just before it logs. */
	if (start.flags == 0 && log_checkpoints)
	{
		sleep_on_latch(EAGER_POLL_MS, wait_event_for(WAIT_WORKER_MAIN));
		start = tracker_start_of(followed);
	}

	job = job_begin(DRIVER_WORKER, NOT_OBSERVED, start.flags, &request);
	job->goes_on = goes_on;
	if (start.at != 0 || !checkpoint_lasts())
		job->record.write.started_at = job->forecast.progress.started_at = start.at;

	job_watch(job);
	if (job_may_work(job) && watch(job, true) && job_may_work(job))
		job_attempt(job, lead, job);
	(void) watch(job, false);

	if (job->flags == 0)
		job->flags = flags_since(before);
	tracker_settle(job);

	pgstat_report_stat(true);
	smgrdestroyall();
}

static void
on_exit_leave(int code, Datum arg)
{
	tracker_worker_leaves();
}

void
bulk_io_worker_main(Datum arg)
{
	CoreCounts	before;

	background_start(on_exit_leave);
	counters_set_role(WRITES_FOR_CHECKPOINTER);
	tracker_worker_arrives();
	before = core_counts();

	for (;;)
	{
		CoreCounts	counts = core_counts();
		XLogRecPtr	redo = GetRedoRecPtr();

		if ((redo != followed || core_naps()) && tracker_worker_claims(redo))
		{
			followed = redo;
			is_over = false;
			(void) FirstCallSinceLastCheckpoint();
			follow(&before);
		}
		else
		{
			before = counts;
			sleep_on_latch(IDLE_POLL_MS, wait_event_for(WAIT_WORKER_MAIN));
			process_interrupts();
		}
	}
}
