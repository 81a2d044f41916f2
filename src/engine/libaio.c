/*
 * libaio.c
 *	  Asynchronous writes under direct I/O, and overlapped fsyncs.
 *
 * A run is submitted as one vectored write on the storage manager's own
 * descriptor.  That bypasses md.c, so we file the sync request ourselves, once
 * the kernel has reported the whole run written.  The fsyncs need no direct
 * I/O.
 *
 * Only the path on which nothing goes wrong is here.  After a refusal, a short
 * or failed write or a full sync queue, the whole run is written again through
 * the storage manager, which copes or raises the usual error.  With direct I/O
 * that is sound: no cache can have dropped a part of it.
 */
#include "postgres.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/waits.h"
#include "engine/aio_queue.h"
#include "engine/engine.h"
#include "engine/segment.h"
#include "server/compat.h"
#include "server/files.h"
#include "storage/fd.h"
#include "utils/memutils.h"

/*
 * Several fsyncs at a time.
 *
 * The checkpointer offers a batch of files before it syncs them one by one.
 * We submit an asynchronous fsync for each, keeping as many in flight as the
 * batch's admit() allows, and record a time for each that succeeds.  Core then
 * syncs the files that have no time.
 *
 * A file whose fsync never starts is left to core, which knows whether it has
 * been dropped.  One whose fsync fails is never left: the kernel reports an
 * error once, so a second attempt would succeed although data is lost.  For
 * the same reason every result must be read, even after an unrelated error, so
 * the batch is registered with the resource owner while it lasts.
 */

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

static void
report_failure(int level, const AioResult *done)
{
	SegmentPath path = segment_path(&((const Fsync *) done->tag)->tag);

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
 * Start the file's fsync.  Returns false, leaving the file to core, if it
 * cannot be opened or the kernel refuses.  A failure to close it is reported
 * as a failed fsync, and the request may be in flight by then.
 */
static bool
submit(Fsync *request)
{
	Segment		segment;
	bool		submitted;

	if (!segment_open(&segment, &request->tag, O_RDWR))
		return false;
	submitted = aio_queue_fsync(segment.fd, request);

	errno = segment_close(&segment);
	if (errno != 0)
		ereport(data_sync_elevel(ERROR),
				errcode_for_file_access(),
				errmsg("could not close file \"%s\": %m", segment_path(&request->tag).str));
	return submitted;
}

/*
 * Deal with the result of one fsync, and raise an error or a PANIC if it
 * failed.  Returns false if there was no result to take.  An interrupted fsync
 * gets no time, and so is left to core.
 */
static bool
reap(bool wait, const SyncBatch *batch)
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
	batch->synced(&request->tag, segment_path(&request->tag).str, *request->usecs);
	return true;
}

/*
 * Nothing may be in flight on entry, and nothing is on return.  After an
 * error, releasing the current resource owner waits for what is left.  The
 * queue stays open for the next batch.  Without memory for the requests, this
 * notes the shortage, syncs nothing and returns NULL.
 */
/* The libaio engine's sync(). */
static const char *
overlapped_sync(const SyncBatch *batch)
{
	const char *problem = aio_queue_open(batch->depth);
	Fsync	   *requests;

	if (problem != NULL)
		return problem;
	ResourceOwnerEnlarge(CurrentResourceOwner);
	requests = MemoryContextAllocExtended(TopMemoryContext, batch->count * sizeof(Fsync), MCXT_ALLOC_NO_OOM);
	if (requests == NULL)
	{
		shortage_note_errno(ENOMEM);
		return NULL;
	}
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(requests), &fsyncs_resource);

	for (int i = 0; i < batch->count; i++)
	{
		double		waited = 0;
		int			allowed;

		if (batch->tags[i].handler != SYNC_HANDLER_MD)
			continue;

		while (reap(false, batch))
			continue;
		while ((allowed = batch->admit(aio_queue_in_flight(), waited)) != ADMIT_NO_MORE && allowed <= aio_queue_in_flight())
		{
			double		start = clock_ms();

			(void) reap(true, batch);
			waited = clock_ms() - start;
		}
		if (allowed == ADMIT_NO_MORE)
			break;

		requests[i].tag = batch->tags[i];
		requests[i].usecs = &batch->usecs[i];
		requests[i].started = clock_ms();
		if (submit(&requests[i]))
			INJECTION_POINT("bulk-io-fsync-submitted", NULL);
	}
	while (reap(true, batch))
		continue;

	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(requests), &fsyncs_resource);
	pfree(requests);
	return NULL;
}

const char *
libaio_writing_problem(void)
{
	if (!FILES_LEND_DESCRIPTORS)
		return "Asynchronous writes need PostgreSQL 18.";
	return engine_files_are_direct() ? NULL : "Writes to buffered files are never asynchronous; libaio needs debug_io_direct = data.";
}

static const char *
libaio_open(int depth)
{
	return libaio_writing_problem() != NULL ? libaio_writing_problem() : aio_queue_open(depth);
}

/*
 * Fill "iov" with the run's copies, merging those that are adjacent in memory.
 * Returns the number of elements used.
 */
static int
gather(const Run *run, struct iovec *iov)
{
	int			count = 0;

	for (int i = 0; i < run->count; i++)
	{
		if (i > 0 && run->pages[i] == (char *) run->pages[i - 1] + BLCKSZ)
			iov[count - 1].iov_len += BLCKSZ;
		else
		{
			iov[count].iov_base = run->pages[i];
			iov[count++].iov_len = BLCKSZ;
		}
	}
	return count;
}

static bool
libaio_start(Run *run)
{
	struct iovec iov[MAX_RUN_BLOCKS];
	int			iovcnt = gather(run, iov);
	uint32		offset;
	int			fd;
	bool		submitted;

	/* An interrupt, or opening another file, could close the descriptor. */
	HOLD_INTERRUPTS();
	fd = files_descriptor(run->locator, run->fork, run->block, &offset);
	submitted = fd >= 0 && aio_queue_write(fd, iov, iovcnt, offset, run);
	RESUME_INTERRUPTS();

	return submitted ? false : write_run_now(run);
}

/* Returns false if the checkpointer's queue of sync requests is full. */
static bool
request_sync(const Run *run)
{
	FileTag		tag = segment_tag(run->locator, run->fork, run->block);

	/* No retrying: the checkpointer may be waiting for these very buffers. */
	return RegisterSyncRequest(&tag, SYNC_REQUEST, false);
}

static Run *
libaio_finish(bool wait)
{
	AioResult	done;
	Run		   *run;

	if (!aio_queue_reap(wait, wait_event_for(WAIT_ASYNC_WRITE), &done))
		return NULL;
	run = done.tag;

	if (done.result < 0)
		ereport(LOG,
				errcode(ERRCODE_IO_ERROR),
				errmsg("could not write blocks %u..%u of relation \"%s\" asynchronously, retrying: %s",
					   run->block, run->block + run->count - 1,
					   relation_path(run->locator, run->fork).str, strerror((int) -done.result)),
				errhidestmt(true), errhidecontext(true));

	if (done.result != (long) run->count * BLCKSZ || !request_sync(run))
		(void) write_run_now(run);
	return run;
}

/*
 * Writes are still in flight here only after an error.  Their results can be
 * ignored, because their buffers stay dirty.
 */
static void
libaio_close(void)
{
	AioResult	ignored;

	while (aio_queue_reap(true, 0, &ignored))
		continue;
	aio_queue_close();
}

const Engine libaio_engine = {
	.name = "libaio",
	.max_run = MAX_RUN_BLOCKS,
	.open = libaio_open,
	.start = libaio_start,
	.finish = libaio_finish,
	.close = libaio_close,
	.sync = overlapped_sync,
};
