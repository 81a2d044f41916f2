/*
 * latency.c
 *	  What the clients have felt, by the second and by the minute, and their stalls.
 *
 * A period lies in its ring at a place that follows from its time, and a stall
 * at its id.  They are locked, saved and loaded as the history is; see history.c.
 *
 * Format 1, in the machine's byte order: FileHeader, the Periods of each grain
 * that were observed, the Stalls of the header's range, and a CRC-32C.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "stats/latency.h"
#include "stats/saved_file.h"
#include "stats/seqlock.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#define FILE_NAME PGSTAT_STAT_PERMANENT_DIRECTORY "/bulk_io_elevator.latency"
#define FILE_MAGIC 0x4C494B42
#define FILE_VERSION 1

/* The parts of a long stall follow one another as closely as this. */
#define SEAM_USECS 10000

typedef struct FileHeader
{
	uint32		magic;
	uint32		version;
	uint32		periods[GRAINS];
	LatencyTotals totals;
} FileHeader;

StaticAssertDecl(sizeof(FileHeader) == 920 && sizeof(Period) == 800 && sizeof(Stall) == 400,
				 "the stored records have changed: raise FILE_VERSION, and keep reading the old");

typedef struct SharedLatency
{
	LWLock	   *writer_lock;
	SeqLock		seqlock;
	bool		changed;		/* since it was loaded */
	LatencyTotals totals;
	Period		periods[KEPT_SECONDS + KEPT_MINUTES];
	Stall		stalls[KEPT_STALLS];
} SharedLatency;

const char *const cause_names[CAUSES] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_CHECKPOINT] = "checkpoint",
	[CAUSE_KERNEL_WRITEBACK] = "kernel writeback",
	[CAUSE_WAL_FILE] = "WAL file creation",
	[CAUSE_AUTOVACUUM] = "autovacuum",
	[CAUSE_STATEMENT] = "statement",
	[CAUSE_BACKUP] = "backup",
	[CAUSE_SYNCHRONOUS_STANDBY] = "synchronous standby",
};

static SharedLatency *shared;

int
grain_seconds(Grain grain)
{
	return grain == BY_SECOND ? 1 : SECS_PER_MINUTE;
}

int
grain_periods(Grain grain)
{
	return grain == BY_SECOND ? KEPT_SECONDS : KEPT_MINUTES;
}

static int64
usecs_of(Grain grain)
{
	return grain_seconds(grain) * USECS_PER_SEC;
}

TimestampTz
grain_floor(Grain grain, TimestampTz time)
{
	return time - (time % usecs_of(grain) + usecs_of(grain)) % usecs_of(grain);
}

static Period *
ring_of(Grain grain)
{
	return shared->periods + (grain == BY_SECOND ? 0 : KEPT_SECONDS);
}

static Period *
place_of(Grain grain, TimestampTz started_at)
{
	return ring_of(grain) + (uint64) (started_at / usecs_of(grain)) % grain_periods(grain);
}

static size_t
file_size_for(const FileHeader *header)
{
	return sizeof(FileHeader) + ((size_t) header->periods[BY_SECOND] + header->periods[BY_MINUTE]) * sizeof(Period) +
		(header->totals.stalls.next - header->totals.stalls.first) * sizeof(Stall) + sizeof(pg_crc32c);
}

static const char *
objection_to(const char *image, size_t size)
{
	const FileHeader *header = (const FileHeader *) image;
	IdRange		ids;

	if (size < sizeof(FileHeader) + sizeof(pg_crc32c))
		return "The file is truncated.";
	if (header->magic == FILE_MAGIC && header->version > FILE_VERSION)
		return "The file was written by a newer version of bulk_io_elevator.";
	ids = header->totals.stalls;
	if (header->magic != FILE_MAGIC || !saved_file_has_checksum(image, size) ||
		ids.first < 1 || ids.next < ids.first || ids.next - ids.first > KEPT_STALLS || size != file_size_for(header))
		return "The file is damaged.";
	return NULL;
}

static void
load(void)
{
	size_t		size;
	char	   *image = saved_file_load(FILE_NAME, &size, objection_to);
	const FileHeader *header = (const FileHeader *) image;
	const Period *period;
	const Stall *stall;

	if (image == NULL)
		return;
	shared->totals = header->totals;
	period = (const Period *) (header + 1);
	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		for (uint32 i = 0; i < header->periods[grain]; i++, period++)
			*place_of(grain, period->started_at) = *period;
	}
	stall = (const Stall *) period;
	for (int64 id = header->totals.stalls.first; id < header->totals.stalls.next; id++)
		shared->stalls[id % KEPT_STALLS] = *stall++;
	pfree(image);
}

static void
save_at_exit(int code, Datum arg)
{
	FileHeader *header;
	Period	   *period;
	Stall	   *stall;

	/* After a crash, or a process killed in mid-change, it cannot be trusted. */
	if (code != 0 || !shared->changed || pg_atomic_read_u32(&shared->seqlock) % 2 != 0)
		return;

	header = palloc(sizeof(FileHeader) + sizeof(SharedLatency));
	memset(header, 0, sizeof(FileHeader));
	header->magic = FILE_MAGIC;
	header->version = FILE_VERSION;
	header->totals = shared->totals;
	period = (Period *) (header + 1);
	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		for (const Period *kept = ring_of(grain); kept < ring_of(grain) + grain_periods(grain); kept++)
		{
			if (kept->started_at == 0)
				continue;
			*period++ = *kept;
			header->periods[grain]++;
		}
	}
	stall = (Stall *) period;
	for (int64 id = header->totals.stalls.first; id < header->totals.stalls.next; id++)
		*stall++ = shared->stalls[id % KEPT_STALLS];
	saved_file_store(FILE_NAME, (char *) header, file_size_for(header));
	pfree(header);
}

void
latency_reserve(void)
{
	LWLock	   *lock = reserve_lock("BulkIOLatency");

	shared = reserve_memory("bulk_io latency", sizeof(SharedLatency));
	if (shared == NULL)
		return;
	shared->writer_lock = lock;
	pg_atomic_init_u32(&shared->seqlock, 0);
	shared->totals.stalls.first = shared->totals.stalls.next = 1;
	load();
	on_shmem_exit(save_at_exit, 0);
}

static void
begin_change(void)
{
	LWLockAcquire(shared->writer_lock, LW_EXCLUSIVE);
	if (!shared->changed)
		saved_file_remove(FILE_NAME);
	shared->changed = true;
	seqlock_begin_change(&shared->seqlock);
}

static void
end_change(void)
{
	seqlock_end_change(&shared->seqlock);
	LWLockRelease(shared->writer_lock);
}

void
latency_reset(void)
{
	LatencyTotals cleared = {0};

	begin_change();
	cleared.stalls.first = cleared.stalls.next = shared->totals.stalls.next;
	shared->totals = cleared;
	memset(shared->periods, 0, sizeof(shared->periods));
	end_change();
}

/* The period in which this time lies, which takes the place of an older one. */
static Period *
period_at(Grain grain, TimestampTz time)
{
	TimestampTz started_at = grain_floor(grain, time);
	Period	   *period = place_of(grain, started_at);

	if (period->started_at != started_at)
		memset(period, 0, sizeof(Period));
	period->started_at = started_at;
	return period;
}

void
latency_add(const Period *period)
{
	begin_change();
	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		Period	   *sum = period_at(grain, period->started_at);

		sum->seconds += period->seconds;
		sum->seconds_enabled += period->seconds_enabled;
		sum->wal_bytes += period->wal_bytes;
		for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
			wait_summary_add(&sum->waits[kind], &period->waits[kind]);
		for (Traffic traffic = 0; traffic < TRAFFICS; traffic++)
			sum->bytes[traffic] += period->bytes[traffic];
	}
	wait_totals_add(&shared->totals.commits, &period->waits[WAITS_FOR_COMMITS]);
	end_change();
}

static void
add_to_periods(const Stall *stall, bool is_new)
{
	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		TimestampTz from = Max(stall->started_at, stall->finished_at - (grain_periods(grain) - 1) * usecs_of(grain));

		period_at(grain, from)->stalls += is_new;
		while (from < stall->finished_at)
		{
			Period	   *period = period_at(grain, from);
			TimestampTz to = Min(period->started_at + usecs_of(grain), stall->finished_at);

			period->stall_time += (double) (to - from) / 1000;
			from = to;
		}
	}
}

static bool
prolongs(const Stall *stall, const Stall *last)
{
	return llabs(stall->started_at - last->finished_at) <= SEAM_USECS && stall->cause == last->cause && stall->pid == last->pid &&
		stall->relation == last->relation && stall->enabled == last->enabled;
}

bool
latency_add_stall(Stall *stall)
{
	IdRange    *ids = &shared->totals.stalls;
	StallTotals *totals = &shared->totals.by_cause[stall->cause];
	Stall	   *last;
	bool		is_new;

	begin_change();
	last = &shared->stalls[(ids->next - 1) % KEPT_STALLS];
	is_new = ids->first == ids->next || !prolongs(stall, last);
	if (is_new)
	{
		stall->id = ids->next++;
		ids->first = Max(ids->first, ids->next - KEPT_STALLS);
		shared->stalls[stall->id % KEPT_STALLS] = *stall;
	}
	else
	{
		last->finished_at = stall->finished_at;
		last->longest_wait = Max(last->longest_wait, stall->longest_wait);
		last->commits_delayed += stall->commits_delayed;
	}
	totals->stalls += is_new;
	totals->time += (double) (stall->finished_at - stall->started_at) / 1000;
	totals->commits_delayed += stall->commits_delayed;
	add_to_periods(stall, is_new);
	end_change();
	return is_new;
}

LatencyTotals
latency_read_totals(void)
{
	LatencyTotals totals;

	seqlock_read(&shared->seqlock, &totals, &shared->totals, sizeof(totals));
	return totals;
}

bool
latency_read_period(Grain grain, TimestampTz started_at, Period *period)
{
	seqlock_read(&shared->seqlock, period, place_of(grain, started_at), sizeof(Period));
	return period->started_at == started_at && period->seconds > 0;
}

bool
latency_read_stall(int64 id, Stall *stall)
{
	seqlock_read(&shared->seqlock, stall, &shared->stalls[id % KEPT_STALLS], sizeof(Stall));
	return stall->id == id;
}
