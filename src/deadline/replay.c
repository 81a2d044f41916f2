/*
 * replay.c
 *	  Timing the server's own recoveries.
 *
 * The startup process has no hook, but it calls each resource manager before and
 * after replay, and the first of them uses neither call.  From there we put a
 * function in front of the redo routines, in that process alone.  It looks at one
 * sample of the WAL in seventeen, and passes every record on unchanged.
 *
 * After a crash, the three parts of the recovery are timed whole.  A standby
 * mostly waits for WAL, so there the sampled records are timed one by one.  In
 * both cases every costly record is timed apart, and is no part of the samples.
 *
 * An error here would keep the server from starting.  So nothing does more than
 * look at a file's size, and the figures wait in shared memory for another process
 * to learn from.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "deadline/costly.h"
#include "deadline/prefetch.h"
#include "deadline/replay.h"
#include "deadline/wal_sample.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/spin.h"

/* A prime, so that the samples fall on every part of a segment. */
#define SAMPLE_EVERY 17

/* A longer one has waited for a conflicting query. */
#define LONGEST_RECORD_MS 100

#define ENOUGH_STREAMED_MS 20

typedef struct SharedReplay
{
	slock_t		mutex;
	double		started;
	bool		has_crash;
	CrashRecovery crash;
	Terms		streamed;
	double		streamed_time;
} SharedReplay;

static SharedReplay *shared;

/* The startup process's own. */
static void (*cores_redo[RM_N_BUILTIN_IDS]) (XLogReaderState *reader);
static WalCounts counts;
static CrashRecovery crash;
static uint64 all_bytes;
static double part_began;
static double costly_time;
static int64 file_records;

static emit_log_hook_type next_log_hook;

void
replay_reserve(void)
{
	shared = reserve_memory("bulk_io replay", sizeof(SharedReplay));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	shared->started = clock_ms();
}

/*
 * Replay one record in archive recovery, and add its amounts and its time to
 * the shared sums, unless it took too long to be typical.
 */
static void
redo_and_time(XLogReaderState *reader)
{
	Terms		amounts = {{[REPLAY_RECORDS] = 1,[REPLAY_KILOBYTES] = XLogRecGetTotalLen(reader) / 1024.0}};
	int64		reads = pgBufferUsage.shared_blks_read;
	double		time;

	for (int id = 0; id <= XLogRecMaxBlockId(reader); id++)
		amounts.of[REPLAY_IMAGES] += XLogRecHasBlockRef(reader, id) && XLogRecBlockImageApply(reader, id);

	time = clock_ms();
	cores_redo[XLogRecGetRmid(reader)] (reader);
	time = clock_ms() - time;
	if (time > LONGEST_RECORD_MS)
		return;

	amounts.of[REPLAY_READS] = (double) (pgBufferUsage.shared_blks_read - reads);
	SpinLockAcquire(&shared->mutex);
	terms_add(&shared->streamed, &amounts, 1);
	shared->streamed_time += time;
	SpinLockRelease(&shared->mutex);
}

static void
redo_costly(XLogReaderState *reader)
{
	double		time = clock_ms();

	crash.dropped += costly_before_replay(reader);
	cores_redo[XLogRecGetRmid(reader)] (reader);
	time = clock_ms() - time;
	costly_time += time;
	file_records += XLogRecGetRmid(reader) == RM_SMGR_ID;
	costly_after_replay(reader, time);
}

/* Stands in for the redo routine of every built-in resource manager. */
static void
on_redo(XLogReaderState *reader)
{
	static uint64 sample;
	uint64		place = reader->ReadRecPtr / SAMPLE_BYTES;

	prefetch_note_record();
	if (record_is_costly(reader))
	{
		redo_costly(reader);
		return;
	}
	all_bytes += XLogRecGetTotalLen(reader);
	if (place % SAMPLE_EVERY == 0)
	{
		if (ArchiveRecoveryRequested)
		{
			redo_and_time(reader);
			return;
		}
		if (place != sample)
			wal_counts_begin_sample(&counts);
		sample = place;
		wal_count_record(&counts, reader);
	}
	cores_redo[XLogRecGetRmid(reader)] (reader);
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
end_sync(void)
{
	part_began = shared->started;
	crash.sync_time = end_part();
}

static void
before_replay(void)
{
	end_sync();
	for (int id = 0; id < RM_N_BUILTIN_IDS; id++)
	{
		cores_redo[id] = RmgrTable[id].rm_redo;
		RmgrTable[id].rm_redo = on_redo;
	}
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

static void
after_replay(void)
{
	if (ArchiveRecoveryRequested || !IsUnderPostmaster)
		return;
	crash.replay_time = end_part() - costly_time;
	crash.segments = (double) all_bytes / wal_segment_size;
	crash.work = wal_counts_work(&counts, (double) all_bytes / (double) Max(counts.bytes, 1), NBuffers, fullPageWrites);
	crash.work.file_records = (double) file_records;
	before_shmem_exit(on_startup_exit, 0);
}

/* With no WAL to replay, core calls no resource manager, and only this line tells of the sync. */
static void
on_log(ErrorData *line)
{
	if (next_log_hook != NULL)
		next_log_hook(line);
	if (!AmStartupProcess() || line->message_id == NULL || strcmp(line->message_id, "redo is not required") != 0)
		return;
	end_sync();
	after_replay();
}

void
replay_install_hooks(void)
{
	RmgrData   *first = &RmgrTable[RM_XLOG_ID];

	/*
	 * If another library has had the same idea, the estimates keep their
	 * defaults.
	 */
	if (first->rm_startup != NULL || first->rm_cleanup != NULL)
		return;
	first->rm_startup = before_replay;
	first->rm_cleanup = after_replay;
	next_log_hook = emit_log_hook;
	emit_log_hook = on_log;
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
	return has;
}

double
replay_take_streamed(Terms *amounts)
{
	double		time = 0;

	SpinLockAcquire(&shared->mutex);
	if (shared->streamed_time >= ENOUGH_STREAMED_MS)
	{
		time = shared->streamed_time;
		*amounts = shared->streamed;
		shared->streamed_time = 0;
		memset(&shared->streamed, 0, sizeof(Terms));
	}
	SpinLockRelease(&shared->mutex);
	return time;
}
