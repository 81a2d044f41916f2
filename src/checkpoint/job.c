/*
 * job.c
 *	  The extension's part in one checkpoint or restartpoint.
 *
 * A job writes buffers, drains the kernel's cache, shows its progress and ends
 * as a row of the history.  One pacer lasts through all of that, and the job
 * is its source: the schedule says how far along it should be, and the
 * forecast tells people.  What starts a job, and what else belongs to the
 * checkpoint, is its driver's affair: hooked.c with the core patch, and
 * follower.c and command.c without it.
 *
 * A driver begins the job, writes in one or more passes, drains, and finishes
 * it.  Between writes the pacer calls back into this file: steer() turns the
 * work done so far into a position for the schedule, and interrupts() lets the
 * process see to its other duties and lets the driver stop the work.  A job
 * that is turned off hands the checkpoint over to core, and goes on watching.
 *
 * Things can go wrong in two ways.  A shortage of memory or descriptors hands the
 * checkpoint over to core too, and the job still gets its row.  An error passes
 * through to the driver's process.  The job is registered with the resource owner,
 * whose release then frees its memory and clears its progress.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/worker.h"
#include "checkpoint/job.h"
#include "checkpoint/stagger.h"
#include "deadline/estimate.h"
#include "deadline/state.h"
#include "engine/dirty_files.h"
#include "server/compat.h"
#include "server/processes.h"
#include "stats/history.h"
#include "utils/timestamp.h"

#define CAUSE_RECOVERY_TIME "recovery_time"

/* Static, so that a checkpoint gets its row even when there is no memory. */
static Job	only_job;
static Job *running;
static MemoryContext memory;

static void release_failed(Datum arg);

/* Tells us of any error while the job lasts, in core's parts too. */
static const ResourceOwnerDesc job_resource = {
	.name = "bulk_io checkpoint",
	.release_phase = RESOURCE_RELEASE_AFTER_LOCKS,
	.release_priority = RELEASE_PRIO_LAST,
	.ReleaseResource = release_failed,
};

void
job_init(void)
{
	memory = AllocSetContextCreate(TopMemoryContext, "bulk_io checkpoint", ALLOCSET_DEFAULT_SIZES);
}

Job *
job_running(void)
{
	return running;
}

void
job_hide_progress(void)
{
	if (running != NULL && !running->is_hidden)
	{
		const Progress idle = {.phase = PHASE_IDLE,.is_sessions = running->driver == DRIVER_COMMAND};

		progress_publish(&idle);
		running->is_hidden = true;
	}
}

static void
free_memory(Job *job)
{
	/* FATAL gets here without unwinding. */
	if (CurrentMemoryContext == memory)
		MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextReset(memory);
	job->breakdown = job->pipeline.breakdown = NULL;
}

static void
forget_running(void)
{
	job_hide_progress();
	pacer_pause(&running->pacer);
	free_memory(running);
	running = NULL;
}

/*
 * The resource owner calls this for a job that an error or an exit has cut
 * short.  Only in the checkpointer does that mean a failed checkpoint.
 */
static void
release_failed(Datum arg)
{
	/* The checkpoint outlives any other driver's error. */
	if (running->driver == DRIVER_CORE)
		history_count_failed_checkpoint();
	forget_running();
}

static const char *
kind_of(int flags, bool restartpoint)
{
	if (restartpoint)
		return "restartpoint";
	if (flags & CHECKPOINT_END_OF_RECOVERY)
		return "end-of-recovery";
	return flags & CHECKPOINT_IS_SHUTDOWN ? "shutdown" : "checkpoint";
}

/*
 * Several requests can merge into one checkpoint, and the most pressing gives
 * it its cause.  Returns an empty string if the flags are unknown.
 */
static const char *
cause_of(int flags, bool is_statement)
{
	int			unhurried = flags & ~CHECKPOINT_IMMEDIATE;

	if (CHECKPOINT_IS_OFFLINE(flags))
		return kind_of(flags, false);
	if (is_statement)
		return "manual";

	/*
	 * Only the keeper asks with so few flags.  It may have reloaded before
	 * us.
	 */
	if ((unhurried == CHECKPOINT_REQUESTED && (max_recovery_time > 0 || deadline_state(DEADLINE_RECOVERY).estimate > 0)) ||
		(unhurried == (CHECKPOINT_REQUESTED | CHECKPOINT_FORCE) && deadline_has_forced()))
		return CAUSE_RECOVERY_TIME;
	if (flags & (CHECKPOINT_FORCE | CHECKPOINT_WAIT))
		return "request";
	if (flags & CHECKPOINT_CAUSE_XLOG)
		return "wal";
	if (flags & CHECKPOINT_CAUSE_TIME)
		return "time";
	return flags != 0 ? "request" : "";
}

void
job_name_record(WriteRecord *record, int flags, bool restartpoint, bool is_statement)
{
	strlcpy(record->kind, kind_of(flags, restartpoint), sizeof(record->kind));
	strlcpy(record->cause, cause_of(flags, is_statement), sizeof(record->cause));
}

void
job_blank_record(CheckpointRecord *record)
{
	const Histogram empty = {0};

	memset(record, 0, sizeof(*record));
	record_start(&record->write, "", "");
	record->write.buffers_planned = record->write.buffers_left_to_core = NOT_OBSERVED;
	record->files_synced = record->wal_bytes = record->wal_fpi = record->backend_writes = NOT_OBSERVED;
	record->sync_time = NOT_OBSERVED;
	record->sync_latency = histogram_summarize(&empty);
	record->pace = unobserved_pace;
	strlcpy(record->sync_engine, "core", sizeof(record->sync_engine));
	if (stagger_objection() != NULL)
		strlcpy(record->not_staggered, stagger_objection(), sizeof(record->not_staggered));
}

static Position
position_of(const Job *job)
{
	const Pass *pass = &job->pass;
	Position	position = {.buffers = job->pipeline.done,.written = pass->to};

	position.is_syncing = job->forecast.progress.phase == PHASE_SYNCING;
	if (position.is_syncing)
		position.drained = job->drain.share_done;
	else if (pass->is_written)
		position.between_groups = true;
	else
		position.written = pass->from + (pass->to - pass->from) * (double) (position.buffers - pass->first) / Max(pass->count, 1);
	return position;
}

/*
 * The pacer's "steer" callback.  Returns the sleep that the schedule asks
 * for, and keeps the published progress up to date.
 */
static double
steer(Pacer *pacer, bool throttled)
{
	Forecast   *forecast = &running->forecast;
	Position	position = position_of(running);
	double		delay = schedule_steer(&running->schedule, pacer, &position, throttled);
	double		now = clock_ms();

	throttled &= !pacer->exceeds_ceilings;
	if (!throttled && delay == 0 && position.buffers > 0 && !forecast_is_due(forecast, now))
		return 0;

	if (throttled)
		forecast->progress.limited_by = BRAKE_CEILING;
	else
		forecast->progress.limited_by = delay > 0 ? BRAKE_SCHEDULE : pacer_brake(pacer, now);
	if (!position.is_syncing)
	{
		forecast->progress.buffers_done = position.buffers;
		forecast_estimate(forecast, &running->pipeline, position.written, running->pass.to < 1);
	}
	forecast_publish(forecast);
	return delay;
}

/* Why the job must hand its checkpoint over to core, or NULL. */
static const char *
reason_to_hand_over(const Job *job)
{
	if (job->shortage != NULL)
		return job->shortage;

	/* The pacer may have seen the switch off, though it is on again. */
	if (!extension_is_enabled() || (job->pacer.stopped && !job->driver_has_stopped))
		return FALLBACK_DISABLED;

	/* A session learns of a reload from the others. */
	if (job->driver != DRIVER_COMMAND)
		options_publish_servers();
	if (!job->request.options.has_own_elevator && options_elevator_went_off(job->settings_loaded))
		return "\"bulk_io.elevator\" was turned off.";
	return NULL;
}

bool
job_may_work(Job *job)
{
	const char *reason;

	if (job->request.options.settings.elevator == NULL || job->is_handed_over)
		return false;
	reason = reason_to_hand_over(job);
	if (reason == NULL)
		return true;

	record_fallback(&job->record.write, reason);
	job->is_handed_over = job->pacer.stopped = true;
	return false;
}

static void
ask_driver(Job *job)
{
	if (job_may_work(job))
		job->pacer.stopped = job->driver_has_stopped = job->goes_on != NULL && !job->goes_on(job);
}

static void
interrupts(Pacer *pacer, bool slept)
{
	Position	position = position_of(running);

	ask_driver(running);
	if (!running->in_fsyncs)
		schedule_interrupts(&running->schedule, pacer, &position, slept);
}

static const PacerSource job_source = {.class = CLASS_DEADLINE,.traffic = TRAFFIC_CHECKPOINT,.steer = steer,.interrupts = interrupts};

/*
 * The bytes of WAL from the last completed checkpoint's redo pointer to this
 * one's.  A command's checkpoint has no redo pointer yet, so the current
 * position stands in for it.
 */
static int64
wal_covered(Driver driver)
{
	XLogRecPtr	previous_redo;
	TimeLineID	timeline;

	GetOldestRestartPoint(&previous_redo, &timeline);
	return (int64) ((driver == DRIVER_COMMAND ? wal_position() : GetRedoRecPtr()) - previous_redo);
}

/* Index builds bypass the pool, but log as much as they write. */
static int64
left_by_others(const Job *job)
{
	return dirty_files_written() + job->record.wal_bytes / BLCKSZ;
}

void
job_give_up(Job *job)
{
	if (job->shortage == NULL)
		job->shortage = shortage_take();
	(void) job_may_work(job);
}

static void
begin_statistics(void *arg)
{
	Job		   *job = arg;

	interval_count(&job->readings, &job->record);
	job->breakdown = breakdown_create();
	if (job->breakdown == NULL)
		job->shortage = shortage_take();
}

void
job_run_step(Job *job, void (*step) (void *arg), void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);

	step(arg);
	MemoryContextSwitchTo(caller);
}

Job *
job_begin(Driver driver, int64 planned, int flags, const Request *request)
{
	bool		restartpoint = RecoveryInProgress() && !(flags & CHECKPOINT_END_OF_RECOVERY);
	Progress   *progress;
	WriteRecord *record;
	Job		   *job = &only_job;

	ResourceOwnerEnlarge(CurrentResourceOwner);
	(void) shortage_take();
	memset(job, 0, sizeof(*job));
	running = job;
	job->driver = driver;
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(job), &job_resource);

	job->flags = flags;
	job->request = *request;
	job->settings_loaded = PgReloadTime;

	progress = &job->forecast.progress;
	progress->is_sessions = driver == DRIVER_COMMAND;
	progress->kind = kind_of(flags, restartpoint);
	progress->cause = cause_of(flags, request->is_statement);
	progress->elevator = ELEVATOR_OFF;
	progress->requested_by = request->pid != 0 ? request->pid : NOT_OBSERVED;
	progress->started_at = driver == DRIVER_CORE ? CheckpointStats.ckpt_start_t : GetCurrentTimestamp();
	progress->buffers_total = planned;

	job_blank_record(&job->record);
	record = &job->record.write;
	job_name_record(record, flags, restartpoint, request->is_statement);
	record->requested_by = progress->requested_by;
	job->record.requester = request->requester;
	record->started_at = progress->started_at;
	record->buffers_planned = record->buffers_left_to_core = planned;
	job->record.wal_bytes = wal_covered(driver);

	job->left_by_others = left_by_others(job);
	job->readings = interval_measure(&job->record);

	job->pacer.source = &job_source;
	schedule_begin(&job->schedule, &job->pacer, flags, progress->kind, &job->request);
	forecast_begin(&job->forecast, &job->schedule);
	job_run_step(job, begin_statistics, job);
	return job;
}

void
job_watch(Job *job)
{
	Progress   *progress = &job->forecast.progress;

	pacer_pause(&job->pacer);
	progress->elevator = ELEVATOR_OFF;
	progress->buffers_done = NOT_OBSERVED;
	progress->due_at = progress->estimated_finish = 0;
	forecast_enter(&job->forecast, PHASE_WRITING);
}

void
job_begin_writing(Job *job, Dirt dirt)
{
	Pipeline   *pipeline = &job->pipeline;
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.dirt = dirt,
		.runs_checkpoint = job->driver == DRIVER_CORE,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = &checkpoint_flush_after,
	};

	pipeline->settings = job->request.options.settings;
	pipeline->pacer = job->drain.pacer = &job->pacer;
	pipeline->record = &job->record.write;
	pipeline->breakdown = job->breakdown;
	pipeline->may_give_up = true;
	pipeline->ahead_of_core = job->driver == DRIVER_WORKER;

	if (checkpoint_flush_after == 0)
		job->cached += pipeline->record->buffers_planned;

	/*
	 * Here a plug-in's error would be fatal, or keep the server from
	 * starting.
	 */
	if (CHECKPOINT_IS_OFFLINE(job->flags) && !elevator_is_builtin(pipeline->settings.elevator))
	{
		pipeline->settings.elevator = DEFAULT_ELEVATOR;
		record_fallback(pipeline->record, "Only built-in elevators run at shutdown and at the end of recovery.");
	}

	job->has_written = true;
	job->forecast.progress.elevator = pipeline->settings.elevator->name;
	pipeline_begin(pipeline, options);
}

void
job_leave_time(Job *job)
{
	if (enableFsync && (job->pacer.exemption == NULL || has_ceiling(&job->pacer.rates)))
		schedule_end_early(&job->schedule, job->record.write.buffers_planned, engine_files_are_direct() ? 0 : job->cached + dirty_files_written());
}

void
job_write(Job *job, PoolScan *scan, BulkIOEntry *entries, int capacity, double from, double to)
{
	Pipeline   *pipeline = &job->pipeline;
	Progress   *progress = &job->forecast.progress;
	PoolScan	whole = scan_pool(scan->dirt);
	int			in_all_slots = scan->slots != 0 ? scan_count(&whole) : 0;
	Pass		pass = {.first = pipeline->done,.from = from,.to = to};

	forecast_enter(&job->forecast, PHASE_SORTING);
	pass.count = pipeline_plan(pipeline, scan, entries, capacity);

	progress->elevator = pipeline->settings.elevator->name;
	progress->buffers_done = pipeline->done;
	progress->buffers_total = pipeline->done + Max(pass.count, in_all_slots);
	job->pass = pass;
	forecast_enter(&job->forecast, PHASE_WRITING);
	INJECTION_POINT("bulk-io-checkpoint-planned", NULL);
	pipeline_write(pipeline, entries, pass.count);
	if (!writer_is_active())
		job_give_up(job);

	pipeline->record->buffers_left_to_core = scan_recount(scan, entries, pass.count);
}

void
job_end_writing(Job *job)
{
	pipeline_end(&job->pipeline);
	job->forecast.progress.limited_by = BRAKE_DISK;
	forecast_enter(&job->forecast, PHASE_SYNCING);
	ask_driver(job);
	if (job->is_handed_over)
		job_watch(job);
}

void
job_drain(Job *job, const FileTag *tags, int count)
{
	double		start = worker_clock_ms();
	double		slept = pacer_sleep_time(&job->pacer);

	job->drain.plausible = job->cached + left_by_others(job);
	if (!engine_files_are_direct())
		drain_files(&job->drain, tags, count);
	job->drain_time += worker_clock_ms() - start - (pacer_sleep_time(&job->pacer) - slept);

	/* A checkpoint that is stuck in an fsync cannot say so. */
	job->forecast.progress.limited_by = BRAKE_DISK;
	forecast_publish(&job->forecast);
}

static void
end(Job *job)
{
	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(job), &job_resource);
	forget_running();
}

/*
 * Have the disk's costs learn from a checkpoint that ran at full speed.  Time
 * spent yielding counts, as the next one will yield too.  One that slept would
 * look too cheap, since the disk works meanwhile.  One whose fsyncs may have
 * gone on what others left in the kernel's cache would look too dear.
 */
static void
measure_disk(const Job *job)
{
	const WriteRecord *write = &job->record.write;
	int64		drained = Max(job->drain.blocks - job->cached, 0);
	int64		drained_runs = job->drain.requests * drained / Max(job->drain.blocks, 1);
	int64		pages = write->counts.buffers + drained;
	Terms		work = disk_work((double) pages, (double) (write->counts.writes - write->counts.sequential_writes + drained_runs));
	Measurement measurement = pacer_measurement(&job->pacer, work, (double) (write->finished_at - write->started_at) / 1000);
	bool		ran_freely = job->pacer.waited[BRAKE_SCHEDULE] == 0 && job->pacer.waited[BRAKE_CEILING] == 0 &&
		job->driver != DRIVER_WORKER && !CHECKPOINT_IS_OFFLINE(job->flags);
	bool		is_its_own = !job->is_handed_over && write->buffers_left_to_core < write->counts.buffers / 2 &&
		(job->left_by_others <= 2 * pages || write->write_time > measurement.time / 2);

	if (enableFsync && ran_freely && is_its_own)
		estimate_learn_checkpoint(&measurement);
}

void
job_finish(Job *job)
{
	CheckpointRecord *record = &job->record;
	PaceRecord *pace = &record->pace;

	interval_close(&job->readings, record);
	if (job->has_written)
	{
		pacer_end(&job->pacer, &pace->waits);
		record->write.sleep_time = pacer_sleep_time(&job->pacer);
		measure_disk(job);
		if (!job->drain.is_blind)
			pace->bytes_drained = job->drain.blocks * BLCKSZ;
		if (job->schedule.ceiling_exceeded != NULL)
			strlcpy(pace->ceiling_exceeded, job->schedule.ceiling_exceeded, sizeof(pace->ceiling_exceeded));
	}
	if (strcmp(record->write.cause, CAUSE_RECOVERY_TIME) == 0)
		deadline_charge(DEADLINE_RECOVERY, record->write.counts.buffers + Max(record->write.buffers_left_to_core, 0), 1);
	record_fallback(&record->write, job->shortage != NULL ? job->shortage : shortage_take());
	history_add_checkpoint(record, job->breakdown != NULL ? breakdown_finish(job->breakdown, record) : NULL);
	end(job);
}

static void
record_as_flush(Job *job)
{
	FlushRecord flush = {.write = job->record.write,.relations = NOT_OBSERVED,.requester = job->record.requester};

	pacer_end(&job->pacer, &flush.waits);
	strlcpy(flush.write.kind, "flush", sizeof(flush.write.kind));
	strlcpy(flush.write.cause, "checkpoint", sizeof(flush.write.cause));
	flush.write.finished_at = GetCurrentTimestamp();
	flush.write.buffers_left_to_core = 0;
	if (flush.write.counts.buffers > 0)
		history_add_flush(&flush);
}

void
job_finish_as_flush(Job *job)
{
	record_as_flush(job);
	end(job);
}

void
job_record_interruption(void)
{
	if (running == NULL || !running->has_written)
		return;
	if (running->forecast.progress.phase != PHASE_SYNCING)
		pipeline_record_unfinished(&running->pipeline);
	record_as_flush(running);
}
