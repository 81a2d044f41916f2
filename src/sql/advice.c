/*
 * advice.c
 *	  bulk_io_advice(): what the recent checkpoints say about this server.
 *
 * Each finding looks at the same few checkpoints, and needs more than one of them
 * or a large amount, so that a single load or stall does not set it off.  Those of
 * a shutdown or a recovery say nothing about the running server, and are left out.
 * A suggestion that has been followed already is not made again.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "base/settings.h"
#include "postmaster/bgwriter.h"
#include "sql/rows.h"
#include "stats/history.h"

PG_FUNCTION_INFO_V1(bulk_io_advice);

#define RECENT_CHECKPOINTS 20
#define MEGABYTE (1024.0 * 1024.0)

/* Of the checkpoints that a finding looks at, how many must show it. */
#define LEAST_CASES 2
#define LEAST_SHARE 0.25

/* Less than these is no burden, whatever its share. */
#define LEAST_WAL_MB 16
#define LEAST_BACKEND_WRITES 1000
#define LEAST_BUSY_MS 1000
#define LEAST_DELAY_MS 10

#define WAL_HEADROOM 1.25
#define BUSY_SHARE 0.8
#define SLOWDOWN 5

typedef struct Recent
{
	int			count;
	CheckpointRecord records[RECENT_CHECKPOINTS];	/* newest first */
} Recent;

static bool
has_cause(const CheckpointRecord *record, const char *cause)
{
	return strcmp(record->write.cause, cause) == 0;
}

static bool
is_spread(const CheckpointRecord *record)
{
	return has_cause(record, "time") || has_cause(record, "wal");
}

static bool
is_common(int cases, int of)
{
	return cases >= LEAST_CASES && cases >= LEAST_SHARE * of;
}

static bool
emit_finding(Rows *rows, const char *finding, const char *evidence, const char *suggestion)
{
	put_text(rows, finding);
	put_text(rows, evidence);
	put_text(rows, suggestion);
	rows_emit(rows);
	return true;
}

static Recent *
read_recent(void)
{
	Recent	   *recent = palloc0_object(Recent);
	IdRange		ids = history_read_summary().checkpoints;

	for (int64 id = ids.next - 1; id >= ids.first && recent->count < RECENT_CHECKPOINTS; id--)
	{
		CheckpointRecord *record = &recent->records[recent->count];

		if (history_read_checkpoint(id, record) && !has_cause(record, "shutdown") && !has_cause(record, "end-of-recovery"))
			recent->count++;
	}
	return recent;
}

/*
 * Core starts a checkpoint after max_wal_size / (1 + checkpoint_completion_target),
 * so that is what must hold a whole checkpoint_timeout of WAL.
 */
static bool
find_forced_by_wal(Rows *rows, const Recent *recent)
{
	int			spread = 0;
	int			forced = 0;
	double		megabytes = 0;
	double		seconds = 0;
	double		needed;

	for (int i = 0; i < recent->count; i++)
	{
		const CheckpointRecord *record = &recent->records[i];

		/* A restartpoint can only follow the primary's checkpoints. */
		spread += is_spread(record);
		if (!has_cause(record, "wal") || strcmp(record->write.kind, "restartpoint") == 0)
			continue;
		forced++;
		if (i + 1 < recent->count && record[1].write.id == record->write.id - 1 && record->wal_bytes > 0)
		{
			megabytes += (double) record->wal_bytes / MEGABYTE;
			seconds += (double) (record->write.started_at - record[1].write.started_at) / USECS_PER_SEC;
		}
	}
	if (!is_common(forced, spread) || seconds <= 0)
		return false;

	needed = megabytes / seconds * CheckPointTimeout * (1 + CheckPointCompletionTarget);
	if (needed <= max_wal_size_mb)
		return false;
	return emit_finding(rows, "checkpoints are forced by WAL",
						psprintf("%d of the last %d automatic checkpoints began because WAL had reached max_wal_size, which is %d MB. Before them, WAL grew by %.1f MB a second.",
								 forced, spread, max_wal_size_mb, megabytes / seconds),
						psprintf("Set max_wal_size = '%.0fGB', if pg_wal has the room. At that rate, checkpoints then come every checkpoint_timeout.",
								 ceil(needed * WAL_HEADROOM / 1024)));
}

/* An image is at most a page, and less where it has a hole or is compressed. */
static bool
find_images(Rows *rows, const Recent *recent)
{
	bool		compresses = wal_compression != WAL_COMPRESSION_NONE;
	double		megabytes = 0;
	double		images = 0;
	double		share;

	for (int i = 0; i < recent->count; i++)
	{
		if (recent->records[i].wal_fpi == NOT_OBSERVED || recent->records[i].wal_bytes == NOT_OBSERVED)
			continue;
		megabytes += (double) recent->records[i].wal_bytes / MEGABYTE;
		images += (double) recent->records[i].wal_fpi;
	}
	share = images * BLCKSZ / MEGABYTE / Max(megabytes, 1);
	if (megabytes < LEAST_WAL_MB || share < (compresses ? 2 : 0.5))
		return false;

	return emit_finding(rows, "full-page images dominate WAL",
						psprintf("%.0f MB of WAL held %.0f images, of pages that come to %.0f MB.", megabytes, images, images * BLCKSZ / MEGABYTE),
						psprintf("%s checkpoint_timeout above its %d seconds, and max_wal_size with it: a page is logged whole only once between checkpoints.",
								 compresses ? "Raise" : "Set wal_compression = lz4, and raise", CheckPointTimeout));
}

static bool
find_backends_writing(Rows *rows, const Recent *recent)
{
	int64		by_backends = 0;
	int64		by_checkpoints = 0;

	for (int i = 0; i < recent->count; i++)
	{
		const CheckpointRecord *record = &recent->records[i];

		if (record->backend_writes == NOT_OBSERVED)
			continue;
		by_backends += record->backend_writes;
		by_checkpoints += record->write.counts.buffers + Max(record->write.buffers_left_to_core, 0);
	}
	if (by_backends < LEAST_BACKEND_WRITES || by_backends <= by_checkpoints)
		return false;

	return emit_finding(rows, "backends do the writing",
						psprintf("Queries wrote %" PRId64 " pages themselves, to make room in shared_buffers. Checkpoints wrote %" PRId64 ".",
								 by_backends, by_checkpoints),
						cleaner_mode == CLEANER_ON && !extension_is_enabled() ? "Set bulk_io.enabled = on, since the cleaner does not run while it is off." :
						cleaner_mode == CLEANER_ON ? "Raise shared_buffers, since the cleaner has not kept up." :
						"Set bulk_io.cleaner = on, or raise shared_buffers.");
}

/* A spread checkpoint with time to spare sleeps through most of it. */
static bool
had_no_rest(const CheckpointRecord *record)
{
	double		length = (double) (record->write.finished_at - record->write.started_at) / 1000;
	double		busy = Max(record->write.write_time, 0) + Max(record->sync_time, 0) + Max(record->pace.waits.yield_time, 0);

	return is_spread(record) && busy >= LEAST_BUSY_MS && busy >= BUSY_SHARE * length;
}

static bool
slowed_commits(const PaceRecord *pace)
{
	return pace->commit_latency_before != NOT_OBSERVED &&
		pace->commit_latency_during >= Max(SLOWDOWN * pace->commit_latency_before, pace->commit_latency_before + LEAST_DELAY_MS);
}

static bool
find_disk_at_limit(Rows *rows, const Recent *recent)
{
	const PaceRecord *worst = NULL;
	StringInfoData evidence;
	int			restless = 0;
	int			slowing = 0;

	for (int i = 0; i < recent->count; i++)
	{
		const PaceRecord *pace = &recent->records[i].pace;

		restless += had_no_rest(&recent->records[i]);
		if (!slowed_commits(pace))
			continue;
		slowing++;
		if (worst == NULL || pace->commit_latency_during > worst->commit_latency_during)
			worst = pace;
	}
	if (!is_common(restless, recent->count) && !is_common(slowing, recent->count))
		return false;

	initStringInfo(&evidence);
	appendStringInfo(&evidence, "Of the last %d checkpoints, %d found no time to rest, and %d slowed commits down.", recent->count, restless, slowing);
	if (worst != NULL)
		appendStringInfo(&evidence, " At worst a commit took %.1f ms on average, against %.1f ms before.",
						 worst->commit_latency_during, worst->commit_latency_before);
	return emit_finding(rows, "the disk is at its limit", evidence.data,
						!extension_is_enabled() ? "Set bulk_io.enabled = on, since checkpoints do not give way while it is off." :
						!settings.yield ? "Set bulk_io.yield = on." :
						settings.elevator == NULL ? "Reset bulk_io.elevator, since checkpoints do not give way while it is off." :
						"Raise checkpoint_timeout and max_wal_size, so that checkpoints have longer. If that is not enough, get a faster disk.");
}

Datum
bulk_io_advice(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	Recent	   *recent;
	bool		found;

	require_preload();
	recent = read_recent();

	found = find_forced_by_wal(&rows, recent);
	found |= find_images(&rows, recent);
	found |= find_backends_writing(&rows, recent);
	found |= find_disk_at_limit(&rows, recent);

	if (!found && recent->count < LEAST_CASES)
		emit_finding(&rows, "too few checkpoints", psprintf("The history has %d to go by.", recent->count),
					 "Ask again after a few checkpoints under the usual load.");
	else if (!found)
		emit_finding(&rows, "nothing wrong", psprintf("None of the usual troubles shows in the last %d checkpoints.", recent->count), NULL);
	PG_RETURN_VOID();
}
