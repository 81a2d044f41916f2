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
 * flight.  Without that, a primary makes the waiting call with the completion
 * of checkpoints delayed, which holds up the checkpointer alone.  Restartpoints
 * cannot be delayed, so a standby polls by probing the cache.
 *
 * Sessions make fsyncs too, and nothing holds those up: under wal_level =
 * minimal, a commit syncs its new files through new descriptors.  The worker
 * drains files for which no sync has been requested, so it polls on a patched
 * server as well, and at that level nobody who polls falls back on the waiting
 * call.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/reserve.h"
#include "base/system_calls.h"
#include "base/waits.h"
#include "base/worker.h"
#include "common/hashfn.h"
#include "engine/devices.h"
#include "engine/page_cache.h"
#include "engine/writeback.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "server/processes.h"
#include "storage/fd.h"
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

/* Probing cannot even tell when a page is only being dirtied again and again. */
#define PROBE_FOR_MS 250

typedef struct SharedWriteback
{
	pg_atomic_uint32 failure;	/* an errno that no checkpoint has reported */
	pg_atomic_uint32 announcers;

	/* By process number: a serial number above the file's hash, or 0. */
	pg_atomic_uint64 announced[FLEXIBLE_ARRAY_MEMBER];
} SharedWriteback;

static SharedWriteback *shared;
static const char *start_problem;
static bool skipped_wait;

typedef struct Tracked
{
	Range		range;
	int			device;			/* -1 once it has been waited for */
	double		units;
} Tracked;

/* A ring, oldest first. */
static struct
{
	Tracked		ring[MAX_TRACKED];
	uint64		started;
	uint64		finished;
	double		in_flight[MAX_DEVICES];
}			tracked;

static int
try_sync_file_range(void)
{
	return sync_file_range(-1, 0, 0, SYNC_FILE_RANGE_WRITE) < 0 ? errno : 0;
}

/* Stock makes this call only while a *_flush_after setting is on. */
void
writeback_init(void)
{
	start_problem = system_call_problem("sync_file_range", try_sync_file_range, EBADF);
	page_cache_init();
}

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
 * announcement to be withdrawn.  "access" must be for reading only: on NFS,
 * closing a writable descriptor flushes the whole file.
 */
static bool
open_file(Segment *segment, const FileTag *tag, int access)
{
	static uint64 serial;

	if (!segment_open(segment, tag, access))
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
			errcode_for_file_access(),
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
			errcode_for_file_access(),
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

	if (start_problem != NULL || !open_file(&segment, &range->tag, O_RDONLY))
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
writeback_track(const Range *range, int device, double units)
{
	Tracked		entry = {*range, device, units};

	if (tracked.started - tracked.finished == MAX_TRACKED)
		writeback_finish_one(tracked.ring[tracked.finished % MAX_TRACKED].device);

	tracked.ring[tracked.started++ % MAX_TRACKED] = entry;
	tracked.in_flight[device] += units;
	INJECTION_POINT("bulk-io-writeback-started", NULL);
}

/* The place of the device's oldest range, which is "started" if it has none. */
static uint64
find_oldest(int device)
{
	uint64		place = tracked.finished;

	while (place < tracked.started && tracked.ring[place % MAX_TRACKED].device != device)
		place++;
	return place;
}

bool
writeback_is_busy(int device)
{
	return find_oldest(device) < tracked.started;
}

double
writeback_in_flight(int device)
{
	return tracked.in_flight[device];
}

/*
 * Wait for the range with sync_file_range(), which may take an error that was
 * meant for an fsync.
 *
 * This and the other waits all start the range again, because the first
 * start passes over a large folio while a part of it is in flight.
 */
static void
wait_in_kernel(const Range *range, uint32 wait_event)
{
	const unsigned int flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	Segment		segment;
	int			error;

	if (!open_file(&segment, &range->tag, O_RDONLY))
		return;
	error = sync_range(segment.fd, range, flags, wait_event);

	/* Only for waiting at: an error here would leave the announcement up. */
	INJECTION_POINT("bulk-io-writeback-waited", NULL);
	close_file(&segment, error);
}

/*
 * The answer for a file that has just failed to open with page_cache_access():
 * -1 if it is there but may not be probed.
 */
static int
answer_unopened(int if_gone)
{
	return errno == EINVAL || errno == EPERM ? -1 : if_gone;
}

/* Put a question of page_cache.h to the file. */
static int
ask(int (*question) (const Segment *, const Range *), const Range *range, int if_gone)
{
	Segment		segment;
	int			answer;

	if (!open_file(&segment, &range->tag, page_cache_access()))
		return answer_unopened(if_gone);
	answer = question(&segment, range);
	close_file(&segment, 0);
	return answer;
}

int
writeback_count_leading_clean(const Range *range)
{
	return ask(page_cache_count_leading_clean, range, range->count);
}

static void
pause_polling(double start, uint32 wait_event)
{
	double		pause = Min(Max((clock_ms() - start) * POLL_SHARE, SHORTEST_POLL_MS), LONGEST_POLL_MS);

	pgstat_report_wait_start(wait_event);
	pg_usleep((long) (pause * 1000));
	pgstat_report_wait_end();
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
	int			in_flight;

	while ((in_flight = ask(page_cache_is_in_writeback, range, false)) >= 0)
	{
		if (clock_ms() - start > POLL_FOR_MS)
			return true;
		if (in_flight)
			pause_polling(start, wait_event);
		else if (written_again || writeback_count_dirty(range, 0) == 0 || !writeback_start(range))
			return true;
		else
			written_again = true;
	}
	return false;
}

/* The same without cachestat().  A block is done once it has been seen clean. */
static bool
wait_by_probing(Range range, uint32 wait_event)
{
	double		start = clock_ms();
	int			clean;

	while ((clean = writeback_count_leading_clean(&range)) >= 0)
	{
		range.first += clean;
		range.count -= clean;
		if (range.count == 0 || clock_ms() - start > PROBE_FOR_MS || !writeback_start(&range))
			return true;
		pause_polling(start, wait_event);
	}
	return false;
}

/* Why a process that must be careful may not make the waiting call now, or NULL. */
static const char *
kernel_wait_problem(void)
{
	/* A failure would then be no PANIC, and the checkpoint would go on. */
	if (data_sync_retry)
		return "Under \"data_sync_retry\", waiting in the kernel could hide a lost write.";
	if (!XLogIsNeeded())
		return "Under \"wal_level\" minimal, waiting in the kernel could hide a lost write from a commit.";
	if (core_problem() != NULL && !checkpoint_delay_is_heeded())
		return "While restartpoints are made, waiting in the kernel could hide a lost write.";
	return NULL;
}

/* Returns false if there was no safe way to wait. */
static bool
wait_carefully(const Range *range, uint32 wait_event)
{
	bool		has_cachestat = page_cache_cachestat_problem() == NULL;

	if (has_cachestat && wait_by_polling(range, wait_event))
		return true;
	if (kernel_wait_problem() != NULL)
		return !has_cachestat && wait_by_probing(*range, wait_event);

	if (core_problem() == NULL)
	{
		wait_in_kernel(range, wait_event);
		return true;
	}

	/* No checkpoint may complete between our taking an error and the PANIC. */
	checkpoint_delay_begin();
	PG_TRY();
	{
		wait_in_kernel(range, wait_event);
	}
	PG_FINALLY();
	{
		checkpoint_delay_end();
	}
	PG_END_TRY();
	return true;
}

void
writeback_finish_one(int device)
{
	uint32		wait_event = wait_event_for(WAIT_WRITEBACK);
	Tracked    *oldest = &tracked.ring[find_oldest(device) % MAX_TRACKED];
	const Range *range = &oldest->range;

	Assert(writeback_is_busy(device));
	tracked.in_flight[device] -= oldest->units;
	oldest->device = -1;
	while (tracked.finished < tracked.started && tracked.ring[tracked.finished % MAX_TRACKED].device < 0)
		tracked.finished++;

	if (core_problem() == NULL && !worker_is_me())
		wait_in_kernel(range, wait_event);
	else if (!wait_carefully(range, wait_event))
		skipped_wait = true;
}

const char *
writeback_start_problem(void)
{
	return start_problem;
}

const char *
writeback_wait_problem(bool for_worker)
{
	if (start_problem != NULL)
		return start_problem;
	if ((core_problem() == NULL && !for_worker) || page_cache_cachestat_problem() == NULL || page_cache_probe_problem() == NULL)
		return NULL;
	return kernel_wait_problem();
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
	memset(tracked.in_flight, 0, sizeof(tracked.in_flight));
}

/* Not by fstat(), which on NFS flushes the whole file. */
int
writeback_file_blocks(const FileTag *tag)
{
	Segment		segment;
	off_t		size;

	if (!open_file(&segment, tag, O_RDONLY))
		return 0;
	size = lseek(segment.fd, 0, SEEK_END);
	close_file(&segment, 0);
	return (int) Min(Max(size, 0) / BLCKSZ, RELSEG_SIZE);
}

bool
writeback_block_is_new(const FileTag *tag, int block)
{
	PageHeaderData header = {0};
	Segment		segment;
	ssize_t		got;

	if (!open_file(&segment, tag, O_RDONLY))
		return true;
	got = pread(segment.fd, &header, sizeof(header), (off_t) block * BLCKSZ);
	close_file(&segment, 0);
	return got < 0 || PageIsNew((Page) &header);
}

int
writeback_count_dirty(const Range *range, int exact)
{
	Segment		segment;
	int			dirty;

	if (!open_file(&segment, &range->tag, page_cache_access()))
		return answer_unopened(0);
	dirty = page_cache_count_dirty(&segment, range, exact);
	close_file(&segment, 0);
	return dirty;
}
