/*
 * writeback.c
 *	  Sending ranges of the kernel's cache to the device, and waiting for them.
 *
 * A buffered write says nothing about the device.  To bound what is in flight,
 * we start each range with sync_file_range(), and later wait for it with the
 * same call.  No descriptor is kept in between.
 *
 * The waiting call has a trap.  The kernel reports a lost write once to each
 * descriptor, and never to one that is opened after any has had the report.
 * So the call can take the error that the checkpoint's fsync should have got.
 * Its failure is therefore a failed fsync: a PANIC, unless data_sync_retry is
 * on.
 *
 * In a process other than the checkpointer that is not enough, since a
 * checkpoint could complete between the call's return and the PANIC.  Such a
 * process announces the file that it has open, and records a failure before it
 * withdraws that.  After each fsync the checkpointer waits out the
 * announcements of that file, and then looks for a failure.
 *
 * An unpatched checkpointer looks for nothing.  There we leave the error where
 * it is, by asking cachestat() again and again whether the range is still in
 * flight.  Only on a kernel without that do we make the waiting call, and then
 * under the lock without which no checkpoint can enter itself in pg_control.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/reserve.h"
#include "base/shortage.h"
#include "base/waits.h"
#include "common/hashfn.h"
#include "engine/segment.h"
#include "engine/writeback.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "server/compat.h"
#include "storage/fd.h"
#include "storage/lwlock.h"
#include "utils/wait_event.h"

#define MAX_TRACKED 256

/*
 * The pause between two looks at a range is this share of the wait so far,
 * within the two bounds.
 */
#define POLL_SHARE 0.125
#define SHORTEST_POLL_MS 0.05
#define LONGEST_POLL_MS 2.0

/*
 * Polling gives up after this long, because other writers can keep a range in
 * flight for ever and we serve no interrupts meanwhile.
 */
#define POLL_FOR_MS 2000

/* Linux 6.5 has it, and the C library has no wrapper. */
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif

typedef struct CacheCounts
{
	uint64		cached;
	uint64		dirty;
	uint64		in_writeback;
	uint64		evicted;
	uint64		lately_evicted;
} CacheCounts;

typedef struct SharedWriteback
{
	pg_atomic_uint32 failure;	/* an errno that no checkpoint has reported */
	pg_atomic_uint32 announcers;

	/* By process number: a serial number above the file's hash, or 0. */
	pg_atomic_uint64 announced[FLEXIBLE_ARRAY_MEMBER];
} SharedWriteback;

static SharedWriteback *shared;
static bool skipped_wait;

/* A ring, oldest first. */
static struct
{
	Range		ranges[MAX_TRACKED];
	double		units[MAX_TRACKED];
	uint64		started;
	uint64		finished;
	double		in_flight;
}			tracked;

static Size
shared_size(void)
{
	return offsetof(SharedWriteback, announced) + MaxBackends * sizeof(pg_atomic_uint64);
}

void
writeback_reserve(void)
{
	shared = reserve_memory("bulk_io writeback", shared_size());
	if (shared == NULL)
		return;
	pg_atomic_init_u32(&shared->failure, 0);
	pg_atomic_init_u32(&shared->announcers, 0);
	for (int i = 0; i < MaxBackends; i++)
		pg_atomic_init_u64(&shared->announced[i], 0);
}

static uint32
hash_of(const FileTag *tag)
{
	return hash_bytes((const unsigned char *) &tag->rlocator, sizeof(tag->rlocator));
}

/*
 * Open the file and, outside the checkpointer, announce that we have it open.
 * Returns false if it cannot be opened.  No error may be raised between this
 * and close_file(), or the checkpointer would go on waiting for the
 * announcement to be withdrawn.
 */
static bool
open_file(Segment *segment, const FileTag *tag)
{
	static uint64 serial;

	/* On NFS, closing a writable descriptor flushes the whole file. */
	if (!segment_open(segment, tag, O_RDONLY))
		return false;
	if (!AmCheckpointerProcess())
	{
		pg_atomic_write_u64(&shared->announced[MyProcNumber], (++serial | 1U << 31) << 32 | hash_of(tag));
		pg_atomic_fetch_add_u32(&shared->announcers, 1);
	}
	return true;
}

/*
 * Close the file and withdraw its announcement.  "error" is the errno of a
 * lost write, or 0.  A lost write or a failure to close is reported as a
 * failed fsync, after it has been recorded for the checkpointer to find.
 */
static void
close_file(const Segment *segment, int error)
{
	int			close_error = segment_close(segment);

	if (error == 0)
		error = close_error;

	if (!AmCheckpointerProcess())
	{
		if (error != 0)
			pg_atomic_write_membarrier_u32(&shared->failure, error);
		pg_atomic_write_membarrier_u64(&shared->announced[MyProcNumber], 0);
		pg_atomic_fetch_sub_u32(&shared->announcers, 1);
	}
	if (error == 0)
		return;

	errno = error;
	ereport(data_sync_elevel(ERROR),
			errcode_for_lost_write(),
			errmsg("could not write back file \"%s\": %m", segment_path(segment->tag).str));
}

void
writeback_confirm_sync(const FileTag *tag)
{
	uint32		failure;

	for (int i = 0; i < MaxBackends && pg_atomic_read_membarrier_u32(&shared->announcers) > 0; i++)
	{
		uint64		seen = pg_atomic_read_u64(&shared->announced[i]);

		while (seen != 0 && (uint32) seen == hash_of(tag) && pg_atomic_read_u64(&shared->announced[i]) == seen)
		{
			/* Not a sleep on the latch, which would swallow a wake-up. */
			pgstat_report_wait_start(wait_event_for(WAIT_WRITEBACK));
			pg_usleep(1000);
			pgstat_report_wait_end();
		}
	}

	failure = pg_atomic_exchange_u32(&shared->failure, 0);
	if (failure == 0)
		return;

	errno = (int) failure;
	ereport(data_sync_elevel(ERROR),
			errcode_for_lost_write(),
			errmsg("another process could not write back a data file: %m"));
}

/* Returns 0 or an errno. */
static int
sync_range(int fd, const Range *range, unsigned int flags, uint32 wait_event)
{
	int			result;

	pgstat_report_wait_start(wait_event);
	do
		result = sync_file_range(fd, (off_t) range->first * BLCKSZ, (off_t) range->count * BLCKSZ, flags);
	while (result != 0 && errno == EINTR);
	pgstat_report_wait_end();
	return result != 0 ? errno : 0;
}

bool
writeback_start(const Range *range)
{
	Segment		segment;
	int			error;
	bool		refused;

	if (!open_file(&segment, &range->tag))
		return false;
	error = sync_range(segment.fd, range, SYNC_FILE_RANGE_WRITE, WAIT_EVENT_DATA_FILE_FLUSH);

	/*
	 * Only here can a refusal be told from a lost write with the same errno:
	 * a call that does not wait takes no error from the fsync.
	 */
	refused = error == ENOSYS || error == EOPNOTSUPP || error == EINVAL || error == ESPIPE ||
		error == EPERM || error == EACCES;
	close_file(&segment, refused ? 0 : error);
	return !refused;
}

void
writeback_track(const Range *range, double units)
{
	if (tracked.started - tracked.finished == MAX_TRACKED)
		writeback_finish_one();

	tracked.ranges[tracked.started % MAX_TRACKED] = *range;
	tracked.units[tracked.started++ % MAX_TRACKED] = units;
	tracked.in_flight += units;
	INJECTION_POINT("bulk-io-writeback-started", NULL);
}

double
writeback_in_flight(void)
{
	return tracked.started > tracked.finished ? tracked.in_flight : 0;
}

/*
 * Ask cachestat() about the range, in the kernel's pages.  Returns false if
 * the kernel will not say.  A file that cannot be opened counts as having
 * nothing cached.
 */
static bool
count_cached(const Range *range, CacheCounts *pages)
{
	uint64		bytes[2] = {(uint64) range->first * BLCKSZ, (uint64) range->count * BLCKSZ};
	Segment		segment;
	bool		known;

	memset(pages, 0, sizeof(*pages));
	if (IS_INJECTION_POINT_ATTACHED("bulk-io-no-cachestat"))
		return false;
	if (!open_file(&segment, &range->tag))
		return true;
	known = syscall(SYS_cachestat, segment.fd, bytes, pages, 0) == 0;
	close_file(&segment, 0);
	return known;
}

/*
 * Wait for the range with sync_file_range(), which may take an error that was
 * meant for an fsync.
 *
 * This and wait_by_polling() both start the range again, because the first
 * start passes over a large folio while a part of it is in flight.
 */
static void
wait_in_kernel(const Range *range, uint32 wait_event)
{
	const unsigned int flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	Segment		segment;
	int			error;

	if (!open_file(&segment, &range->tag))
		return;
	error = sync_range(segment.fd, range, flags, wait_event);

	/* Only for waiting at: an error here would leave the announcement up. */
	INJECTION_POINT("bulk-io-writeback-waited", NULL);
	close_file(&segment, error);
}

/*
 * Wait for the range without consuming any error that the kernel holds for the
 * file.  Returns false if the kernel will not say what is in flight.  True
 * means only that the wait is over, since it may have timed out.
 */
static bool
wait_by_polling(const Range *range, uint32 wait_event)
{
	double		start = clock_ms();
	bool		written_again = false;
	CacheCounts pages;

	while (count_cached(range, &pages))
	{
		if (clock_ms() - start > POLL_FOR_MS)
			return true;
		if (pages.in_writeback > 0)
		{
			double		pause = Min(Max((clock_ms() - start) * POLL_SHARE, SHORTEST_POLL_MS), LONGEST_POLL_MS);

			pgstat_report_wait_start(wait_event);
			pg_usleep((long) (pause * 1000));
			pgstat_report_wait_end();
		}
		else if (pages.dirty == 0 || written_again || !writeback_start(range))
			return true;
		else
			written_again = true;
	}
	return false;
}

/*
 * Make the waiting call on an unpatched server.  We hold ControlFileLock
 * meanwhile, so that no checkpoint can complete between our taking an error
 * and the PANIC.  Where that would be unsafe or would hold up replay, the wait
 * is skipped.
 */
static void
wait_holding_checkpoints_back(const Range *range, uint32 wait_event)
{
	double		start = clock_ms();

	skipped_wait |= data_sync_retry || RecoveryInProgress();

	/* A failure would then be no PANIC, and the checkpoint would go on. */
	if (data_sync_retry)
		return;

	/* Replay needs the lock for nearly every page that it evicts. */
	if (RecoveryInProgress())
		return;

	LWLockAcquire(ControlFileLock, LW_SHARED);
	wait_in_kernel(range, wait_event);
	LWLockRelease(ControlFileLock);

	/* Let whoever has been waiting for the lock have it before we do again. */
	if (clock_ms() - start >= 1)
		pg_usleep(100);
}

void
writeback_finish_one(void)
{
	uint32		wait_event = wait_event_for(WAIT_WRITEBACK);
	const Range *range = &tracked.ranges[tracked.finished % MAX_TRACKED];

	Assert(tracked.started > tracked.finished);
	tracked.in_flight -= tracked.units[tracked.finished++ % MAX_TRACKED];
	if (core_problem() == NULL)
		wait_in_kernel(range, wait_event);
	else if (!wait_by_polling(range, wait_event))
		wait_holding_checkpoints_back(range, wait_event);
}

bool
writeback_skipped_wait(void)
{
	bool		skipped = skipped_wait;

	skipped_wait = false;
	return skipped;
}

void
writeback_forget(void)
{
	tracked.finished = tracked.started;
	tracked.in_flight = 0;
}

int
writeback_file_blocks(const FileTag *tag)
{
	Segment		segment;
	struct stat status;
	int			blocks;

	if (!open_file(&segment, tag))
		return 0;
	blocks = fstat(segment.fd, &status) == 0 ? (int) Min(status.st_size / BLCKSZ, RELSEG_SIZE) : 0;
	close_file(&segment, 0);
	return blocks;
}

int
writeback_count_dirty(const Range *range)
{
	CacheCounts pages;

	if (!count_cached(range, &pages))
		return -1;
	return (int) Min((pages.dirty * getpagesize() + BLCKSZ - 1) / BLCKSZ, (uint64) range->count);
}
