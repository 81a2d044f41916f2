/*
 * changed_files.c
 *	  Guessing which files a checkpoint will sync.
 *
 * The true list is in the checkpointer's private memory, and only the core
 * patch shows it.  Without that we go by the files' modification times.  The
 * result only directs the drain and the estimates, so a wrong guess loses
 * nothing.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "catalog/pg_tablespace_d.h"
#include "engine/changed_files.h"
#include "engine/segment.h"
#include "utils/timestamp.h"

#define LONGEST_SEARCH_MS 2000

typedef struct Search
{
	FileList	found;
	time_t		since;
	double		deadline;
} Search;

/* "suffix" is what follows the number in the entry's name. */
typedef void (*Visit) (Search *search, const char *path, RelFileLocator place, const char *suffix);

/*
 * Visit each entry whose name begins with a number, which goes into *number.
 */
static void
walk(Search *search, const char *folder, RelFileLocator *place, Oid *number, Visit visit)
{
	DIR		   *listing = AllocateDir(folder);
	struct dirent *entry;

	if (listing == NULL)
		shortage_note_errno(errno);

	while (clock_ms() < search->deadline && (entry = ReadDirExtended(listing, folder, DEBUG1)) != NULL)
	{
		char		path[2 * MAXPGPATH];
		char	   *suffix;

		CHECK_FOR_INTERRUPTS();
		*number = (Oid) strtoul(entry->d_name, &suffix, 10);
		snprintf(path, sizeof(path), "%s/%s", folder, entry->d_name);
		if (OidIsValid(*number))
			visit(search, path, *place, suffix);
	}
	FreeDir(listing);
}

static void
visit_file(Search *search, const char *path, RelFileLocator place, const char *suffix)
{
	FileList   *found = &search->found;
	ForkNumber	fork = MAIN_FORKNUM;
	BlockNumber segment = 0;
	struct stat status;

	found->seen++;
	if (*suffix == '_')
		suffix += 1 + forkname_chars(suffix + 1, &fork);
	found->init_forks += fork == INIT_FORKNUM;
	if (*suffix == '.')
		segment = (BlockNumber) strtoul(suffix + 1, NULL, 10);

	/* Asked for an exact time, NFS would first flush the whole file. */
	if (fork == InvalidForkNumber || fstatat(AT_FDCWD, path, &status, AT_STATX_DONT_SYNC) != 0 || status.st_mtime < search->since)
		return;

	if (found->count == found->capacity)
	{
		found->capacity *= 2;
		found->tags = repalloc_array(found->tags, FileTag, found->capacity);
	}
	found->tags[found->count++] = segment_tag(place, fork, segment * RELSEG_SIZE);
}

static void
visit_database(Search *search, const char *path, RelFileLocator place, const char *suffix)
{
	walk(search, path, &place, &place.relNumber, visit_file);
}

static void
visit_tablespace(Search *search, const char *path, RelFileLocator place, const char *suffix)
{
	walk(search, psprintf("%s/%s", path, TABLESPACE_VERSION_DIRECTORY), &place, &place.dbOid, visit_database);
}

FileList
changed_files(TimestampTz since)
{
	/* Some file systems keep coarse times. */
	Search		search = {{palloc_array(FileTag, 64), 0, 64}, timestamptz_to_time_t(since) - 1, clock_ms() + LONGEST_SEARCH_MS};
	RelFileLocator place = {GLOBALTABLESPACE_OID};

	visit_database(&search, "global", place, "");
	place.spcOid = DEFAULTTABLESPACE_OID;
	walk(&search, "base", &place, &place.dbOid, visit_database);
	walk(&search, "pg_tblspc", &place, &place.spcOid, visit_tablespace);
	return search.found;
}
