/*
 * wal_file.c
 *	  Making a WAL file in pieces, and giving it a name ahead of the insert position.
 *
 * Core opens whatever file has a segment's name, takes it to be whole and
 * durable, and from then on syncs only its data.  So:
 *
 * 1. The file is filled and synced under a temporary name, of the kind that a
 *	  crash recovery removes.
 * 2. We take a write lease on it, which makes any other open() wait for us.
 * 3. Under ControlFileLock, which core holds to name a file, we find a segment
 *	  that has none, and rename ours.  The segment must be ahead of the insert
 *	  position: one that is behind may have been recycled, and would be archived
 *	  a second time, as zeroes.
 * 4. With no lock held we sync the name, and then close the file, which ends
 *	  the lease.  Only a process that needs this very file waits for that.
 *
 * Once it has the name, the file is never removed, as core may be opening it.
 * If the last step fails, core goes on with it, as it does with a file of its own
 * whose folder it could not sync.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/system_calls.h"
#include "engine/wal_file.h"
#include "engine/writeback.h"
#include "server/counters.h"
#include "storage/lwlock.h"
#include "utils/wait_event.h"

#define TEMPORARY_PATH XLOGDIR "/xlogtemp.bulk_io"

/* We leave this share of the disk free, or so many bytes if that is less. */
#define FREE_SHARE 0.1
#define FREE_BYTES (1024.0 * 1024 * 1024)

static const WalFailure no_failure;
static const char *space_problem;

static int	file = -1;
static int	filled;

static int
try_statvfs(void)
{
	struct statvfs ignored;

	return statvfs("", &ignored) < 0 ? errno : 0;
}

void
wal_file_init(void)
{
	space_problem = system_call_problem("statfs", try_statvfs, ENOENT);
}

const char *
wal_file_problem(void)
{
	return space_problem != NULL ? space_problem : writeback_start_problem();
}

XLogSegNo
wal_file_first_missing(XLogSegNo last)
{
	for (XLogSegNo segment = GetXLogInsertRecPtr() / wal_segment_size + 1; segment <= last; segment++)
	{
		char		path[MAXPGPATH];
		struct stat status;

		XLogFilePath(path, GetWALInsertionTimeLine(), segment, wal_segment_size);
		if (lstat(path, &status) != 0 && errno == ENOENT)
			return segment;
	}
	return 0;
}

/* Core recycles no file beyond this either. */
XLogSegNo
wal_file_last_allowed(void)
{
	XLogRecPtr	redo;
	TimeLineID	timeline;

	GetOldestRestartPoint(&redo, &timeline);
	return redo / wal_segment_size + XLogMBVarToSegs(max_wal_size_mb, wal_segment_size) - 1;
}

bool
wal_file_has_room(void)
{
	struct statvfs disk;

	return statvfs(XLOGDIR, &disk) == 0 &&
		(double) disk.f_bavail * (double) disk.f_frsize - wal_segment_size >= Min(FREE_SHARE * (double) disk.f_blocks * (double) disk.f_frsize, FREE_BYTES);
}

static void
close_file(void)
{
	close(file);
	ReleaseExternalFD();
	file = -1;
}

void
wal_file_abandon(void)
{
	if (file < 0)
		return;
	(void) unlink(TEMPORARY_PATH);
	close_file();
}

/* For the call that has just set errno. */
static WalFailure
fail_to(const char *action)
{
	WalFailure	failure = {action, errno};

	pgstat_report_wait_end();
	wal_file_abandon();
	return failure;
}

WalFailure
wal_file_begin(void)
{
	Assert(file < 0);

	/* A process that waits for our lease sends this, and it would end us. */
	pqsignal(SIGIO, SIG_IGN);

	(void) unlink(TEMPORARY_PATH);
	file = BasicOpenFile(TEMPORARY_PATH, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC | PG_BINARY);
	if (file < 0)
		return fail_to("create a file in pg_wal");
	ReserveExternalFD();
	filled = 0;

	/* Where there are no leases, as on NFS, learn that before writing. */
	if (fcntl(file, F_SETLEASE, F_WRLCK) != 0 || fcntl(file, F_SETLEASE, F_UNLCK) != 0)
		return fail_to("take a lease on a file in pg_wal");

	/* This only keeps the pieces together on the disk. */
	(void) fallocate(file, 0, 0, wal_segment_size);
	return no_failure;
}

int
wal_file_bytes_left(void)
{
	return file >= 0 ? wal_segment_size - filled : -1;
}

/* The wait may take an error from our own fsync, so the file cannot outlive one. */
WalFailure
wal_file_fill(int bytes)
{
	static char zeroes[WAL_PIECE_BYTES];
	const unsigned int flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	instr_time	start = pgstat_prepare_io_time(track_wal_io_timing);

	Assert(bytes <= WAL_PIECE_BYTES && bytes <= wal_file_bytes_left());
	pgstat_report_wait_start(WAIT_EVENT_WAL_INIT_WRITE);

	/* A short write sets none. */
	errno = ENOSPC;
	if (pwrite(file, zeroes, bytes, filled) != bytes || sync_file_range(file, filled, bytes, flags) != 0)
		return fail_to("write a new WAL file");
	pgstat_report_wait_end();
	counters_add_wal_init(start, bytes);
	filled += bytes;
	return no_failure;
}

static bool
sync_file(int fd)
{
	instr_time	start = pgstat_prepare_io_time(track_wal_io_timing);

	pgstat_report_wait_start(WAIT_EVENT_WAL_INIT_SYNC);
	if (pg_fsync(fd) != 0)
		return false;
	pgstat_report_wait_end();
	counters_add_wal_init(start, 0);
	return true;
}

/* Steps 3 and 4.  "folder" is pg_wal. */
static WalFailure
give_name(int folder, XLogSegNo last, bool *is_installed)
{
	char		path[MAXPGPATH];
	XLogSegNo	segment;
	int			error;

	LWLockAcquire(ControlFileLock, LW_EXCLUSIVE);
	segment = wal_file_first_missing(last);
	XLogFilePath(path, GetWALInsertionTimeLine(), segment, wal_segment_size);
	*is_installed = segment != 0 && rename(TEMPORARY_PATH, path) == 0;
	error = errno;
	LWLockRelease(ControlFileLock);
	errno = error;

	if (segment == 0)
		wal_file_abandon();
	else if (!*is_installed)
		return fail_to("rename a new WAL file");
	else if (!sync_file(file) || !sync_file(folder))
		return fail_to("sync the name of a new WAL file");
	else
		close_file();
	return no_failure;
}

WalFailure
wal_file_install(XLogSegNo last, bool *is_installed)
{
	WalFailure	failure;
	int			folder;

	Assert(wal_file_bytes_left() == 0);
	*is_installed = false;
	if (!sync_file(file))
		return fail_to("sync a new WAL file");
	if (fcntl(file, F_SETLEASE, F_WRLCK) != 0)
		return fail_to("take a lease on a file in pg_wal");

	/* First, so that no lack of descriptors leaves the name unsynced. */
	folder = BasicOpenFile(XLOGDIR, O_RDONLY | O_CLOEXEC);
	if (folder < 0)
		return fail_to("open pg_wal");
	failure = give_name(folder, last, is_installed);
	close(folder);
	return failure;
}
