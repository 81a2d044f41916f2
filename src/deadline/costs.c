/*
 * costs.c
 *	  What the server has learnt of its disk and of its recoveries.
 *
 * Unlike the history, this must survive a crash, so it is saved as it changes.
 * Format 1 is one SavedCosts, in the machine's byte order.  It fits in a sector,
 * and is written in place with no fsync: if it is lost, the defaults return.
 */
#include "postgres.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "base/reserve.h"
#include "deadline/costs.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"

#define LOCK_NAME "BulkIOCosts"
#define FILE_NAME PGSTAT_STAT_PERMANENT_DIRECTORY "/bulk_io_elevator.costs"
#define FILE_MAGIC 0x434F4942
#define FILE_VERSION 1

/* The factor by which a cost must move to be saved again. */
#define WORTH_SAVING 1.2

typedef struct SavedCosts
{
	uint32		magic;
	uint32		version;
	Costs		costs;
	pg_crc32c	crc;
} SavedCosts;

StaticAssertDecl(sizeof(SavedCosts) == 104, "the stored costs have changed: raise FILE_VERSION, and keep reading the old");

typedef struct SharedCosts
{
	LWLock	   *lock;
	Costs		current;
	Costs		saved;
} SharedCosts;

/*
 * In milliseconds.  The disk is a volume of 3,000 IOPS and 125 MB/s; see
 * src/deadlines.md for the rest.
 */
static const Costs defaults = {
	.disk = {{[DISK_REQUESTS] = 0.33,[DISK_FURTHER_PAGES] = 0.055}},
	.replay = {{[REPLAY_RECORDS] = 0.0005,[REPLAY_KILOBYTES] = 0.0005,[REPLAY_IMAGES] = 0.004,[REPLAY_READS] = 0.006}},
	.file_sync = 0.3,
	.closing_factor = 1,
};

static SharedCosts *shared;

static pg_crc32c
checksum_of(const SavedCosts *saved)
{
	pg_crc32c	crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, saved, offsetof(SavedCosts, crc));
	FIN_CRC32C(crc);
	return crc;
}

/* The saved costs, or the defaults if the file is missing or unsound. */
static Costs
load(void)
{
	int			fd = OpenTransientFile(FILE_NAME, O_RDONLY | PG_BINARY);
	SavedCosts	saved;
	bool		is_good;

	if (fd < 0 && errno == ENOENT)
		return defaults;

	is_good = fd >= 0 && read(fd, &saved, sizeof(saved)) == sizeof(saved) && saved.magic == FILE_MAGIC &&
		saved.version == FILE_VERSION && EQ_CRC32C(saved.crc, checksum_of(&saved));
	if (fd >= 0)
		CloseTransientFile(fd);
	if (is_good)
		return saved.costs;

	ereport(LOG,
			errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("ignoring unreadable file \"%s\"", FILE_NAME),
			errdetail("Times for shutdown and recovery are estimated from defaults until they are learnt again."));
	return defaults;
}

/* A checkpoint may call this, so it raises no error. */
static void
save(const Costs *costs)
{
	int			fd = BasicOpenFile(FILE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC | PG_BINARY);
	SavedCosts	saved;

	memset(&saved, 0, sizeof(saved));
	saved.magic = FILE_MAGIC;
	saved.version = FILE_VERSION;
	saved.costs = *costs;
	saved.crc = checksum_of(&saved);

	/* A short write sets no errno. */
	if (fd >= 0)
		errno = ENOSPC;
	if (fd < 0 || write(fd, &saved, sizeof(saved)) != sizeof(saved))
		ereport(LOG,
				errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", FILE_NAME),
				errhidestmt(true), errhidecontext(true));
	if (fd >= 0)
		close(fd);
}

void
costs_reserve(void)
{
	LWLock	   *lock = reserve_lock(LOCK_NAME);

	shared = reserve_memory("bulk_io costs", sizeof(SharedCosts));
	if (shared == NULL)
		return;
	shared->lock = lock;
	shared->current = shared->saved = load();
	governor_assume_costs(&shared->saved.disk, shared->saved.disk.of[DISK_REQUESTS] != defaults.disk.of[DISK_REQUESTS]);
}

Costs
costs_read(void)
{
	Costs		costs;

	LWLockAcquire(shared->lock, LW_SHARED);
	costs = shared->current;
	LWLockRelease(shared->lock);
	costs.disk = governor_costs();
	return costs;
}

Costs
costs_begin_change(void)
{
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	shared->current.disk = governor_costs();
	return shared->current;
}

static bool
is_far(double a, double b)
{
	return Max(a, b) > WORTH_SAVING * Min(a, b) && Min(a, b) > 0;
}

void
costs_end_change(const Costs *changed)
{
	Costs		current = *changed;
	const Costs *costs = &current;
	const Costs *saved = &shared->saved;
	bool		has_moved = is_far(costs->file_sync, saved->file_sync) || is_far(costs->closing_factor, saved->closing_factor) ||
		costs->disk_is_measured != saved->disk_is_measured || costs->has_timed_closing != saved->has_timed_closing;

	current.disk = governor_costs();
	for (int i = 0; i < MAX_TERMS; i++)
		has_moved |= is_far(costs->disk.of[i], saved->disk.of[i]) || is_far(costs->replay.of[i], saved->replay.of[i]);

	shared->current = *costs;
	if (has_moved)
		shared->saved = *costs;
	LWLockRelease(shared->lock);

	if (has_moved)
		save(costs);
}
