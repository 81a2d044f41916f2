/*
 * libaio.c
 *	  Asynchronous writes under direct I/O, and overlapped fsyncs.
 *
 * A run is submitted as one vectored write on the storage manager's own
 * descriptor.  That bypasses md.c, so we file the sync request ourselves, once
 * the kernel has reported the whole run written.  The fsyncs need no direct
 * I/O, and are in overlapped_sync.c.
 *
 * Only the path on which nothing goes wrong is here.  After a refusal, a short
 * or failed write or a full sync queue, the whole run is written again through
 * the storage manager, which copes or raises the usual error.  With direct I/O
 * that is sound: no cache can have dropped a part of it.
 */
#include "postgres.h"

#include "base/waits.h"
#include "engine/aio_queue.h"
#include "engine/engine.h"
#include "engine/overlapped_sync.h"
#include "engine/segment.h"
#include "server/files.h"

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
