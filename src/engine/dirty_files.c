/*
 * dirty_files.c
 *	  The relations' files that have changed, and what the kernel has yet to
 *	  write of them.
 *
 * The true list is in the checkpointer's private memory, so we keep our own in
 * shared memory, and file_walk.c fills it.  With few files, whoever needs the
 * list walks the data directory, and writes pay nothing.  With many, the worker
 * watches the folders, and others walk only while it cannot keep up.
 *
 * A file leaves the list when a checkpoint completes that began after its last
 * change.  We see a checkpoint begin by the redo pointer, and complete by
 * pg_control.  It is taken to have begun when anybody last saw the earlier
 * pointer, so without the worker files may stay for one checkpoint more.
 *
 * The backlog is the kernel's count of the listed files' dirty pages.  While they are watched, one
 * that was found clean is not opened again until it changes.  Between counts we
 * add the blocks that have been written since.  Where the kernel will not count,
 * those are all that we know, and their number decays as the kernel's flusher would have it.
 */
#include "postgres.h"

#include <math.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "base/shortage.h"
#include "base/worker.h"
#include "engine/dirty_files.h"
#include "engine/engine.h"
#include "engine/file_walk.h"
#include "engine/flusher.h"
#include "engine/page_cache.h"
#include "engine/writeback.h"
#include "executor/instrument.h"
#include "server/processes.h"
#include "utils/timestamp.h"

/* Others wait this long for the worker to read its events, and then accept a list of that age. */
#define WAIT_FOR_WORKER_MS 20
#define OLDEST_LIST_MS 1000

/* A result is used for so many times as long as it took. */
#define LIST_LIFE_PER_COST 5
#define LIFE_PER_COST 50
#define IDLE_LIFE_PER_COST 1000
#define SHORTEST_LIFE_MS 200

/* A file is counted in pieces, as its dirty pages may crowd at one end. */
#define PIECE_BLOCKS 4096

/* The worker goes on reading events while it counts. */
#define FILES_PER_WATCH 256

/* One that changes more is likely to go through a table in order. */
#define SHORT_TRANSACTION_BLOCKS 256

/* That of two pages in one piece; no less can be seen. */
#define LEAST_CROWDING (2.0 / PIECE_BLOCKS)

/* For pages of which nothing is known. */
#define RUNS_PER_PAGE 0.5

typedef struct DirtyFile
{
	FileTag		tag;
	TimestampTz changed_at;		/* last */
	TimestampTz dirty_since;	/* 0 if it has been found clean since */
	int			pages;			/* dirty at the last count */
	int			blocks;			/* its length then */
} DirtyFile;

/* A moment before a checkpoint began. */
typedef struct Mark
{
	TimestampTz at;
	int64		written;
} Mark;

/* The lock covers the table of files, and all here but the atomics. */
typedef struct SharedDirtyFiles
{
	pg_atomic_uint64 written;	/* blocks, since the server started */
	pg_atomic_uint64 scattered;

	XLogRecPtr	redo;			/* the latest seen */
	bool		is_running;		/* its checkpoint, as far as we have seen */
	Mark		seen;			/* when we last saw that */
	Mark		running;
	Mark		completed;

	uint64		changes;
	int64		discarded;		/* see CacheCount */
	FileCounts	counts;
	CacheCount	cache;			/* less what has been drained since */
	CacheCount	as_counted;

	WatchState	watch;
} SharedDirtyFiles;

static SharedDirtyFiles *shared;
static HTAB *table;
static LWLock *lock;

static bool note_file(const FileTag *tag, TimestampTz changed_at);

void
dirty_files_init(void)
{
	file_walk_init(note_file);
}

void
dirty_files_reserve(void)
{
	lock = reserve_lock("BulkIODirtyFiles");
	table = reserve_table("bulk_io dirty files table", DIRTY_FILES_CAPACITY, sizeof(FileTag), sizeof(DirtyFile));
	shared = reserve_memory("bulk_io dirty files", sizeof(SharedDirtyFiles));
	if (shared == NULL)
		return;
	pg_atomic_init_u64(&shared->written, 0);
	pg_atomic_init_u64(&shared->scattered, 0);
	shared->seen.at = shared->completed.at = GetCurrentTimestamp();
}

static SharedDirtyFiles
read_shared(void)
{
	SharedDirtyFiles copy;

	LWLockAcquire(lock, LW_SHARED);
	copy = *shared;
	LWLockRelease(lock);
	return copy;
}

void
dirty_files_add_writes(int64 blocks)
{
	pg_atomic_fetch_add_u64(&shared->written, blocks);
}

void
dirty_files_note_writes(void)
{
	static int64 counted;

	/*
	 * This includes the zeroes that extend a file, which under COPY can be
	 * most.
	 */
	if (pgBufferUsage.shared_blks_written > counted)
		dirty_files_add_writes(pgBufferUsage.shared_blks_written - counted);
	counted = pgBufferUsage.shared_blks_written;
}

void
dirty_files_note_transaction(void)
{
	static BufferUsage before;
	int64		blocks = Min(pgBufferUsage.shared_blks_read - before.shared_blks_read, pgBufferUsage.shared_blks_dirtied - before.shared_blks_dirtied);

	dirty_files_note_writes();
	before = pgBufferUsage;
	if (blocks > 0 && blocks <= SHORT_TRANSACTION_BLOCKS)
		pg_atomic_fetch_add_u64(&shared->scattered, blocks);
}

int64
dirty_files_scattered(void)
{
	return (int64) pg_atomic_read_u64(&shared->scattered);
}

static int64
total_written(void)
{
	return (int64) pg_atomic_read_u64(&shared->written);
}

/* A FileNotice. */
static bool
note_file(const FileTag *tag, TimestampTz changed_at)
{
	DirtyFile  *file;
	bool		is_known;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	file = hash_search(table, tag, changed_at != 0 ? HASH_ENTER_NULL : HASH_FIND, &is_known);
	if (changed_at == 0 && file != NULL)
	{
		shared->discarded += file->pages;
		(void) hash_search(table, tag, HASH_REMOVE, NULL);
	}
	else if (file != NULL && (!is_known || file->changed_at != changed_at))
	{
		if (!is_known)
			file->pages = file->blocks = 0;
		if (!is_known || file->dirty_since == 0)
			file->dirty_since = changed_at;
		file->changed_at = changed_at;
		shared->changes++;
	}
	LWLockRelease(lock);
	return file != NULL || changed_at == 0;
}

/* If pg_control shows that the running checkpoint has completed, drop what it has synced. */
static void
check_completion(void)
{
	HASH_SEQ_STATUS scan;
	DirtyFile  *file;
	XLogRecPtr	redo;
	TimeLineID	timeline;

	if (!read_shared().is_running)
		return;
	GetOldestRestartPoint(&redo, &timeline);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (shared->is_running && redo >= shared->redo)
	{
		shared->is_running = false;
		shared->completed = shared->running;
		shared->changes++;
		hash_seq_init(&scan, table);
		while ((file = hash_seq_search(&scan)) != NULL)
		{
			if (file->changed_at <= shared->completed.at)
				(void) hash_search(table, &file->tag, HASH_REMOVE, NULL);
		}
	}
	LWLockRelease(lock);
}

/* One may have ended, and the next may have begun and even ended too. */
static void
follow_checkpoints(void)
{
	Mark		now = {GetCurrentTimestamp(), total_written()};
	XLogRecPtr	redo = GetRedoRecPtr();
	bool		is_new;

	check_completion();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	is_new = redo > shared->redo;
	if (is_new)
	{
		shared->redo = redo;
		shared->is_running = true;
		shared->running = shared->seen;
	}
	shared->seen = now;
	LWLockRelease(lock);
	if (is_new)
		check_completion();
}

void
dirty_files_expect_checkpoint(void)
{
	dirty_files_note_writes();
	follow_checkpoints();
}

int64
dirty_files_written(void)
{
	int64		before;

	follow_checkpoints();
	before = read_shared().completed.written;
	return total_written() - before;
}

/* The worker's turn. */
static double
watch(void)
{
	SharedDirtyFiles state = read_shared();
	FileCounts	counts = state.counts;
	double		pause;

	pause = file_watch_step(state.completed.at, hash_get_num_entries(table) < DIRTY_FILES_CAPACITY, &counts);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared->watch = file_watch_state();
	if (memcmp(&counts, &state.counts, sizeof(counts)) != 0)
		shared->counts = counts;
	LWLockRelease(lock);

	follow_checkpoints();
	return pause;
}

static void
stop_watching(void)
{
	file_watch_stop();
	LWLockAcquire(lock, LW_EXCLUSIVE);
	shared->watch = file_watch_state();
	LWLockRelease(lock);
}

static Task watch_task = {.name = "dirty files",.step = watch,.exit = stop_watching};

WORKER_TASK(watch_task)

/* Have the worker read its events.  Returns false if the list is of no use as it is. */
static bool
catch_up(void)
{
	double		start = clock_ms();
	SharedDirtyFiles state;

	/*
	 * A walk of its own would keep the worker from the events, and leave a
	 * new gap.
	 */
	if (file_watch_state().is_watching)
	{
		(void) watch();
		return file_watch_state().is_watching;
	}

	state = read_shared();
	if (state.watch.current_at == 0)
		return false;
	worker_wake(&watch_task);
	while (state.watch.current_at > 0 && state.watch.current_at < start && clock_ms() - start < WAIT_FOR_WORKER_MS)
	{
		pg_usleep(200);
		state = read_shared();
	}
	return state.watch.current_at > 0 && start - state.watch.current_at < OLDEST_LIST_MS;
}

static void
walk_now(void)
{
	FileCounts	counts;
	bool		is_whole = file_walk(read_shared().completed.at, &counts);

	LWLockAcquire(lock, LW_EXCLUSIVE);
	if (is_whole || counts.files > shared->counts.files)
		shared->counts = counts;
	LWLockRelease(lock);
}

static int
compare_ages(const void *a, const void *b)
{
	const DirtyFile *first = a;
	const DirtyFile *second = b;
	int			order = timestamptz_cmp_internal(first->dirty_since, second->dirty_since);

	return order != 0 ? order : memcmp(&first->tag, &second->tag, sizeof(FileTag));
}

/* Copy the files that are not known to be clean, and return their number. */
static int
copy_dirty_files(DirtyFile **files, void *(*allocate) (Size size))
{
	HASH_SEQ_STATUS scan;
	DirtyFile  *file;
	int			count = 0;

	LWLockAcquire(lock, LW_SHARED);
	*files = allocate(hash_get_num_entries(table) * sizeof(DirtyFile));
	if (*files == NULL)
	{
		LWLockRelease(lock);
		return 0;
	}
	hash_seq_init(&scan, table);
	while ((file = hash_seq_search(&scan)) != NULL)
	{
		if (file->dirty_since != 0)
			(*files)[count++] = *file;
	}
	LWLockRelease(lock);
	return count;
}

FileList
dirty_files_list(void)
{
	static double walk_again_at;
	double		start = clock_ms();
	DirtyFile  *files;
	FileList	list = {0};
	int			count;

	if (!shortage_has_room())
	{
		shortage_note_errno(ENOMEM);
		return list;
	}
	follow_checkpoints();
	if (!catch_up() && start >= walk_again_at)
	{
		walk_now();
		walk_again_at = clock_ms() + (clock_ms() - start) * LIST_LIFE_PER_COST;
	}

	count = copy_dirty_files(&files, shortage_alloc);
	if (files == NULL)
		return list;
	qsort(files, count, sizeof(DirtyFile), compare_ages);
	list.tags = shortage_alloc(count * sizeof(FileTag));
	for (; list.tags != NULL && list.count < count; list.count++)
		list.tags[list.count] = files[list.count].tag;
	pfree(files);
	return list;
}

/* Add the file's dirty pages and their likely runs.  Returns false if they cannot be told. */
static bool
count_file(CacheCount *cache, const DirtyFile *copy, bool is_watched)
{
	int			blocks = writeback_file_blocks(&copy->tag);
	double		before = cache->pages;
	Range		piece = {copy->tag};
	DirtyFile  *file;

	for (; piece.first < blocks; piece.first += PIECE_BLOCKS)
	{
		int			dirty;

		piece.count = Min(blocks - piece.first, PIECE_BLOCKS);
		dirty = writeback_count_dirty(&piece, 0);
		if (dirty < 0)
			return false;
		cache->pages += dirty;
		cache->runs += likely_runs(dirty, piece.count);
		cache->crowding += (double) dirty * (dirty - 1) / piece.count;
	}

	if (shortage_take() != NULL)
		return false;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	file = hash_search(table, &copy->tag, HASH_FIND, NULL);
	if (file != NULL)
	{
		shared->discarded += Min(file->pages, Max(file->blocks - blocks, 0));
		file->blocks = blocks;
		file->pages = (int) (cache->pages - before);

		/* Unwatched, a file's time may not show the next change, as on NFS. */
		if (is_watched && file->changed_at == copy->changed_at && file->pages == 0)
			file->dirty_since = 0;
	}
	LWLockRelease(lock);
	return true;
}

/* The count plus the blocks written since.  "written" is the present total. */
static CacheCount
brought_up_to_date(CacheCount cache, int64 written)
{
	double		more = enableFsync && !engine_files_are_direct() ? (double) Max(written - cache.written, 0) : 0;

	cache.runs += more * (cache.pages > more ? cache.runs / cache.pages : RUNS_PER_PAGE);
	cache.pages += more;
	cache.written = written;
	return cache;
}

/* A number that stands still only on an idle server. */
static uint64
activity(const SharedDirtyFiles *state)
{
	return wal_position() + total_written() + state->changes;
}

static int
compare_relations(const void *a, const void *b)
{
	return memcmp(&((const DirtyFile *) a)->tag.rlocator, &((const DirtyFile *) b)->tag.rlocator, sizeof(RelFileLocator));
}

static void
count_cache(const CacheCount *last, bool takes_breaks)
{
	CacheCount	cache = {.written = total_written(),.at = clock_ms()};
	SharedDirtyFiles state;
	DirtyFile  *files;
	int			count;
	bool		is_counted = true;
	double		faded;
	double		before_relation = 0;
	double		most = 0;

	if (!catch_up())
		walk_now();
	state = read_shared();
	cache.activity = activity(&state);

	(void) shortage_take();
	count = copy_dirty_files(&files, palloc);
	qsort(files, count, sizeof(DirtyFile), compare_relations);
	for (int i = 0; i < count && is_counted && enableFsync; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (i > 0 && compare_relations(&files[i - 1], &files[i]) != 0)
			before_relation = cache.pages;
		is_counted = count_file(&cache, &files[i], state.watch.current_at > 0);
		if (cache.pages - before_relation > most)
		{
			most = cache.pages - before_relation;
			cache.largest = files[i].tag.rlocator;
		}
		if (i % FILES_PER_WATCH == FILES_PER_WATCH - 1 && file_watch_state().is_watching)
			(void) watch();
		if (takes_breaks && worker_wants_break())
			(void) worker_sleep(0, 0, NULL, NULL);
	}
	pfree(files);

	if (is_counted)
	{
		/*
		 * The files for which there was no room are taken to be like the
		 * others.
		 */
		double		scale = 1 + (double) state.counts.unlisted / DIRTY_FILES_CAPACITY;

		cache.pages *= scale;
		cache.runs *= scale;
	}

	/* After a gap in the events, the list lacks files until the next walk. */
	faded = brought_up_to_date(*last, cache.written).pages * exp((last->at - cache.at) / USUAL_EXPIRY_MS);
	if (!is_counted || (state.watch.is_watching && state.watch.current_at == 0 && faded > cache.pages))
	{
		cache.is_guess = true;
		cache.pages = faded;
		cache.runs = cache.pages * RUNS_PER_PAGE;
	}
	cache.spread = is_counted ? cache.pages * cache.pages / Max(cache.crowding, LEAST_CROWDING) : cache.pages;
	cache.cost = clock_ms() - cache.at;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	cache.discarded = shared->discarded;
	cache.checkpointed_at = shared->completed.at;
	shared->cache = shared->as_counted = cache;
	LWLockRelease(lock);
}

CacheCount
dirty_files_last_count(void)
{
	return read_shared().as_counted;
}

double
dirty_files_count_expires(void)
{
	SharedDirtyFiles state = read_shared();

	return state.cache.at + Max(state.cache.cost * (activity(&state) == state.cache.activity ? IDLE_LIFE_PER_COST : LIFE_PER_COST), SHORTEST_LIFE_MS);
}

static FileTotals
get_totals(bool takes_breaks)
{
	CacheCount	cache = read_shared().cache;
	FileTotals	totals;

	follow_checkpoints();
	if (clock_ms() >= dirty_files_count_expires())
		count_cache(&cache, takes_breaks);

	LWLockAcquire(lock, LW_SHARED);
	cache = brought_up_to_date(shared->cache, total_written());
	totals.files = shared->counts.files;
	totals.init_forks = shared->counts.init_forks;
	totals.changed = (int) hash_get_num_entries(table) + shared->counts.unlisted;
	LWLockRelease(lock);

	totals.cached_pages = cache.pages;
	totals.cached_runs = cache.runs;
	totals.cached_spread = Max(cache.spread, 1);
	return totals;
}

FileTotals
dirty_files_totals(void)
{
	return get_totals(false);
}

FileTotals
dirty_files_totals_with_breaks(void)
{
	return get_totals(true);
}

void
dirty_files_note_drained(double pages)
{
	CacheCount *cache = &shared->cache;
	double		left;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	*cache = brought_up_to_date(*cache, total_written());
	left = 1 - Min(pages / Max(cache->pages, 1), 1);
	cache->pages *= left;
	cache->runs *= left;
	LWLockRelease(lock);
}

const char *
dirty_files_problem(bool *matters)
{
	SharedDirtyFiles state = read_shared();

	*matters = file_watch_is_wanted() && (state.counts.files >= MANY_FILES || state.watch.error != 0);
	if (file_watch_problem() != NULL)
		return file_watch_problem();
	if (state.watch.error == ENOSPC)
		return "There are too few inotify watches for the databases' folders; raise fs.inotify.max_user_watches.";
	if (state.watch.error == EMFILE)
		return "There is no inotify instance or file descriptor left; raise fs.inotify.max_user_instances.";
	if (state.watch.error != 0)
		return psprintf("The databases' folders cannot be watched: %s.", strerror(state.watch.error));
	return worker_is_running() ? NULL : WORKER_IS_MISSING;
}

const char *
dirty_files_describe(void)
{
	SharedDirtyFiles state = read_shared();
	int			changed = (int) hash_get_num_entries(table) + state.counts.unlisted;

	if (!file_watch_is_wanted())
		return "Nothing needs them all the time, so the data directory is listed when they are asked for.";
	if (!state.watch.is_watching)
		return psprintf("The data directory is listed when needed.  From %d files on, they are watched instead.", MANY_FILES);
	return psprintf("The worker watches %d files, of which %d have changed since the last completed checkpoint began.%s%s",
					state.counts.files, changed,
					state.watch.current_at == 0 ? "  It has missed some changes, and will list the data directory to find them." : "",
					state.counts.unlisted > 0 ? psprintf("  The list has no room for %d of them, which are left to their fsyncs.", state.counts.unlisted) : "");
}
