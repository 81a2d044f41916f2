/*
 * file_walk.c
 *	  Finding the relations' files that change, for dirty_files.c.
 *
 * A walk lists the folders of the data directory, and goes by the files'
 * modification times.  It can also leave an inotify watch on each folder,
 * which from then on reports every write, whoever makes it.  The watch is set
 * before the folder is listed, so no change falls between the two.  A file
 * that is created or removed during the listing may be miscounted.
 *
 * A watch costs each write a microsecond or two, so the worker watches only
 * where the files are many.  It then walks again only to find what it has
 * missed, when the kernel's queue has overflowed or the list was full, and
 * hourly to correct its counts if files have come or gone.
 *
 * inotify sees this host's writes on any file system, NFS included, except
 * those through libaio.  Those are direct, and leave nothing in the cache.
 *
 * Only names that begin with a number count.  That leaves out temporary
 * relations and the folder of temporary files.
 */
#include "postgres.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/core.h"
#include "base/settings.h"
#include "base/shortage.h"
#include "base/system_calls.h"
#include "base/worker.h"
#include "catalog/pg_tablespace_d.h"
#include "engine/engine.h"
#include "engine/file_walk.h"
#include "engine/segment.h"
#include "server/processes.h"
#include "utils/timestamp.h"

#define SLICE_MS 5
#define LONGEST_WALK_MS 2000

/*
 * Between walks the worker rests for so many times as long as the last took.
 * That may have met a cold cache, hence the bound.
 */
#define REST_PER_COST 50
#define LONGEST_REST_MS 10000
#define RETRY_PER_COST 500
#define CORRECT_COUNTS_MS (3600 * 1000.0)

/*
 * The kernel queues 16384 events by default.  The worker comes back in time to
 * find about EVENTS_PER_STEP, and writers cannot keep it reading for ever.
 */
#define EVENTS_PER_STEP 2048
#define MAX_EVENTS_PER_STEP 65536

/* Some file systems keep coarse times, so a change can be this much later. */
#define MTIME_SLACK_SECS 2

#define APPEARS (IN_CREATE | IN_MOVED_TO)
#define DISAPPEARS (IN_DELETE | IN_MOVED_FROM)

/* What a folder holds.  Each level's entries are of the next. */
typedef enum Level
{
	LEVEL_TABLESPACES,
	LEVEL_VERSIONS,
	LEVEL_DATABASES,
	LEVEL_FILES,
} Level;

typedef struct Folder
{
	int			watch;			/* the key in Walk.watches */
	Level		level;
	RelFileLocator place;		/* as far as the level tells */
} Folder;

typedef struct Walk
{
	TimestampTz since;
	FileCounts	counts;			/* so far; events keep the first two right */
	bool		has_gap;		/* a change may have been missed */
	bool		has_dropped;	/* an event's notice had no room */
	bool		may_drift;		/* a file has been created or removed */

	MemoryContext memory;
	List	   *folders;		/* to be listed; the first may be open */
	DIR		   *listing;

	bool		has_inotify;
	int			inotify;
	HTAB	   *watches;
	int			watch_error;	/* an errno */
} Walk;

static FileNotice notice;

/* That of file_walk().  Its memory is set aside, as CHECKPOINT must not fail for it. */
static Walk single;
static const char *watch_problem;

static struct
{
	Walk		walk;
	WatchState	state;
	bool		is_walking;		/* from the top */
	double		walk_cost;
	double		walked_at;
	XLogRecPtr	walked_wal;
	double		stepped_at;
}			watcher;

static int
try_inotify_init1(void)
{
	return inotify_init1(-1) < 0 ? errno : 0;
}

static int
try_inotify_add_watch(void)
{
	return inotify_add_watch(-1, "", IN_MODIFY) < 0 ? errno : 0;
}

void
file_walk_init(FileNotice receiver)
{
	notice = receiver;
	single.memory = AllocSetContextCreate(TopMemoryContext, "bulk_io file walk", ALLOCSET_DEFAULT_SIZES);
	watch_problem = system_call_problem("inotify_init1", try_inotify_init1, EINVAL);
	if (watch_problem == NULL)
		watch_problem = system_call_problem("inotify_add_watch", try_inotify_add_watch, EBADF);
}

const char *
file_watch_problem(void)
{
	return watch_problem;
}

bool
file_watch_is_wanted(void)
{
	/* The causes of stalls are sought even while the extension is off. */
	bool		has_cache = enableFsync && !engine_files_are_direct();

	return has_cache || (extension_is_enabled() && (max_shutdown_time > 0 || max_recovery_time > 0));
}

static void
get_path(const Folder *folder, char *path)
{
	Oid			tablespace = folder->place.spcOid;
	int			length;

	if (folder->level == LEVEL_TABLESPACES)
		length = snprintf(path, MAXPGPATH, "pg_tblspc");
	else if (folder->level == LEVEL_VERSIONS)
		length = snprintf(path, MAXPGPATH, "pg_tblspc/%u", tablespace);
	else if (tablespace == GLOBALTABLESPACE_OID)
		length = snprintf(path, MAXPGPATH, "global");
	else if (tablespace == DEFAULTTABLESPACE_OID)
		length = snprintf(path, MAXPGPATH, "base");
	else
		length = snprintf(path, MAXPGPATH, "pg_tblspc/%u/%s", tablespace, TABLESPACE_VERSION_DIRECTORY);

	if (OidIsValid(folder->place.dbOid))
		snprintf(path + length, MAXPGPATH - length, "/%u", folder->place.dbOid);
}

static void
add_folder(Walk *walk, Level level, Oid tablespace, Oid database)
{
	MemoryContext caller = MemoryContextSwitchTo(walk->memory);
	Folder	   *folder = palloc0(sizeof(Folder));

	folder->level = level;
	folder->place.spcOid = tablespace;
	folder->place.dbOid = database;
	walk->folders = lappend(walk->folders, folder);
	MemoryContextSwitchTo(caller);
}

/* Have this entry of a folder of folders listed, if it is one of ours. */
static void
add_subfolder(Walk *walk, const Folder *parent, const char *name)
{
	Oid			number = atooid(name);

	if (parent->level == LEVEL_TABLESPACES && OidIsValid(number))
		add_folder(walk, LEVEL_VERSIONS, number, InvalidOid);
	else if (parent->level == LEVEL_VERSIONS && strcmp(name, TABLESPACE_VERSION_DIRECTORY) == 0)
		add_folder(walk, LEVEL_DATABASES, parent->place.spcOid, InvalidOid);
	else if (parent->level == LEVEL_DATABASES && OidIsValid(number))
		add_folder(walk, LEVEL_FILES, parent->place.spcOid, number);
}

/* Returns false if this is no name of a permanent or unlogged relation's file. */
static bool
parse_name(const Folder *folder, const char *name, FileTag *tag)
{
	RelFileLocator locator = folder->place;
	ForkNumber	fork = MAIN_FORKNUM;
	BlockNumber segment = 0;
	char	   *rest;

	locator.relNumber = (Oid) strtoul(name, &rest, 10);
	if (*rest == '_')
		rest += 1 + forkname_chars(rest + 1, &fork);
	if (*rest == '.')
		segment = (BlockNumber) strtoul(rest + 1, &rest, 10);

	*tag = segment_tag(locator, fork, segment * RELSEG_SIZE);
	return OidIsValid(locator.relNumber) && fork != InvalidForkNumber && *rest == '\0';
}

static void
count_file(Walk *walk, const FileTag *tag, int step)
{
	FileCounts *counts = &walk->counts;

	counts->files = Max(counts->files + step, 0);
	if (tag->forknum == INIT_FORKNUM)
		counts->init_forks = Max(counts->init_forks + step, 0);
}

static void
visit_file(Walk *walk, const FileTag *tag)
{
	struct stat status;
	TimestampTz changed_at;

	count_file(walk, tag, 1);

	/* Asked for an exact time, NFS would first flush the whole file. */
	if (fstatat(AT_FDCWD, segment_path(tag).str, &status, AT_STATX_DONT_SYNC) != 0)
		return;
	changed_at = time_t_to_timestamptz(status.st_mtime + MTIME_SLACK_SECS);
	if (changed_at > walk->since && !notice(tag, Min(changed_at, GetCurrentTimestamp())))
		walk->counts.unlisted++;
}

/*
 * Returns false if the folder is not to be listed.  A new one can be found
 * twice, by its event and in its parent's listing.
 */
static bool
watch_folder(Walk *walk, Folder *folder, const char *path)
{
	uint32		mask = folder->level == LEVEL_FILES ? APPEARS | DISAPPEARS | IN_MODIFY : APPEARS;
	Folder	   *watched;
	bool		is_known;

	folder->watch = inotify_add_watch(walk->inotify, path, mask | IN_ONLYDIR | IN_EXCL_UNLINK);
	if (folder->watch < 0)
	{
		if (errno != ENOENT && errno != ENOTDIR)
			walk->watch_error = errno;
		return false;
	}

	/* A new tablespace can have the location of a dropped one. */
	watched = hash_search(walk->watches, &folder->watch, HASH_ENTER, &is_known);
	is_known = is_known && RelFileLocatorEquals(watched->place, folder->place);
	*watched = *folder;
	return !is_known;
}

/* Not by AllocateDir(), whose listings last only until a transaction ends. */
static bool
open_folder(Walk *walk, Folder *folder)
{
	char		path[MAXPGPATH];

	get_path(folder, path);
	if (walk->has_inotify && !watch_folder(walk, folder, path))
		return false;

	ReserveExternalFD();
	walk->listing = opendir(path);
	if (walk->listing != NULL)
		return true;

	walk->has_gap |= errno != ENOENT && errno != ENOTDIR;
	shortage_note_errno(errno);
	ReleaseExternalFD();
	return false;
}

static void
close_folder(Walk *walk)
{
	if (walk->listing == NULL)
		return;
	closedir(walk->listing);
	ReleaseExternalFD();
	walk->listing = NULL;
}

/*
 * Start from the top.  The kernel keeps the watches of an earlier walk.  Their
 * events are passed over until the folder's turn, as its listing shows the same.
 */
static void
begin_walk(Walk *walk, TimestampTz since)
{
	HASHCTL		options = {.keysize = sizeof(int),.entrysize = sizeof(Folder)};

	close_folder(walk);
	if (walk->memory == NULL)
		walk->memory = AllocSetContextCreate(TopMemoryContext, "bulk_io file walk", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(walk->memory);
	walk->folders = NIL;
	walk->since = since;
	walk->has_gap = walk->has_dropped = walk->may_drift = false;
	memset(&walk->counts, 0, sizeof(walk->counts));

	options.hcxt = walk->memory;
	walk->watches = walk->has_inotify ? hash_create("bulk_io watches", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT) : NULL;
	add_folder(walk, LEVEL_FILES, GLOBALTABLESPACE_OID, InvalidOid);
	add_folder(walk, LEVEL_DATABASES, DEFAULTTABLESPACE_OID, InvalidOid);
	add_folder(walk, LEVEL_TABLESPACES, InvalidOid, InvalidOid);
}

/* List folders for one slice of time.  Returns true if more are left. */
static bool
walk_on(Walk *walk)
{
	double		deadline = clock_ms() + SLICE_MS;

	while (walk->folders != NIL && clock_ms() < deadline)
	{
		Folder	   *folder = linitial(walk->folders);
		struct dirent *entry = walk->listing != NULL || open_folder(walk, folder) ? readdir(walk->listing) : NULL;
		FileTag		tag;

		if (entry == NULL)
		{
			close_folder(walk);
			walk->folders = list_delete_first(walk->folders);
			pfree(folder);
		}
		else if (folder->level != LEVEL_FILES)
			add_subfolder(walk, folder, entry->d_name);
		else if (parse_name(folder, entry->d_name, &tag))
			visit_file(walk, &tag);
	}
	return walk->folders != NIL;
}

static void
handle_event(Walk *walk, const struct inotify_event *event, TimestampTz now)
{
	const Folder *folder = hash_search(walk->watches, &event->wd, HASH_FIND, NULL);
	FileTag		tag;

	walk->has_gap |= (event->mask & (IN_Q_OVERFLOW | IN_UNMOUNT)) != 0;
	if (event->mask & IN_IGNORED)
		(void) hash_search(walk->watches, &event->wd, HASH_REMOVE, NULL);
	if (folder == NULL || event->len == 0)
		return;

	if (folder->level != LEVEL_FILES)
		add_subfolder(walk, folder, event->name);
	else if (parse_name(folder, event->name, &tag))
	{
		if (event->mask & (APPEARS | DISAPPEARS))
		{
			count_file(walk, &tag, event->mask & APPEARS ? 1 : -1);
			walk->may_drift = true;
		}
		walk->has_dropped |= !notice(&tag, event->mask & DISAPPEARS ? 0 : now);
	}
}

/* Returns their number. */
static int
read_events(Walk *walk)
{
	union
	{
		struct inotify_event aligned;
		char		bytes[32768];
	}			buffer;
	int			events = 0;
	ssize_t		size;

	while (events < MAX_EVENTS_PER_STEP && (size = read(walk->inotify, buffer.bytes, sizeof(buffer.bytes))) > 0)
	{
		TimestampTz now = GetCurrentTimestamp();

		for (ssize_t offset = 0; offset < size; events++)
		{
			const struct inotify_event *event = (const struct inotify_event *) (buffer.bytes + offset);

			handle_event(walk, event, now);
			offset += (ssize_t) sizeof(*event) + event->len;
		}
	}
	return events;
}

static void
end_walk(Walk *walk)
{
	MemoryContext memory = walk->memory;

	close_folder(walk);
	if (walk->has_inotify)
	{
		close(walk->inotify);
		ReleaseExternalFD();
	}
	if (memory != NULL)
		MemoryContextReset(memory);
	memset(walk, 0, sizeof(*walk));
	walk->memory = memory;
}

bool
file_walk(TimestampTz since, FileCounts *counts)
{
	double		deadline = clock_ms() + LONGEST_WALK_MS;
	volatile bool is_whole = false;

	PG_TRY();
	{
		begin_walk(&single, since);
		while (walk_on(&single) && clock_ms() < deadline)
			CHECK_FOR_INTERRUPTS();
		*counts = single.counts;
		is_whole = single.folders == NIL && !single.has_gap;
	}
	PG_FINALLY();
	{
		end_walk(&single);
	}
	PG_END_TRY();
	return is_whole;
}

void
file_watch_stop(void)
{
	end_walk(&watcher.walk);
	memset(&watcher, 0, sizeof(watcher));
}

/* Some watches are no better than none, and other programs may need them. */
static void
give_up(int error)
{
	double		cost = watcher.walk_cost;

	file_watch_stop();
	watcher.state.error = error;
	watcher.walk_cost = cost;
	watcher.walked_at = clock_ms();
}

/* Is it time for a walk from the top?  Opens inotify if the files are many. */
static bool
plan_walk(int files, bool has_room)
{
	Walk	   *walk = &watcher.walk;
	double		rested = watcher.walked_at > 0 ? clock_ms() - watcher.walked_at : INFINITY;

	if (walk->has_inotify)
		return !watcher.is_walking && rested > Min(watcher.walk_cost * REST_PER_COST, LONGEST_REST_MS) &&
			(walk->has_gap || walk->has_dropped || (walk->counts.unlisted > 0 && has_room) ||
			 (walk->may_drift && rested > CORRECT_COUNTS_MS));

	/* Files that are few cannot become many while no WAL is written. */
	if (watcher.state.error == 0 && Max(files, walk->counts.files) < MANY_FILES)
		return !watcher.is_walking && rested > LONGEST_REST_MS && wal_position() != watcher.walked_wal;
	if (watcher.state.error != 0 && rested < Max(watcher.walk_cost * RETRY_PER_COST, LONGEST_REST_MS))
		return false;

	walk->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	walk->has_inotify = walk->inotify >= 0;
	if (walk->has_inotify)
		ReserveExternalFD();
	else
		give_up(errno);
	return walk->has_inotify;
}

double
file_watch_step(TimestampTz since, bool has_room, FileCounts *counts)
{
	Walk	   *walk = &watcher.walk;
	double		now = clock_ms();
	double		slice_began;
	double		pause = WORKER_TICK_MS;
	int			events;
	bool		goes_on;

	if (watch_problem != NULL || !file_watch_is_wanted())
	{
		file_watch_stop();
		return pause;
	}

	events = walk->has_inotify ? read_events(walk) : 0;
	if (events > 0)
		pause = Min(Max((now - watcher.stepped_at) * EVENTS_PER_STEP / events, SLICE_MS), pause);
	watcher.stepped_at = now;
	if (walk->has_gap)
		watcher.state.current_at = 0;

	if (plan_walk(counts->files, has_room))
	{
		begin_walk(walk, since);
		watcher.is_walking = true;
		watcher.walk_cost = 0;
	}
	slice_began = clock_ms();
	goes_on = walk_on(walk);
	watcher.walk_cost += watcher.is_walking ? clock_ms() - slice_began : 0;
	if (walk->watch_error != 0)
	{
		give_up(walk->watch_error);
		return pause;
	}

	if (watcher.is_walking ? !goes_on : walk->has_inotify)
		*counts = walk->counts;
	if (watcher.is_walking && !goes_on)
	{
		watcher.is_walking = false;
		watcher.walked_at = clock_ms();
		watcher.walked_wal = wal_position();
		watcher.state.is_watching = walk->has_inotify;
		watcher.state.error = 0;
	}
	if (walk->has_inotify && !walk->has_gap && !goes_on)
		watcher.state.current_at = now;
	return goes_on ? SLICE_MS : pause;
}

WatchState
file_watch_state(void)
{
	return watcher.state;
}
