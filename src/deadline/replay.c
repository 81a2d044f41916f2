/*
 * replay.c
 *	  Watching the server's own replay of WAL, to learn what it costs.
 *
 * Learning goes on with or without a limit, and needs no part in replay.  The
 * work comes from samples of the WAL, as it does for the estimate.  After a
 * crash, the startup process takes the times at its own log lines.  A standby
 * mostly waits for WAL, so there the background worker samples how often a
 * record is being replayed.
 *
 * Keeping a limit takes more than samples can give, and the startup process has
 * no hook.  So while a limit is set, and only then, that process puts on_redo()
 * in front of the few routines of RmgrTable that must_wrap() names.  It passes
 * every record on unchanged.
 *
 * An error in the startup process would keep the server from starting.  So the
 * figures wait in shared memory for another process to learn from.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogprefetcher.h"
#include "access/xlogrecovery.h"
#include "base/clock.h"
#include "base/settings.h"
#include "base/shortage.h"
#include "base/worker.h"
#include "deadline/costly.h"
#include "deadline/costs.h"
#include "deadline/replay.h"
#include "deadline/state.h"
#include "deadline/wal_sample.h"
#include "executor/instrument.h"
#include "server/compat.h"
#include "storage/ipc.h"
#include "storage/spin.h"

/* Between two samples of a standby that is replaying, and of one that is not. */
#define BUSY_PAUSE_MS 20
#define IDLE_PAUSE_MS 1000

/* A longer record has waited for a conflicting query. */
#define LONGEST_RECORD_MS 100

/* A standby learns from so much replay, and whenever that has grown so much. */
#define ENOUGH_STREAMED_MS 500
#define STREAMED_GROWTH 1.5

/*
 * A costly record that the samples missed may account for any part of a
 * recovery.  So one in which they were not timed is believed only this far.
 */
#define MOST_UNEXPLAINED 4

/* See suspend_prefetch().  So few reads do not hold replay back. */
#define RECORDS_PER_CHECK 64
#define READ_WINDOW_MS 500
#define READS_PER_WINDOW 10
#define NEAR_LIMIT 0.5

/* An earlier LSN than any record's. */
#define START_OF_WAL ((XLogRecPtr) 1)

typedef struct SharedReplay
{
	slock_t		mutex;
	double		started;
	bool		has_crash;
	CrashRecovery crash;
	Terms		streamed;
	double		streamed_time;	/* or 0 */
	CostlyCounts costly;		/* costly.c's, with a lock of its own */
} SharedReplay;

/* The stretch of a standby's replay that the worker is timing. */
typedef struct Stretch
{
	XLogRecPtr	start;
	double		bytes;			/* that were replayed while we watched */
	double		time;
	double		published_time;
} Stretch;

static SharedReplay *shared;

/* The startup process's own. */
static void (*cores_redo[RM_N_BUILTIN_IDS]) (XLogReaderState *reader);
static bool is_replaying;
static bool is_counting;
static bool prefetch_is_suspended;
static CrashRecovery crash;
static double part_began;
static double costly_time;

static void choose_routines(void);

static void
init_shared(void *memory)
{
	shared = memory;
	costly_attach(&shared->costly);
	SpinLockInit(&shared->mutex);
	shared->started = clock_ms();
}

/*
 * Core prefetches a page that a coming record will change, even when an earlier
 * record that it has yet to replay has the page's image.  Every update that
 * locks its row first is like that.  Such reads are wasted, and while they wait
 * for the disk, Linux throttles writeback to a request or two (blk-wbt).  The
 * keeper then falls behind, however little it yields.
 *
 * So while the limit on shutdown is near and replay reads next to nothing, a
 * standby does without recovery_prefetch.  This changes it as a reload does.
 * The reset value is the configured one, and stays so.
 */
static void
suspend_prefetch(bool is_suspended)
{
	const struct config_enum *setting = (const struct config_enum *) get_config_handle("recovery_prefetch");
	int			value = is_suspended ? RECOVERY_PREFETCH_OFF : setting->reset_val;

	prefetch_is_suspended = is_suspended;
	if (recovery_prefetch == value)
		return;
	recovery_prefetch = value;
	XLogPrefetchReconfigure();
}

static void
check_prefetch(void)
{
	static int64 reads_before;
	static double window_began;
	bool		is_reading = pgBufferUsage.shared_blks_read - reads_before > READS_PER_WINDOW;
	bool		suspends;

	if (!is_reading && clock_ms() - window_began < READ_WINDOW_MS)
		return;

	reads_before = pgBufferUsage.shared_blks_read;
	window_began = clock_ms();
	suspends = !is_reading && extension_is_enabled() &&
		deadline_state(DEADLINE_SHUTDOWN).estimate > NEAR_LIMIT * max_shutdown_time;
	if (suspends || prefetch_is_suspended)
	{
		suspend_prefetch(suspends);
		choose_routines();
	}
}

static bool
minds_prefetch(void)
{
	return is_replaying && ArchiveRecoveryRequested && max_shutdown_time > 0;
}

/* Do this resource manager's records work on whole files? */
static bool
works_on_files(RmgrId id)
{
	return id == RM_DBASE_ID || id == RM_SMGR_ID || id == RM_TBLSPC_ID || id == RM_RELMAP_ID;
}

static void
on_redo(XLogReaderState *reader)
{
	static uint32 records;
	RmgrId		id = XLogRecGetRmid(reader);
	int			dropped = is_counting ? costly_count_replayed_drops(reader) : 0;
	bool		is_costly = is_counting && (dropped > 0 || works_on_files(id));
	double		time = is_costly ? clock_ms() : 0;

	cores_redo[id] (reader);

	if (is_costly)
	{
		time = clock_ms() - time;
		costly_time += time;
		crash.dropped += dropped;
		if (id == RM_DBASE_ID)
			costly_count_time(reader->EndRecPtr, time);
	}
	if (minds_prefetch() && ++records % RECORDS_PER_CHECK == 0)
		check_prefetch();
}

static bool
must_wrap(RmgrId id)
{
	/* A standby counts the costly records, and a crash recovery times them. */
	if (is_counting && (id == RM_XACT_ID || id == RM_DBASE_ID || (works_on_files(id) && !ArchiveRecoveryRequested)))
		return true;

	/*
	 * Only the heap's records waste prefetches, but any that changes a page
	 * may need them back.  Those are the ones whose pages core can mask.
	 */
	return minds_prefetch() && (id == RM_HEAP_ID || (prefetch_is_suspended && RmgrTable[id].rm_mask != NULL));
}

/* Wrap the routines that the limits need now, and give core back the others. */
static void
choose_routines(void)
{
	if (prefetch_is_suspended && !minds_prefetch())
		suspend_prefetch(false);

	for (int id = 0; id < RM_N_BUILTIN_IDS; id++)
	{
		RmgrData   *manager = &RmgrTable[id];

		if (must_wrap(id) && cores_redo[id] == NULL)
		{
			cores_redo[id] = manager->rm_redo;
			manager->rm_redo = on_redo;
		}
		else if (!must_wrap(id) && manager->rm_redo == on_redo)
		{
			manager->rm_redo = cores_redo[id];
			cores_redo[id] = NULL;
		}
	}
}

/* Follow the limits as they are now, for the records after this LSN. */
static void
follow_limits(XLogRecPtr lsn)
{
	if (is_counting != (max_recovery_time > 0))
	{
		is_counting = max_recovery_time > 0;
		crash.costly_is_timed = lsn == START_OF_WAL;
		costly_set_replay_counted(is_counting ? lsn : InvalidXLogRecPtr);
	}
	choose_routines();
}

/*
 * End one timed part of the recovery, begin the next, and return how long the
 * former took.
 */
static double
end_part(void)
{
	double		began = part_began;

	part_began = clock_ms();
	return part_began - began;
}

static void
before_replay(void)
{
	if (!AmStartupProcess() || is_replaying)
		return;
	is_replaying = true;
	part_began = shared->started;
	crash.sync_time = end_part();
	follow_limits(START_OF_WAL);
}

/*
 * Publish the crash recovery's figures, if it succeeded.  The server opens
 * when the startup process exits, so this is where the closing part ends.
 */
static void
on_startup_exit(int code, Datum arg)
{
	crash.closing_time = end_part();

	SpinLockAcquire(&shared->mutex);
	shared->crash = crash;
	shared->has_crash = code == 0;
	SpinLockRelease(&shared->mutex);
}

/* The WAL must be sampled now, as the closing checkpoint recycles it. */
static void
after_replay(void)
{
	MemoryContext caller;

	if (!is_replaying)
		return;
	is_replaying = is_counting = false;
	choose_routines();
	if (ArchiveRecoveryRequested || !shortage_has_room())
		return;

	crash.replay_time = end_part() - costly_time;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	crash.work = wal_sample();
	MemoryContextSwitchTo(caller);
	crash.segments = crash.work.replay.of[REPLAY_KILOBYTES] * 1024 / wal_segment_size;
	before_shmem_exit(on_startup_exit, 0);
}

void
replay_note_log_line(const char *format)
{
	bool		is_needless = strcmp(format, "redo is not required") == 0;

	if (is_needless || strncmp(format, "redo starts at", strlen("redo starts at")) == 0)
		before_replay();
	if (is_needless || strncmp(format, "redo done at", strlen("redo done at")) == 0)
		after_replay();
}

/*
 * A limit must not depend on log_min_messages.  Core also calls each resource
 * manager before and after replay, and the first uses neither call, so we take
 * those unless another library has.  The startup process inherits them.
 */
void
replay_follow_limits(void)
{
	RmgrData   *first = &RmgrTable[RM_XLOG_ID];
	bool		has_limit = max_shutdown_time > 0 || max_recovery_time > 0;

	if (first->rm_startup == before_replay || (first->rm_startup == NULL && first->rm_cleanup == NULL))
	{
		first->rm_startup = has_limit ? before_replay : NULL;
		first->rm_cleanup = has_limit ? after_replay : NULL;
	}

	/* A standby that was silent at the start of replay has missed it. */
	if (AmStartupProcess() && ArchiveRecoveryRequested && !XLogRecPtrIsInvalid(GetXLogReplayRecPtr(NULL)))
		is_replaying = true;
	if (is_replaying)
		follow_limits(GetXLogReplayRecPtr(NULL));
}

bool
replay_take_crash(CrashRecovery *recovery)
{
	bool		has;

	SpinLockAcquire(&shared->mutex);
	has = shared->has_crash;
	*recovery = shared->crash;
	shared->has_crash = false;
	SpinLockRelease(&shared->mutex);

	if (has && !recovery->costly_is_timed)
	{
		Costs		costs = costs_read();
		double		costly = costly_time_of(&recovery->work.drops) + recovery->work.file_records * FILE_RECORD_MS;

		/* Costly records may leave too little to judge the others by. */
		double		time = costly < recovery->replay_time / 2 ? recovery->replay_time - costly : 0;

		recovery->replay_time = Min(time, MOST_UNEXPLAINED * model_time(&costs.replay, &recovery->work.replay));
		recovery->dropped = (int64) recovery->work.drops.of[COSTLY_RELATIONS];
	}
	return has;
}

/* Account for a record that the samples have found in replay for so long. */
static void
count_sampled_record(Stretch *stretch, XLogRecPtr start, XLogRecPtr replayed, double time)
{
	RecordSummary record = wal_record_at(start);

	if (record.dropped == 0 && !works_on_files(record.manager) && time <= LONGEST_RECORD_MS)
		stretch->time += time;
	else if (record.manager == RM_DBASE_ID && !costly_replay_is_counted(start))
		costly_count_time(replayed, time);
}

static void
publish_stretch(Stretch *stretch, XLogRecPtr end)
{
	RecoveryWork work = wal_sample_between(stretch->start, end, stretch->bytes);
	XLogRecPtr	redo;
	TimeLineID	timeline;

	SpinLockAcquire(&shared->mutex);
	shared->streamed = work.replay;
	shared->streamed_time = stretch->time;
	SpinLockRelease(&shared->mutex);

	stretch->published_time = stretch->time;
	GetOldestRestartPoint(&redo, &timeline);
	if (stretch->start < redo)
		memset(stretch, 0, sizeof(*stretch));
}

/* The worker's task: one sample of a standby's replay.  A late turn only leaves that time out. */
static double
watch_standby(void)
{
	static Stretch stretch;
	static XLogRecPtr last_replayed;
	static double last_at;
	static double record_time;	/* of the one after last_replayed, so far */
	double		now = clock_ms();
	double		pause = now - last_at;
	bool		is_watched = pause <= LONGEST_RECORD_MS;
	XLogRecPtr	replayed;
	bool		is_in_record;
	bool		has_moved;

	if (!RecoveryInProgress())
		return UNTIL_WOKEN;

	/* Core advances the second before each record, and the first after it. */
	replayed = GetXLogReplayRecPtr(NULL);
	is_in_record = GetCurrentReplayRecPtr(NULL) > replayed;
	has_moved = replayed != last_replayed;

	if (has_moved)
	{
		if (record_time > 0)
			count_sampled_record(&stretch, last_replayed, replayed, record_time);
		record_time = 0;

		if (XLogRecPtrIsInvalid(stretch.start))
			stretch.start = replayed;
		else if (is_watched)
			stretch.bytes += (double) (replayed - last_replayed);
	}
	if (is_in_record && (is_watched || !has_moved))
		record_time += pause;
	last_replayed = replayed;
	last_at = now;

	if (stretch.time >= Max(ENOUGH_STREAMED_MS, STREAMED_GROWTH * stretch.published_time))
		publish_stretch(&stretch, replayed);
	return has_moved || is_in_record ? BUSY_PAUSE_MS : IDLE_PAUSE_MS;
}

static Task replay_task = {
	.name = "replay",
	.step = watch_standby,
	.shared_size = sizeof(SharedReplay),
	.init_shared = init_shared,
};

WORKER_TASK(replay_task)

double
replay_take_streamed(Terms *amounts)
{
	double		time;

	SpinLockAcquire(&shared->mutex);
	time = shared->streamed_time;
	*amounts = shared->streamed;
	shared->streamed_time = 0;
	SpinLockRelease(&shared->mutex);
	return time;
}
