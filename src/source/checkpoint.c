/*
 * checkpoint.c
 *	  Checkpoints and restartpoints, from the first write to the finished record.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "engine/aio_queue.h"
#include "engine/overlapped_sync.h"
#include "source/checkpoint.h"
#include "source/schedule.h"
#include "source/stagger.h"
#include "stats/history.h"
#include "utils/injection_point.h"
#include "utils/timestamp.h"

typedef struct Checkpoint
{
	MemoryContext memory;
	int			flags;
	Request		request;
	Progress	progress;
	Breakdown  *breakdown;
	CheckpointRecord record;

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

	progress = &running->progress;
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
	schedule_begin(flags, &running->request, progress);
}

/* Write the marked buffers of these slots, or of all, in this part of the schedule. */
static void
write_pass(Pipeline *pipeline, uint64 slots, double from, double to)
{
	PoolScan	scan = scan_pool(BM_CHECKPOINT_NEEDED);
	int			marked = slots != 0 ? scan_count(&scan) : 0;
	int			count;

	scan.slots = slots;
	schedule_enter(PHASE_SORTING);
	count = pipeline_plan(pipeline, &scan, entries, NBuffers);

	running->progress.elevator = pipeline->settings.elevator->name;
	running->progress.buffers_total = pipeline->done + Max(count, marked);
	schedule_pass(pipeline, count, from, to);
	schedule_enter(PHASE_WRITING);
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
		stagger_raise_next(&group, pipeline->settings.partitions, schedule_is_hurried());
		running->record.stagger_groups++;
		if (stagger_is_last(&group))
			break;
		write_pass(pipeline, group.slots, group.from, group.to);
		schedule_finish_pass(pipeline);
	}

	/* This takes in the other forks too. */
	write_pass(pipeline, 0, group.from, group.to);
}

static void
write_marked_buffers(void)
{
	Pipeline	pipeline = {
		.settings = running->request.settings,
		.pacer = &checkpoint_pacer,
		.record = &running->record.write,
		.breakdown = running->breakdown,
	};
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.for_checkpoint = true,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = &checkpoint_flush_after,
	};

	/*
	 * Here a plug-in's error would be fatal, or keep the server from
	 * starting.
	 */
	if (CHECKPOINT_IS_OFFLINE(running->flags) && !elevator_is_builtin(pipeline.settings.elevator))
	{
		pipeline.settings.elevator = DEFAULT_ELEVATOR;
		record_fallback(pipeline.record, "Only built-in elevators run at shutdown and at the end of recovery.");
	}
	pipeline.settings.rates = schedule_rates();

	running->progress.elevator = pipeline.settings.elevator->name;
	pipeline_begin(&pipeline, options);
	if (stagger_objection() == NULL)
		write_in_groups(&pipeline);
	else
		write_pass(&pipeline, 0, 0, 1);
	pipeline_end(&pipeline);
	schedule_enter(PHASE_SYNCING);
}

bool
checkpoint_write(int planned, int flags)
{
	MemoryContext caller = CurrentMemoryContext;
	bool		ours;

	INJECTION_POINT("bulk-io-checkpoint-begin", NULL);
	begin(planned, flags);

	ours = running->request.settings.elevator != NULL;
	if (ours)
		write_marked_buffers();
	else
	{
		running->progress.buffers_done = NOT_OBSERVED;
		schedule_enter(PHASE_WRITING);
	}

	MemoryContextSwitchTo(caller);
	return ours;
}

void
checkpoint_sync(const FileTag *tags, int64 *usecs, int count)
{
	const Settings *chosen;
	CheckpointRecord *record;
	const char *problem;

	if (running == NULL)
		return;
	chosen = &running->request.settings;
	record = &running->record;

	if (running->progress.phase != PHASE_SYNCING)
		schedule_enter(PHASE_SYNCING);
	INJECTION_POINT("bulk-io-before-sync", NULL);

	if (chosen->elevator == NULL || (chosen->engine != ENGINE_AUTO && chosen->engine != ENGINE_LIBAIO))
		return;

	problem = aio_queue_open(chosen->queue_depth);
	record_fallback(&record->write, problem);
	if (problem != NULL)
		return;

	overlapped_sync(tags, usecs, count, chosen->queue_depth, checkpoint_file_synced);
	for (int i = 0; i < count; i++)
	{
		if (usecs[i] >= 0)
			strlcpy(record->sync_engine, libaio_engine.name, sizeof(record->sync_engine));
	}
	INJECTION_POINT("bulk-io-after-sync", NULL);
}

void
checkpoint_file_synced(const FileTag *tag, const char *path, uint64 usecs)
{
	if (running == NULL)
		return;
	breakdown_add_sync(running->breakdown, tag, path, (double) usecs / 1000);
	schedule_file_synced();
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
	history_add_checkpoint(record, breakdown_finish(running->breakdown, record));

	last_wal_fpi = running->wal_fpi;
	last_wal_stats_reset = running->wal_stats_reset;

	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(running), &checkpoint_resource);
	forget_running();
}
