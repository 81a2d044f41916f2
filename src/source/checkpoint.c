/*
 * checkpoint.c
 *	  Checkpoints and restartpoints, from the first write to the finished record.
 *
 * Core calls in four times: to write the buffers, with each batch of files to
 * sync, after each fsync of its own, and when all is done.  One pacer lasts
 * through all of that.  It first governs the pipeline, then for each batch the
 * drain, and then how many of the batch's fsyncs overlap.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "base/clock.h"
#include "engine/aio_queue.h"
#include "engine/overlapped_sync.h"
#include "engine/writeback.h"
#include "pace/cached.h"
#include "pace/clients.h"
#include "source/checkpoint.h"
#include "source/forecast.h"
#include "source/stagger.h"
#include "stats/history.h"
#include "utils/injection_point.h"
#include "utils/timestamp.h"
#include "write/drain.h"

/* The entries being written, and their part of the writing, out of 0 to 1. */
typedef struct Pass
{
	int64		first;
	int			count;
	double		from;
	double		to;
	bool		is_written;
} Pass;

typedef struct Checkpoint
{
	MemoryContext memory;
	int			flags;
	Request		request;
	Timetable	timetable;
	Forecast	forecast;
	Pacer		pacer;
	Pipeline	pipeline;
	Pass		pass;
	double		yielded_in_writing;
	int64		cached;			/* blocks that the drain is expected to find */
	Drain		drain;
	bool		in_fsyncs;		/* so no sync request may be absorbed */
	Breakdown  *breakdown;
	CheckpointRecord record;
	Waits		commits;		/* as this checkpoint began */

	/* pg_stat_wal as this checkpoint began. */
	int64		wal_fpi;
	TimestampTz wal_stats_reset;
} Checkpoint;

/* One for every buffer, reserved at start-up. */
static BulkIOEntry *entries;

/* Stays NULL if a library loaded after us has taken bulk_io_hook away. */
static Checkpoint *running;

/* Of the last checkpoint that this process completed. */
static int64 last_wal_fpi = NOT_OBSERVED;
static TimestampTz last_wal_stats_reset;
static Waits last_commits;

static void release_failed(Datum arg);

/* Tells us of an error from the write phase on, in core's parts too. */
static const ResourceOwnerDesc checkpoint_resource = {
	.name = "bulk_io checkpoint",
	.release_phase = RESOURCE_RELEASE_AFTER_LOCKS,
	.release_priority = RELEASE_PRIO_LAST,
	.ReleaseResource = release_failed,
};

static Size
entries_size(void)
{
	return mul_size(NBuffers, sizeof(BulkIOEntry));
}

void
checkpoint_shmem_request(void)
{
	RequestAddinShmemSpace(entries_size());
}

void
checkpoint_shmem_init(void)
{
	bool		found;

	entries = ShmemInitStruct("bulk_io checkpoint entries", entries_size(), &found);
}

static void
forget_running(void)
{
	const Progress idle = {.phase = PHASE_IDLE};

	progress_publish(&idle);

	/* FATAL gets here without unwinding. */
	if (CurrentMemoryContext == running->memory)
		MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(running->memory);
	running = NULL;
}

static void
release_failed(Datum arg)
{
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

/* Requests can merge into one checkpoint; the most pressing names it. */
static const char *
cause_of(int flags, const Request *request)
{
	if (CHECKPOINT_IS_OFFLINE(flags))
		return kind_of(flags, false);
	if (request->is_statement)
		return "manual";
	if (flags & (CHECKPOINT_FORCE | CHECKPOINT_WAIT))
		return "request";
	if (flags & CHECKPOINT_CAUSE_XLOG)
		return "wal";
	return flags & CHECKPOINT_CAUSE_TIME ? "time" : "request";
}

/* Between the last completed checkpoint's redo pointer and this one's. */
static void
measure_wal(void)
{
	CheckpointRecord *record = &running->record;
	XLogRecPtr	previous_redo;
	TimeLineID	timeline;
	const PgStat_WalStats *stats;

	GetOldestRestartPoint(&previous_redo, &timeline);
	record->wal_bytes = (int64) (GetRedoRecPtr() - previous_redo);
	record->wal_fpi = running->wal_fpi = NOT_OBSERVED;

	/* Replay counts no images. */
	if (RecoveryInProgress())
		return;

	pgstat_clear_snapshot();
	stats = pgstat_fetch_stat_wal();
	running->wal_fpi = stats->wal_counters.wal_fpi;
	running->wal_stats_reset = stats->stat_reset_timestamp;
	if (last_wal_fpi != NOT_OBSERVED && last_wal_stats_reset == running->wal_stats_reset)
		record->wal_fpi = running->wal_fpi - last_wal_fpi;
}

static double
mean_latency(const Waits *from, const Waits *to)
{
	return to->ended > from->ended ? (to->time - from->time) / (to->ended - from->ended) : NOT_OBSERVED;
}

static Position
position_now(void)
{
	const Pass *pass = &running->pass;
	Position	position = {.buffers = running->pipeline.done,.written = pass->to};

	position.is_syncing = running->forecast.progress.phase == PHASE_SYNCING;
	if (position.is_syncing)
		position.drained = running->drain.share_done;
	else if (pass->is_written)
		position.between_groups = true;
	else
		position.written = pass->from + (pass->to - pass->from) * (double) (position.buffers - pass->first) / Max(pass->count, 1);
	return position;
}

static double
steer(Pacer *pacer, bool throttled)
{
	Forecast   *forecast = &running->forecast;
	Position	position = position_now();
	double		delay = timetable_steer(&running->timetable, pacer, &position, throttled);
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

static void
chores(Pacer *pacer, bool slept)
{
	Position	position = position_now();

	if (!running->in_fsyncs)
		timetable_chores(&running->timetable, pacer, &position, slept);
}

static const PacerSource checkpoint_source = {.steer = steer,.chores = chores};

/* Leaves the checkpoint's memory context current. */
static void
begin(int planned, int flags)
{
	MemoryContext memory;
	Progress   *progress;
	WriteRecord *record;

	ResourceOwnerEnlarge(CurrentResourceOwner);
	memory = AllocSetContextCreate(TopMemoryContext, "bulk_io checkpoint", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(memory);
	running = palloc0_object(Checkpoint);
	running->memory = memory;
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(running), &checkpoint_resource);

	running->flags = flags;
	running->request = request_lookup(flags);
	running->breakdown = breakdown_create();

	progress = &running->forecast.progress;
	progress->kind = kind_of(flags, RecoveryInProgress() && !(flags & CHECKPOINT_END_OF_RECOVERY));
	progress->cause = cause_of(flags, &running->request);
	progress->elevator = ELEVATOR_OFF;
	progress->requested_by = running->request.pid != 0 ? running->request.pid : NOT_OBSERVED;
	progress->started_at = CheckpointStats.ckpt_start_t;
	progress->buffers_total = planned;

	record = &running->record.write;
	record_start(record, progress->kind, progress->cause);
	record->requested_by = progress->requested_by;
	record->started_at = progress->started_at;
	record->buffers_planned = record->buffers_left_to_core = planned;
	strlcpy(running->record.sync_engine, "core", sizeof(running->record.sync_engine));
	if (stagger_objection() != NULL)
		strlcpy(running->record.not_staggered, stagger_objection(), sizeof(running->record.not_staggered));

	measure_wal();
	running->commits = clients_commits();
	(void) clients_take_longest_commit();
	running->record.pace = unobserved_pace;
	running->record.pace.commit_latency_before = mean_latency(&last_commits, &running->commits);

	running->pacer.source = &checkpoint_source;
	timetable_begin(&running->timetable, &running->pacer, flags, progress->kind, &running->request);
	forecast_begin(&running->forecast, &running->timetable);
}

/* Write the marked buffers of these slots, or of all, in this part of the schedule. */
static void
write_pass(Pipeline *pipeline, uint64 slots, double from, double to)
{
	PoolScan	scan = scan_pool(BM_CHECKPOINT_NEEDED);
	Progress   *progress = &running->forecast.progress;
	Pass		pass = {.first = pipeline->done,.from = from,.to = to};
	int			marked = slots != 0 ? scan_count(&scan) : 0;
	int			count;

	scan.slots = slots;
	forecast_enter(&running->forecast, PHASE_SORTING);
	count = pipeline_plan(pipeline, &scan, entries, NBuffers);

	progress->elevator = pipeline->settings.elevator->name;
	progress->buffers_done = pipeline->done;
	progress->buffers_total = pipeline->done + Max(count, marked);
	running->pass = pass;
	running->pass.count = count;
	forecast_enter(&running->forecast, PHASE_WRITING);
	INJECTION_POINT("bulk-io-checkpoint-planned", NULL);
	pipeline_write(pipeline, entries, count);

	pipeline->record->buffers_left_to_core = scan_recount(&scan, entries, count);
}

static void
write_in_groups(Pipeline *pipeline)
{
	PoolScan	scan = scan_pool(BM_CHECKPOINT_NEEDED);
	Group		group = {0};

	/* The first group alone would not show which relations are heaviest. */
	breakdown_plan(running->breakdown, entries, scan_collect(&scan, entries, NBuffers));

	for (;;)
	{
		stagger_raise_next(&group, pipeline->settings.partitions, timetable_is_hurried(&running->timetable));
		running->record.stagger_groups++;
		if (stagger_is_last(&group))
			break;
		write_pass(pipeline, group.slots, group.from, group.to);

		/* Sleep out the rest of the group's part, whatever the floor says. */
		running->pass.is_written = true;
		pacer_wait(&running->pacer);
	}

	/* This takes in the other forks too. */
	write_pass(pipeline, 0, group.from, group.to);
}

/* Not for staggered checkpoints, whose groups must cover the whole interval. */
static void
leave_time_to_yield(int64 planned)
{
	if (enableFsync && (running->pacer.yields || has_ceiling(&running->pacer.rates)))
		timetable_end_early(&running->timetable, planned, engine_files_are_direct() ? 0 : running->cached);
}

static void
write_marked_buffers(int64 cached)
{
	Pipeline   *pipeline = &running->pipeline;
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.for_checkpoint = true,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = &checkpoint_flush_after,
	};

	pipeline->settings = running->request.settings;
	pipeline->pacer = running->drain.pacer = &running->pacer;
	pipeline->record = &running->record.write;
	pipeline->breakdown = running->breakdown;

	running->cached = cached + (checkpoint_flush_after == 0 ? pipeline->record->buffers_planned : 0);

	/*
	 * Here a plug-in's error would be fatal, or keep the server from
	 * starting.
	 */
	if (CHECKPOINT_IS_OFFLINE(running->flags) && !elevator_is_builtin(pipeline->settings.elevator))
	{
		pipeline->settings.elevator = DEFAULT_ELEVATOR;
		record_fallback(pipeline->record, "Only built-in elevators run at shutdown and at the end of recovery.");
	}

	running->forecast.progress.elevator = pipeline->settings.elevator->name;
	pipeline_begin(pipeline, options);
	if (stagger_objection() == NULL)
		write_in_groups(pipeline);
	else
	{
		leave_time_to_yield(pipeline->record->buffers_planned);
		write_pass(pipeline, 0, 0, 1);
	}
	pipeline_end(pipeline);
	running->yielded_in_writing = running->pacer.waited[BRAKE_CLIENTS];
	running->forecast.progress.limited_by = BRAKE_DISK;
	forecast_enter(&running->forecast, PHASE_SYNCING);
}

bool
checkpoint_write(int planned, int flags)
{
	MemoryContext caller = CurrentMemoryContext;
	int64		cached;
	bool		ours;

	INJECTION_POINT("bulk-io-checkpoint-begin", NULL);
	begin(planned, flags);
	cached = cached_take();

	ours = running->request.settings.elevator != NULL;
	if (ours)
		write_marked_buffers(cached);
	else
	{
		running->forecast.progress.buffers_done = NOT_OBSERVED;
		forecast_enter(&running->forecast, PHASE_WRITING);
	}

	MemoryContextSwitchTo(caller);
	return ours;
}

/* A sleep with fsyncs in flight would count as part of their latency. */
static int
admit_fsync(double waited)
{
	Pacer	   *pacer = &running->pacer;
	bool		may_sleep = aio_queue_in_flight() == 0;

	pacer_note_sent(pacer, waited > 0 ? 1 : 0, waited);
	if (may_sleep)
		pacer_wait(pacer);
	else
		pacer_poll(pacer);
	return (int) Min(Max(pacer->depth, may_sleep ? 1 : 0), running->request.settings.queue_depth);
}

static void
overlap_fsyncs(const FileTag *tags, int64 *usecs, int count)
{
	CheckpointRecord *record = &running->record;
	const char *problem = aio_queue_open(running->request.settings.queue_depth);

	record_fallback(&record->write, problem);
	if (problem != NULL)
		return;

	/*
	 * Core will cancel the request of each file that we sync.  One absorbed
	 * after that file's fsync would be cancelled with it, and never served.
	 */
	running->in_fsyncs = true;
	overlapped_sync(tags, usecs, count, admit_fsync, checkpoint_file_synced);
	running->in_fsyncs = false;

	for (int i = 0; i < count; i++)
	{
		if (usecs[i] >= 0)
			strlcpy(record->sync_engine, libaio_engine.name, sizeof(record->sync_engine));
	}
	INJECTION_POINT("bulk-io-after-sync", NULL);
}

void
checkpoint_sync(const FileTag *tags, int64 *usecs, int count)
{
	const Settings *chosen;

	if (running == NULL)
		return;
	chosen = &running->request.settings;

	if (running->forecast.progress.phase != PHASE_SYNCING)
		forecast_enter(&running->forecast, PHASE_SYNCING);
	INJECTION_POINT("bulk-io-before-sync", NULL);
	if (chosen->elevator == NULL)
		return;

	/* Index builds bypass the pool, but log as much as they write. */
	running->drain.plausible = running->cached + cached_peek() + running->record.wal_bytes / BLCKSZ;
	if (!engine_files_are_direct())
		drain_files(&running->drain, tags, count);

	/* A checkpoint that is stuck in an fsync cannot say so. */
	running->forecast.progress.limited_by = BRAKE_DISK;
	forecast_publish(&running->forecast);

	if (chosen->engine == ENGINE_AUTO || chosen->engine == ENGINE_LIBAIO)
		overlap_fsyncs(tags, usecs, count);
}

void
checkpoint_file_synced(const FileTag *tag, const char *path, uint64 usecs)
{
	writeback_confirm_sync(tag);
	if (running == NULL)
		return;
	breakdown_add_sync(running->breakdown, tag, path, (double) usecs / 1000);
	running->forecast.progress.files_synced++;
	forecast_publish(&running->forecast);
}

/* Sleeps in the sync phase move from sync_time to sleep_time, so that the times add up. */
static void
record_pace(CheckpointRecord *record)
{
	PaceRecord *pace = &record->pace;

	last_commits = clients_commits();
	pace->commit_latency_during = mean_latency(&running->commits, &last_commits);
	if (pace->commit_latency_during != NOT_OBSERVED)
		pace->commit_latency_max = clients_take_longest_commit();
	if (running->request.settings.elevator == NULL)
		return;

	pacer_end(&running->pacer, &pace->waits);
	record->sync_time = Max(record->sync_time - (pacer_sleep_time(&running->pacer) - record->write.sleep_time), 0);
	record->write.sleep_time = pacer_sleep_time(&running->pacer);

	if (!running->drain.is_blind)
		pace->bytes_drained = running->drain.blocks * BLCKSZ;
	if (running->timetable.ceiling_exceeded != NULL)
		strlcpy(pace->ceiling_exceeded, running->timetable.ceiling_exceeded, sizeof(pace->ceiling_exceeded));
}

void
checkpoint_done(bool restartpoint)
{
	CheckpointRecord *record;

	if (running == NULL)
		return;
	record = &running->record;

	/* A promotion may have made the first guess wrong. */
	strlcpy(record->write.kind, kind_of(running->flags, restartpoint), sizeof(record->write.kind));
	record->write.finished_at = CheckpointStats.ckpt_end_t;
	record->sync_time = (double) (CheckpointStats.ckpt_sync_end_t - CheckpointStats.ckpt_sync_t) / 1000;
	record->files_synced = CheckpointStats.ckpt_sync_rels;
	record_pace(record);
	history_add_checkpoint(record, breakdown_finish(running->breakdown, record), running->yielded_in_writing);

	last_wal_fpi = running->wal_fpi;
	last_wal_stats_reset = running->wal_stats_reset;

	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(running), &checkpoint_resource);
	forget_running();
}
