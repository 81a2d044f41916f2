/*
 * cache_scan.c
 *	  The relations' files, and what the kernel has yet to write of them.
 *
 * A cache lists the data directory, and asks the kernel how many pages of
 * each changed file are dirty.  That is costly, so the result is shared, and
 * stays valid for LIFE_PER_COST times as long as it took.  Whoever finds it
 * expired takes a new one.  Until then, readers add the blocks that have been
 * written into the cache since.
 *
 * If the kernel cannot count dirty pages, those written blocks are all that we
 * know.  Their number then decays over FADING_MS, the age at which the kernel
 * writes a page back by default.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "deadline/cache_scan.h"
#include "engine/engine.h"
#include "engine/writeback.h"
#include "pace/cached.h"
#include "pace/controller.h"
#include "stats/history.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#define SHORTEST_LIFE_MS 200
#define LIFE_PER_COST 50

/*
 * A file is counted in pieces of this size, so that dirty pages which crowd at
 * its end are not taken to be scattered over all of it.
 */
#define PIECE_BLOCKS 4096

#define FADING_MS 30000.0

/* For pages of which nothing is known. */
#define RUNS_PER_PAGE 0.5

typedef struct Taken
{
	CacheScan		cache;
	int64		written;		/* cached_total() at the time */
	double		at;
	double		expires;
} Taken;

typedef struct SharedCacheScan
{
	slock_t		mutex;
	Taken		last;
} SharedCacheScan;

static SharedCacheScan *shared;

void
cache_scan_reserve(void)
{
	shared = reserve_memory("bulk_io cache", sizeof(SharedCacheScan));
	if (shared != NULL)
		SpinLockInit(&shared->mutex);
}

FileList
cache_scan_changed_files(void)
{
	IdRange		ids = history_read_summary().checkpoints;
	CheckpointRecord last;

	if (ids.next > ids.first && history_read_checkpoint(ids.next - 1, &last))
		return changed_files(Max(last.write.started_at, PgStartTime));
	return changed_files(PgStartTime);
}

/*
 * Add the file's dirty pages and their likely runs.  Returns false, perhaps
 * after adding some, if the kernel cannot count them.
 */
static bool
count_file(CacheScan *cache, const FileTag *tag)
{
	int			blocks = writeback_file_blocks(tag);
	Range		piece = {*tag};

	for (; piece.first < blocks; piece.first += PIECE_BLOCKS)
	{
		int			dirty;

		piece.count = Min(blocks - piece.first, PIECE_BLOCKS);
		dirty = writeback_count_dirty(&piece, 0);
		if (dirty < 0)
			return false;
		cache->cached_pages += dirty;
		cache->cached_runs += likely_runs(dirty, piece.count);
	}
	return true;
}

/*
 * The cache plus the blocks written since it was taken.  "written" is the
 * present cached_total().  Safe under the spinlock.
 */
static CacheScan
brought_up_to_date(const Taken *taken, int64 written)
{
	CacheScan		cache = taken->cache;
	double		more = enableFsync && !engine_files_are_direct() ? (double) Max(written - taken->written, 0) : 0;

	cache.cached_runs += more * (cache.cached_pages > more ? cache.cached_runs / cache.cached_pages : RUNS_PER_PAGE);
	cache.cached_pages += more;
	return cache;
}

static Taken
take(const Taken *last)
{
	Taken		taken = {.written = cached_total(),.at = clock_ms()};
	CacheScan	   *cache = &taken.cache;
	FileList	files = cache_scan_changed_files();
	bool		is_counted = true;

	cache->files = files.seen;
	cache->changed = files.count;
	cache->unlogged = files.init_forks;
	for (int i = 0; i < files.count && is_counted && enableFsync; i++)
	{
		CHECK_FOR_INTERRUPTS();
		is_counted = count_file(cache, &files.tags[i]);
	}
	pfree(files.tags);

	if (!is_counted)
	{
		cache->cached_pages = brought_up_to_date(last, taken.written).cached_pages * exp((last->at - taken.at) / FADING_MS);
		cache->cached_runs = cache->cached_pages * RUNS_PER_PAGE;
	}
	taken.expires = taken.at + Max((clock_ms() - taken.at) * LIFE_PER_COST, SHORTEST_LIFE_MS);
	return taken;
}

CacheScan
cache_scan_read(void)
{
	Taken		taken;

	SpinLockAcquire(&shared->mutex);
	taken = shared->last;
	SpinLockRelease(&shared->mutex);
	if (clock_ms() < taken.expires)
		return brought_up_to_date(&taken, cached_total());

	taken = take(&taken);
	SpinLockAcquire(&shared->mutex);
	shared->last = taken;
	SpinLockRelease(&shared->mutex);
	return taken.cache;
}

void
cache_scan_note_drained(double pages)
{
	Taken	   *last = &shared->last;
	int64		written = cached_total();
	double		left;

	SpinLockAcquire(&shared->mutex);
	last->cache = brought_up_to_date(last, written);
	last->written = written;
	left = 1 - Min(pages / Max(last->cache.cached_pages, 1), 1);
	last->cache.cached_pages *= left;
	last->cache.cached_runs *= left;
	SpinLockRelease(&shared->mutex);
}
