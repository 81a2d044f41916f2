/*
 * estimate.c
 *	  How long a fast stop, or a recovery from a crash, would take now.
 *
 * A stop writes the dirty buffers, syncs the changed files with what the kernel
 * holds of them, and recycles WAL.
 *
 * A recovery has three parts.  It syncs every file of the data directory, and with
 * that the kernel's cache.  It replays the WAL.  Then, except on a standby, it makes
 * a checkpoint of all the pages that it has touched.  Each real recovery corrects
 * the three apart, by comparing their times with the model's for the same WAL.
 * What is dropped, created or copied has its own costs, which are not learnt.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "common/file_utils.h"
#include "deadline/costly.h"
#include "deadline/costs.h"
#include "deadline/estimate.h"
#include "deadline/replay.h"
#include "deadline/state.h"
#include "deadline/wal_sample.h"
#include "engine/dirty_files.h"

/* Processes starting or ending, and the like. */
#define BASE_MS 150

/* Syncing a changed file commits the journal, and renaming a segment does so too. */
#define REQUESTS_PER_FILE 2
#define REQUESTS_PER_SEGMENT 6
#define SYNCS_PER_SEGMENT 3

/* Beside the relations' files. */
#define OTHER_FILES 64

/* A time of this length moves a cost halfway. */
#define HALF_WEIGHT_MS 100
#define DISK_HALF_WEIGHT_MS 400
#define LEAST_DISK_WEIGHT 0.3

/* A checkpoint of this size moves a cost halfway. */
#define HALF_WEIGHT_PAGES 2048

/* The most by which clients are taken to slow the keeper's batches down. */
#define CLIENTS_SLOWDOWN 2

static double
time_to_recycle(const Costs *costs, double segments)
{
	return segments * (REQUESTS_PER_SEGMENT * costs->disk.of[DISK_REQUESTS] + SYNCS_PER_SEGMENT * costs->file_sync);
}

static double
time_to_sync(const Costs *costs, double changed_files)
{
	return enableFsync ? changed_files * (REQUESTS_PER_FILE * costs->disk.of[DISK_REQUESTS] + costs->file_sync) : 0;
}

/* A recovery removes each unlogged relation's files, and copies and syncs an empty one. */
static double
time_to_reset(const Costs *costs, int unlogged)
{
	return unlogged * (2 * FILE_RECORD_MS + (enableFsync ? costs->file_sync : 0));
}

static Estimate
begin_with_cache(const Costs *costs, const FileTotals *cache)
{
	Estimate	estimate = {.fixed = BASE_MS,.disk_work = disk_work(cache->cached_pages, cache->cached_runs)};

	estimate.cached = model_time(&costs->disk, &estimate.disk_work);
	return estimate;
}

Estimate
estimate_shutdown(const Backlog *backlog)
{
	Costs		costs = costs_read();
	FileTotals	cache = dirty_files_totals();
	Estimate	estimate = begin_with_cache(&costs, &cache);

	if (enableFsync)
	{
		estimate.files = cache.changed;
		estimate.fixed += time_to_sync(&costs, cache.changed) + time_to_recycle(&costs, wal_to_replay() / wal_segment_size);
	}
	terms_add(&estimate.disk_work, &backlog->work, 1);
	estimate.total = estimate.fixed + model_time(&costs.disk, &estimate.disk_work);
	return estimate;
}

static int
files_synced_at_start(const FileTotals *cache)
{
	return enableFsync && recovery_init_sync_method == DATA_DIR_SYNC_METHOD_FSYNC ? cache->files + OTHER_FILES : 0;
}

static double
weight_of(double observed, double predicted)
{
	double		time = Max(observed, predicted);

	return time / (time + HALF_WEIGHT_MS);
}

/*
 * Nobody knows what the kernel's cache held at the crash, beyond that it was no
 * more than had left the pool.  So the cost moves only as far as it must.
 */
static void
learn_sync(Costs *costs, const CrashRecovery *crash, int files)
{
	const Terms *pages = &crash->work.closing;
	double		time = Max(crash->sync_time - BASE_MS / 2.0, 1);
	double		cache = Max(model_time(&costs->disk, pages) * crash->work.spilled,
							costs->disk.of[DISK_FURTHER_PAGES] * pages->of[DISK_FURTHER_PAGES]);

	if (files > 0)
		costs->file_sync = Min(Max(costs->file_sync, (time - cache * costs->closing_factor) / files), time / files);
}

/* The factor is for the model's own errors, and must not take in those of an unmeasured disk. */
static void
learn_closing(Costs *costs, const CrashRecovery *crash, const FileTotals *cache)
{
	double		for_files = time_to_sync(costs, Max(cache->changed, crash->work.file_records)) + time_to_reset(costs, cache->init_forks);
	double		time = crash->closing_time - BASE_MS / 2.0 - time_to_recycle(costs, crash->segments) - for_files;
	double		predicted = model_time(&costs->disk, &crash->work.closing) * costs->closing_factor;

	/*
	 * Where the model expects next to nothing, or less than for the files,
	 * the time is for something else.
	 */
	if (predicted < Max(HALF_WEIGHT_MS, for_files))
		return;
	time = Max(time, crash->closing_time / 4);
	costs->has_timed_closing = true;
	if (costs->disk_is_measured)
		costs->closing_factor *= pow(time / predicted, weight_of(time, predicted));
	else
	{
		Measurement closing = {crash->work.closing, time};

		governor_learn(&closing, weight_of(time, predicted));
		costs->disk = governor_costs();
	}
}

static void
learn_from_crash(const CrashRecovery *crash)
{
	FileTotals	cache = dirty_files_totals();
	Costs		costs = costs_begin_change();
	double		predicted = model_time(&costs.replay, &crash->work.replay);

	if (predicted >= HALF_WEIGHT_MS / 4.0)
		model_learn(&costs.replay, &crash->work.replay, crash->replay_time, weight_of(crash->replay_time, predicted));
	learn_closing(&costs, crash, &cache);

	/* A dropped relation keeps a file until the next checkpoint. */
	cache.files += (int) crash->dropped;
	learn_sync(&costs, crash, files_synced_at_start(&cache));
	costs_end_change(&costs);
}

void
estimate_learn_replay(void)
{
	CrashRecovery crash;
	Terms		amounts;
	double		time = replay_take_streamed(&amounts);

	if (time > 0)
	{
		Costs		costs = costs_begin_change();

		model_learn(&costs.replay, &amounts, time, weight_of(time, model_time(&costs.replay, &amounts)));
		costs_end_change(&costs);
	}
	if (replay_take_crash(&crash))
		learn_from_crash(&crash);
}

/*
 * The first measure replaces the disk's costs outright.  It was made beside clients,
 * which a closing checkpoint does not have.  So if a real one has been timed, the
 * closing factor takes back as much of the change as clients can explain.
 */
double
estimate_learn_disk(const Measurement *batch)
{
	double		time = batch->time;
	Costs		costs = costs_begin_change();
	double		predicted = model_time(&costs.disk, &batch->work);
	double		weight = Max(time / (time + DISK_HALF_WEIGHT_MS), LEAST_DISK_WEIGHT);

	if (!costs.disk_is_measured && costs.has_timed_closing && time > predicted)
		costs.closing_factor /= Min(time / predicted, CLIENTS_SLOWDOWN);
	governor_learn(batch, costs.disk_is_measured ? weight : 1);
	costs.disk_is_measured = true;
	costs_end_change(&costs);
	return time / predicted;
}

/*
 * Under a limit the disk is measured for that, and a checkpoint's time, which
 * includes whatever the kernel held, would only disturb it.
 */
void
estimate_learn_checkpoint(const Measurement *checkpoint)
{
	double		pages = checkpoint->work.of[DISK_REQUESTS] + checkpoint->work.of[DISK_FURTHER_PAGES];
	Costs		costs;

	if (deadline_is_set() || pages < FEWEST_MEASURED_PAGES)
		return;
	costs = costs_begin_change();
	governor_learn(checkpoint, pages / (pages + HALF_WEIGHT_PAGES));

	/* So that the first batch under a limit replaces this. */
	costs.disk_is_measured = false;
	costs_end_change(&costs);
}

Estimate
estimate_recovery(void)
{
	RecoveryWork work = wal_sample();
	CostlyWork	costly = costly_work();
	FileTotals	cache = dirty_files_totals();
	bool		is_primary = !RecoveryInProgress();

	/*
	 * On a primary, these files stay until the next checkpoint, but no
	 * longer.
	 */
	int			dropped = is_primary ? (int) Min(costly.dropped, cache.changed) : 0;
	Estimate	estimate;
	Costs		costs;

	estimate_learn_replay();
	costs = costs_read();
	estimate = begin_with_cache(&costs, &cache);
	estimate.files = files_synced_at_start(&cache);
	estimate.costly = costly.time + work.file_records * FILE_RECORD_MS;
	if (estimate.files > 0)
	{
		estimate.files -= dropped;
		estimate.costly += dropped * costs.file_sync;
	}
	estimate.copying = costly.copying;
	estimate.unlogged = is_primary ? time_to_reset(&costs, cache.init_forks) : 0;
	estimate.fixed += estimate.files * costs.file_sync + estimate.unlogged;
	estimate.total = estimate.fixed + estimate.cached + model_time(&costs.replay, &work.replay);

	if (is_primary)
	{
		/*
		 * The closing checkpoint syncs each file that replay has changed. The
		 * list also has those that the last checkpoint wrote, for which there
		 * may be no record.
		 */
		double		pages = work.closing.of[DISK_REQUESTS] + work.closing.of[DISK_FURTHER_PAGES];

		estimate.costly += time_to_sync(&costs, Min(cache.changed - dropped, work.file_records + pages));
		terms_add(&estimate.disk_work, &work.closing, 1);
		estimate.total += model_time(&costs.disk, &work.closing) * costs.closing_factor +
			time_to_recycle(&costs, wal_to_replay() / wal_segment_size);
	}
	estimate.total += estimate.costly;
	return estimate;
}
