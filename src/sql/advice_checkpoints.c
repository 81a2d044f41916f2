/*
 * advice_checkpoints.c
 *	  What the recent checkpoints say about this server.
 *
 * A finding needs more than one checkpoint or a large amount, so that a single
 * load does not set it off.  It also needs a cost: stalls that it could explain,
 * slower commits, or checkpoints that come early.  It leaves out the checkpoints
 * from before its suggestion was followed.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "base/settings.h"
#include "deadline/state.h"
#include "postmaster/bgwriter.h"
#include "sql/advice.h"
#include "stats/history.h"

#define MEGABYTE (1024.0 * 1024.0)

/* Of the checkpoints that a finding looks at, the share that must show it. */
#define LEAST_SHARE 0.25

/* Less than these is no burden, whatever its share. */
#define LEAST_WAL_MB 16
#define LEAST_BACKEND_WRITES 1000
#define LEAST_BUSY_MS 1000
#define LEAST_DELAY_MS 10

#define WAL_HEADROOM 1.25
#define BUSY_SHARE 0.8
#define SLOWDOWN 5

/* The span of the values of checkpoint_timeout that are suggested.  Beyond it, recovery grows long for little gain. */
#define SHORTEST_TIMEOUT_MINUTES 15
#define LONGEST_TIMEOUT_MINUTES 60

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

/* A restartpoint can only follow the primary's checkpoints. */
static bool
is_forced(const CheckpointRecord *record)
{
	return has_cause(record, "wal") && strcmp(record->write.kind, "restartpoint") != 0;
}

static bool
keeps_recovery_limit(const CheckpointRecord *record)
{
	return has_cause(record, "recovery_time");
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
slowed_commits(const CheckpointRecord *record)
{
	const PaceRecord *pace = &record->pace;

	return pace->commit_latency_before != NOT_OBSERVED &&
		pace->commit_latency_during >= Max(SLOWDOWN * pace->commit_latency_before, pace->commit_latency_before + LEAST_DELAY_MS);
}

/* Among the newest "count". */
static int
count_cases(const Recent *recent, int count, bool (*shows) (const CheckpointRecord *))
{
	int			cases = 0;

	for (int i = 0; i < count; i++)
		cases += shows(&recent->records[i]);
	return cases;
}

static bool
is_common(int cases, int of)
{
	return cases >= LEAST_CASES && cases >= LEAST_SHARE * of;
}

/* How many of the newest "count" ran under the setting's present value. */
static int
count_since_set(const Recent *recent, int count, const char *name)
{
	while (count > 0 && advice_was_set_since(name, recent->records[count - 1].write.finished_at))
		count--;
	return count;
}

static bool
was_enabled_at(TimestampTz time)
{
	Period		period;

	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		if (latency_read_period(grain, grain_floor(grain, time), &period))
			return period.seconds_enabled == period.seconds;
	}
	return true;
}

/* How many of the newest ran since the extension was last turned on; all while it is off. */
static int
count_since_enabled(const Recent *recent)
{
	int			count = 0;

	if (!extension_is_enabled())
		return recent->count;
	while (count < recent->count && was_enabled_at(recent->records[count].write.started_at))
		count++;
	return count_since_set(recent, count, "bulk_io.enabled");
}

/* In the time of the newest "count". */
static bool
has_stalls(const Recent *recent, int count, const Suffering *suffering, Cause cause)
{
	return count > 0 && suffering->until[cause] >= recent->records[count - 1].write.started_at;
}

static bool
clients_felt(const Recent *recent, int count, const Suffering *suffering)
{
	return has_stalls(recent, count, suffering, CAUSE_CHECKPOINT) || is_common(count_cases(recent, count, slowed_commits), count);
}

Recent *
advice_read_recent(void)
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

/* In megabytes a second, before the checkpoints of one kind; 0 if it is not known. */
static double
wal_rate(const Recent *recent, bool (*counts) (const CheckpointRecord *))
{
	double		megabytes = 0;
	double		seconds = 0;

	for (const CheckpointRecord *record = recent->records; record + 1 < recent->records + recent->count; record++)
	{
		if (!counts(record) || record[1].write.id != record->write.id - 1 || record->wal_bytes <= 0)
			continue;
		megabytes += (double) record->wal_bytes / MEGABYTE;
		seconds += (double) (record->write.started_at - record[1].write.started_at) / USECS_PER_SEC;
	}
	return seconds > 0 ? megabytes / seconds : 0;
}

/*
 * The gigabytes that max_wal_size must have for checkpoints to be so many
 * seconds apart, or 0 if it has enough.  Core starts one after max_wal_size /
 * (1 + checkpoint_completion_target).
 */
static int
larger_wal_size(double rate, int seconds)
{
	double		needed = rate * seconds * (1 + CheckPointCompletionTarget);
	int			gigabytes = advice_within_range("max_wal_size", 1024 * ceil(needed * WAL_HEADROOM / 1024)) / 1024;

	return needed > max_wal_size_mb && gigabytes > max_wal_size_mb / 1024 ? gigabytes : 0;
}

/* The name of a limit that is set; or NULL. */
static const char *
any_limit(void)
{
	if (deadline_limit(DEADLINE_RECOVERY) > 0)
		return deadline_setting(DEADLINE_RECOVERY);
	return deadline_limit(DEADLINE_SHUTDOWN) > 0 ? deadline_setting(DEADLINE_SHUTDOWN) : NULL;
}

/* A limit that is kept with ease stays so under any max_wal_size, as the keeper steps in. */
static bool
limits_allow_more_wal(const Recent *recent)
{
	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		if (deadline_limit(deadline) > 0 && (!extension_is_enabled() || deadline_problem(deadline) != NULL))
			return false;
	}
	return deadline_limit(DEADLINE_RECOVERY) == 0 || count_cases(recent, recent->count, keeps_recovery_limit) == 0;
}

/* NULL if that is not needed, or not allowed. */
static const char *
suggest_more_wal(const Recent *recent)
{
	int			gigabytes = larger_wal_size(wal_rate(recent, is_forced), CheckPointTimeout);

	if (gigabytes == 0 || !limits_allow_more_wal(recent))
		return NULL;
	return psprintf("Set max_wal_size = '%dGB', if pg_wal has the room. At the same rate of WAL, checkpoints then come every checkpoint_timeout%s.",
					gigabytes, deadline_limit(DEADLINE_RECOVERY) > 0 ? ", or when bulk_io.max_recovery_time needs one" : "");
}

/* The settings that make checkpoints rarer, to follow the word "set"; NULL if there are none to be had. */
static const char *
longer_timeout(const Recent *recent)
{
	int			minutes = Min(Max(2 * CheckPointTimeout / SECS_PER_MINUTE, SHORTEST_TIMEOUT_MINUTES), LONGEST_TIMEOUT_MINUTES);
	int			gigabytes = larger_wal_size(wal_rate(recent, is_spread), minutes * SECS_PER_MINUTE);

	if (any_limit() != NULL || RecoveryInProgress() || minutes * SECS_PER_MINUTE <= CheckPointTimeout)
		return NULL;
	return psprintf("checkpoint_timeout = '%dmin'%s", minutes, gigabytes > 0 ? psprintf(" and max_wal_size = '%dGB'", gigabytes) : "");
}

static const char *
suggest_more_time(const Recent *recent)
{
	if (longer_timeout(recent) != NULL)
		return psprintf("Set %s, so that checkpoints have longer. If that is not enough, get a faster disk.", longer_timeout(recent));
	if (any_limit() != NULL)
		return psprintf("Get a faster disk, or write less. Rarer checkpoints would work against %s.", any_limit());
	return "Get a faster disk, or write less: bulk_io_checkpoint_relations shows what is written.";
}

/* The last one to begin before the stall ended, unless that was over when the stall began. */
static bool
read_checkpoint_of(const Stall *stall, CheckpointRecord *record)
{
	IdRange		ids = history_read_summary().checkpoints;

	while (ids.next - ids.first > 1)
	{
		int64		middle = ids.first + (ids.next - ids.first) / 2;

		if (history_read_checkpoint(middle, record) && record->write.started_at > stall->finished_at)
			ids.next = middle;
		else
			ids.first = middle;
	}
	return ids.first < ids.next && history_read_checkpoint(ids.first, record) &&
		record->write.started_at <= stall->finished_at && record->write.finished_at >= stall->started_at;
}

const char *
advice_checkpoint_remedy(const Stall *stall, const Recent *recent)
{
	CheckpointRecord record;
	bool		is_known = read_checkpoint_of(stall, &record);
	double		forced_rate = wal_rate(recent, is_forced);

	if (is_known && (has_cause(&record, "manual") || has_cause(&record, "request")))
		return "Ask for checkpoints in a quiet hour, and let backups begin with a spread one. bulk_io_checkpoints says who has asked.";
	if (is_known && is_forced(&record) && suggest_more_wal(recent) != NULL)
		return suggest_more_wal(recent);
	if (is_known && is_forced(&record) && forced_rate > 0 && larger_wal_size(forced_rate, CheckPointTimeout) == 0)
		return NULL;
	return advice_was_set_since("checkpoint_timeout", stall->finished_at) ? NULL : suggest_more_time(recent);
}

static bool
are_forced_by_wal(const Recent *recent)
{
	return is_common(count_cases(recent, recent->count, is_forced), count_cases(recent, recent->count, is_spread)) && suggest_more_wal(recent) != NULL;
}

static bool
find_forced_by_wal(Rows *rows, const Recent *recent)
{
	if (!are_forced_by_wal(recent))
		return false;
	return advice_emit(rows, "checkpoints are forced by WAL",
					   psprintf("%d of the last %d automatic checkpoints began because WAL had reached max_wal_size, which is %d MB. Before them, WAL grew by %.1f MB a second.",
								count_cases(recent, recent->count, is_forced), count_cases(recent, recent->count, is_spread),
								max_wal_size_mb, wal_rate(recent, is_forced)),
					   suggest_more_wal(recent));
}

/* An image is at most a page, and less where it has a hole or is compressed. */
static bool
find_images(Rows *rows, const Recent *recent, const Suffering *suffering)
{
	bool		compresses = !advice_server_has("wal_compression", "off");
	int			count = count_since_set(recent, recent->count, "wal_compression");
	double		megabytes = 0;
	double		images = 0;
	double		share;

	if (compresses)
		count = count_since_set(recent, count, "checkpoint_timeout");
	for (int i = 0; i < count; i++)
	{
		if (recent->records[i].wal_fpi == NOT_OBSERVED || recent->records[i].wal_bytes == NOT_OBSERVED)
			continue;
		megabytes += (double) recent->records[i].wal_bytes / MEGABYTE;
		images += (double) recent->records[i].wal_fpi;
	}
	share = images * BLCKSZ / MEGABYTE / Max(megabytes, 1);
	if (megabytes < LEAST_WAL_MB || share < (compresses ? 2 : 0.5) || (compresses && longer_timeout(recent) == NULL))
		return false;
	if (!clients_felt(recent, count, suffering) && !are_forced_by_wal(recent))
		return false;

	return advice_emit(rows, "full-page images dominate WAL",
					   psprintf("%.0f MB of WAL held %.0f images, of pages that come to %.0f MB. %s", megabytes, images, images * BLCKSZ / MEGABYTE,
								clients_felt(recent, count, suffering) ? "Clients have felt those checkpoints." : "That brings checkpoints on early."),
					   compresses ? psprintf("Set %s: a page is logged whole only once between checkpoints.", longer_timeout(recent)) :
					   psprintf("Set wal_compression = %s.", advice_compression()));
}

/* What they write is felt when the kernel or a checkpoint's fsync sends it. */
static bool
find_backends_writing(Rows *rows, const Recent *recent, const Suffering *suffering)
{
	int			count = count_since_set(recent, count_since_set(recent, count_since_enabled(recent), "shared_buffers"), "bulk_io.cleaner");
	int64		by_backends = 0;
	int64		by_checkpoints = 0;

	for (int i = 0; i < count; i++)
	{
		const CheckpointRecord *record = &recent->records[i];

		if (record->backend_writes == NOT_OBSERVED)
			continue;
		by_backends += record->backend_writes;
		by_checkpoints += record->write.counts.buffers + Max(record->write.buffers_left_to_core, 0);
	}
	if (by_backends < LEAST_BACKEND_WRITES || by_backends <= by_checkpoints)
		return false;
	if (!clients_felt(recent, count, suffering) && !has_stalls(recent, count, suffering, CAUSE_KERNEL_WRITEBACK))
		return false;

	return advice_emit(rows, "backends do the writing",
					   psprintf("Queries wrote %" PRId64 " pages themselves, to make room in shared_buffers. Checkpoints wrote %" PRId64 ".",
								by_backends, by_checkpoints),
					   !extension_is_enabled() ? "Set bulk_io.enabled = on, since the cleaner does not run while it is off." :
					   cleaner_mode == CLEANER_ON ? "Raise shared_buffers, since the cleaner has not kept up." :
					   "Set bulk_io.cleaner = on, or raise shared_buffers.");
}

static bool
find_disk_at_limit(Rows *rows, const Recent *recent, const Suffering *suffering)
{
	const char *to_pace = advice_to_pace_checkpoints();
	const PaceRecord *worst = NULL;
	StringInfoData evidence;
	int			count = count_since_enabled(recent);
	int			restless;
	int			slowing;
	bool		has_stalled;

	if (to_pace == NULL)
	{
		count = count_since_set(recent, count, "bulk_io.yield");
		count = count_since_set(recent, count, "bulk_io.elevator");
		count = count_since_set(recent, count, "checkpoint_timeout");
	}
	restless = count_cases(recent, count, had_no_rest);
	slowing = count_cases(recent, count, slowed_commits);
	has_stalled = has_stalls(recent, count, suffering, CAUSE_CHECKPOINT) || has_stalls(recent, count, suffering, CAUSE_UNKNOWN);
	if (!is_common(slowing, count) && !(is_common(restless, count) && has_stalled))
		return false;

	for (const CheckpointRecord *record = recent->records; record < recent->records + count; record++)
	{
		if (slowed_commits(record) && (worst == NULL || record->pace.commit_latency_during > worst->commit_latency_during))
			worst = &record->pace;
	}
	initStringInfo(&evidence);
	appendStringInfo(&evidence, "Of the last %d checkpoints, %d found no time to rest, and %d slowed commits down.", count, restless, slowing);
	if (worst != NULL)
		appendStringInfo(&evidence, " At worst a commit took %.1f ms on average, against %.1f ms before.",
						 worst->commit_latency_during, worst->commit_latency_before);
	return advice_emit(rows, "the disk is at its limit", evidence.data, to_pace != NULL ? to_pace : suggest_more_time(recent));
}

bool
advice_on_checkpoints(Rows *rows, const Recent *recent, const Suffering *suffering)
{
	bool		found = find_disk_at_limit(rows, recent, suffering);

	found |= find_forced_by_wal(rows, recent);
	found |= find_images(rows, recent, suffering);
	found |= find_backends_writing(rows, recent, suffering);
	return found;
}
