/*
 * overlapped_sync.c
 *	  Several fsyncs at a time.
 *
 * A file whose fsync never starts is left to core, which knows whether it has
 * been dropped.  One whose fsync fails is never left: the kernel reports an
 * error once, so a second attempt would succeed although data is lost.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/waits.h"
#include "engine/aio_queue.h"
#include "engine/overlapped_sync.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/md.h"
#include "utils/injection_point.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

typedef struct SegmentPath
{
	char		str[REL_PATH_STR_MAXLEN + sizeof(".18446744073709551615")];
} SegmentPath;

typedef struct Fsync
{
	FileTag		tag;
	int64	   *usecs;
	double		started;
} Fsync;

static void release_fsyncs(Datum arg);

static const ResourceOwnerDesc fsyncs_resource = {
	.name = "bulk_io fsyncs",
	.release_phase = RESOURCE_RELEASE_BEFORE_LOCKS,
	.release_priority = RELEASE_PRIO_FIRST,
	.ReleaseResource = release_fsyncs,
};

static SegmentPath
path_of(const FileTag *tag)
{
	RelPathStr	fork = relpathperm(tag->rlocator, tag->forknum);
	SegmentPath path;

	if (tag->segno == 0)
		strlcpy(path.str, fork.str, sizeof(path.str));
	else
		snprintf(path.str, sizeof(path.str), "%s." UINT64_FORMAT, fork.str, tag->segno);
	return path;
}

static void
report_failure(int level, const AioResult *done)
{
	SegmentPath path = path_of(&((const Fsync *) done->tag)->tag);

	errno = (int) -done->result;
	ereport(data_sync_elevel(level),
			errcode_for_file_access(),
			errmsg("could not fsync file \"%s\": %m", path.str));
}

/* An unrelated error must not hide the failure of an fsync in flight. */
static void
release_fsyncs(Datum arg)
{
	AioResult	done;

	while (aio_queue_reap(true, 0, &done))
	{
		if (done.result < 0 && done.result != -EINTR)
			report_failure(WARNING, &done);
	}
	pfree(DatumGetPointer(arg));
}

/*
 * As in mdsyncfiletag(), prefer a descriptor that is open already: it reports
 * errors that another process has seen since, and a new one would not.
 */
static bool
submit(Fsync *request)
{
	const FileTag *tag = &request->tag;
	SMgrRelation relation = smgropen(tag->rlocator, INVALID_PROC_NUMBER);
	uint32		offset;
	int			fd;
	bool		submitted;

	if (tag->segno < (uint64) relation->md_num_open_segs[tag->forknum])
	{
		fd = mdfd(relation, tag->forknum, tag->segno * RELSEG_SIZE, &offset);
		return fd >= 0 && aio_queue_fsync(fd, request);
	}

	fd = OpenTransientFile(path_of(tag).str, O_RDWR | PG_BINARY);
	if (fd < 0)
		return false;
	submitted = aio_queue_fsync(fd, request);

	/* On NFS it is close() that may get to report a lost write. */
	if (CloseTransientFile(fd) != 0)
		ereport(data_sync_elevel(ERROR),
				errcode_for_file_access(),
				errmsg("could not close file \"%s\": %m", path_of(tag).str));
	return submitted;
}

static bool
reap(bool wait, SyncedCallback synced)
{
	instr_time	io_start = pgstat_prepare_io_time(track_io_timing);
	AioResult	done;
	Fsync	   *request;

	if (!aio_queue_reap(wait, wait_event_for(WAIT_ASYNC_SYNC), &done))
		return false;
	request = done.tag;

	/* Core starts an interrupted fsync again too. */
	if (done.result == -EINTR)
		return true;
	if (done.result < 0)
		report_failure(ERROR, &done);

	*request->usecs = (int64) ((clock_ms() - request->started) * 1000);
	pgstat_count_io_op_time(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_FSYNC, io_start, 1, 0);
	synced(&request->tag, path_of(&request->tag).str, *request->usecs);
	return true;
}

void
overlapped_sync(const FileTag *tags, int64 *usecs, int count, int depth, SyncedCallback synced)
{
	Fsync	   *requests;

	ResourceOwnerEnlarge(CurrentResourceOwner);
	requests = MemoryContextAlloc(TopMemoryContext, count * sizeof(Fsync));
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(requests), &fsyncs_resource);

	for (int i = 0; i < count; i++)
	{
		if (tags[i].handler != SYNC_HANDLER_MD)
			continue;

		while (reap(aio_queue_in_flight() == depth, synced))
			continue;

		requests[i].tag = tags[i];
		requests[i].usecs = &usecs[i];
		requests[i].started = clock_ms();
		if (submit(&requests[i]))
			INJECTION_POINT("bulk-io-fsync-submitted", NULL);
	}
	while (reap(true, synced))
		continue;

	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(requests), &fsyncs_resource);
	pfree(requests);
}
