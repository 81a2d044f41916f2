/*
 * writer.c
 *	  The one place that pins, locks and cleans buffers.
 *
 * This is FlushBuffer() for a run of pages.  For each: pin, share-lock, take
 * BM_IO_IN_PROGRESS, clear BM_JUST_DIRTIED, copy, unlock.  For the run: flush
 * WAL, write the copies, file the sync request.  Only then are the buffers
 * marked clean, unless dirtied meanwhile, and unpinned.
 *
 * Others wait for our I/O while they hold content locks.  So we never wait for
 * a content lock, or for another's I/O, while we own any I/O ourselves.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "elevator/entries.h"
#include "executor/instrument.h"
#include "pace/law.h"
#include "storage/buf_internals.h"
#include "utils/injection_point.h"
#include "write/checksum.h"
#include "write/scan.h"
#include "write/writer.h"

/* The most that is in flight, which bounds the memory for copies. */
#define MAX_PAGES (16 * 1024 * 1024 / BLCKSZ)

typedef enum Claim
{
	CLAIM_TAKEN,
	CLAIM_NEEDLESS,
	CLAIM_BUSY,
} Claim;

/* Static, because an error unwinds the stack before the writes have ended. */
static struct
{
	bool		active;
	WriterOptions options;

	/*
	 * Holds the pins and the I/O.  An auxiliary process's own will not do: it
	 * is reused after an error, with stale entries if it ever held over 32.
	 */
	ResourceOwner owner;

	void	   *memory;			/* the pages, then the runs */
	size_t		memory_size;
	void	   *free_pages[MAX_PAGES];
	int			nfree_pages;
	Run		   *free_runs[MAX_QUEUE_DEPTH];
	int			nfree_runs;
	int			in_flight;
	double		units_in_flight;

	WritebackContext writeback;
}			writer;

static void release_writer(Datum arg);

/* Stands for all that we hold, in the caller's resource owner. */
static const ResourceOwnerDesc writer_resource = {
	.name = "bulk_io writer",
	.release_phase = RESOURCE_RELEASE_BEFORE_LOCKS,
	.release_priority = RELEASE_PRIO_FIRST,
	.ReleaseResource = release_writer,
};

int
writer_session_pins(void)
{
	return (int) Max(GetAdditionalPinLimit(), 1);
}

int
writer_background_pins(void)
{
	return Max(NBuffers / 16, 1);
}

static void
free_memory(void)
{
	if (writer.memory != NULL)
		pfree(writer.memory);
	writer.memory = NULL;
	writer.memory_size = 0;
}

static void
prepare_memory(int npages, int nruns)
{
	size_t		page_bytes = (size_t) npages * BLCKSZ;
	size_t		size = page_bytes + nruns * sizeof(Run);

	if (size > writer.memory_size)
	{
		free_memory();
		writer.memory = MemoryContextAllocAligned(TopMemoryContext, size, PG_IO_ALIGN_SIZE, 0);
		writer.memory_size = size;
	}

	/* Stacked so that a run's pages come out next to one another. */
	for (int i = 0; i < npages; i++)
		writer.free_pages[i] = (char *) writer.memory + page_bytes - (size_t) (i + 1) * BLCKSZ;
	for (int i = 0; i < nruns; i++)
		writer.free_runs[i] = (Run *) ((char *) writer.memory + page_bytes) + i;
	writer.nfree_pages = npages;
	writer.nfree_runs = nruns;
}

void
writer_begin(const WriterOptions *options)
{
	static int	max_pending = WRITEBACK_MAX_PENDING_FLUSHES;
	int			nruns = options->engine->finish != NULL ? options->queue_depth : 1;

	if (writer.active)
		elog(ERROR, "bulk_io writer is already in use");

	if (writer.owner == NULL)
		writer.owner = ResourceOwnerCreate(NULL, "bulk_io writer");
	prepare_memory(Min(Min(options->max_pins, MAX_PAGES), nruns * MAX_RUN_BLOCKS), nruns);
	ResourceOwnerEnlarge(CurrentResourceOwner);
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(&writer), &writer_resource);

	writer.active = true;
	writer.options = *options;
	WritebackContextInit(&writer.writeback, &max_pending);
}

static void
release_writer(Datum arg)
{
	/* A write left in flight could land on top of a later one. */
	if (writer.options.engine->abandon != NULL)
	{
		writer.options.engine->abandon();
		free_memory();
	}

	/* After an error, this leaves the buffers dirty. */
	ResourceOwnerReleaseAllOfKind(writer.owner, &buffer_io_resowner_desc);
	ResourceOwnerReleaseAllOfKind(writer.owner, &buffer_pin_resowner_desc);
	writer.active = false;
	writer.in_flight = 0;
	writer.units_in_flight = 0;
}

void
writer_end(void)
{
	writer_drain();
	IssuePendingWritebacks(&writer.writeback, writer.options.io_context);
	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(&writer), &writer_resource);
	release_writer(0);
}

static void
mark_written(Buffer buffer)
{
	BufferDesc *header = GetBufferDescriptor(buffer - 1);

	TerminateBufferIO(header, true, 0, true, false);

	/*
	 * The copy was taken after the checkpoint began, which is all that it
	 * needs, even if the page is dirty again.  Spare core a second write.
	 */
	if (writer.options.for_checkpoint && (pg_atomic_read_u32(&header->state) & BM_CHECKPOINT_NEEDED))
		UnlockBufHdr(header, LockBufHdr(header) & ~BM_CHECKPOINT_NEEDED);

	ReleaseBuffer(buffer);
}

/* Like core's, but between runs only, so that the kernel gets each in one piece. */
static void
schedule_writeback(const Run *run)
{
	const int  *flush_after = writer.options.flush_after;
	BufferTag	tag;

	if (flush_after == NULL || *flush_after == 0)
		return;

	InitBufferTag(&tag, &run->locator, run->fork, run->block);
	for (int i = 0; i < run->count; i++, tag.blockNum++)
		ScheduleBufferTagForWriteback(&writer.writeback, writer.options.io_context, &tag);
	if (writer.writeback.nr_pending >= *flush_after)
		IssuePendingWritebacks(&writer.writeback, writer.options.io_context);
}

static void
complete(Run *run)
{
	if (writer.options.latency != NULL)
		histogram_add(writer.options.latency, clock_ms() - run->started);
	INJECTION_POINT("bulk-io-run-written", NULL);

	for (int i = run->count - 1; i >= 0; i--)
	{
		mark_written(run->buffers[i]);
		writer.free_pages[writer.nfree_pages++] = run->pages[i];
	}
	writer.free_runs[writer.nfree_runs++] = run;

	pgBufferUsage.shared_blks_written += run->count;
	if (writer.options.for_checkpoint)
	{
		PendingCheckpointerStats.buffers_written += run->count;
		CheckpointStats.ckpt_bufs_written += run->count;
	}
	schedule_writeback(run);
}

static bool
finish_one(bool wait)
{
	instr_time	io_start;
	Run		   *run;

	if (writer.in_flight == 0)
		return false;

	io_start = pgstat_prepare_io_time(track_io_timing);
	run = writer.options.engine->finish(wait);
	if (run == NULL)
		return false;
	pgstat_count_io_op_time(IOOBJECT_RELATION, writer.options.io_context, IOOP_WRITE, io_start, 0, 0);

	writer.in_flight--;
	writer.units_in_flight -= law_units(1, run->count * BLCKSZ);
	complete(run);
	return true;
}

static void
drain(void)
{
	while (finish_one(true))
		continue;
}

/* Pin the entry's buffer, if it still holds that page and wants writing. */
static bool
pin(const BulkIOEntry *entry)
{
	uint32		flags = writer.options.for_checkpoint ? BM_CHECKPOINT_NEEDED : 0;
	int			id = entry->buffer;

	if (id >= NBuffers ||
		!state_matches(pg_atomic_read_u32(&GetBufferDescriptor(id)->state), flags, writer.options.only_unused))
		return false;
	if (!ReadRecentBuffer(locator_of(entry), entry->fork, entry->block, id + 1))
		return false;

	pgBufferUsage.shared_blks_hit--;	/* that was no read */
	return true;
}

/* On success the buffer is share-locked, and its I/O is ours. */
static bool
start_io(BufferDesc *header, bool wait)
{
	LWLock	   *lock = BufferDescriptorGetContentLock(header);

	if (wait)
		LWLockAcquire(lock, LW_SHARED);
	else if (!LWLockConditionalAcquire(lock, LW_SHARED))
		return false;

	if (StartBufferIO(header, false, !wait))
		return true;
	LWLockRelease(lock);
	return false;
}

/* Add a copy of the entry's page to the run. */
static Claim
claim(Run *run, const BulkIOEntry *entry, bool wait)
{
	Buffer		buffer = entry->buffer + 1;
	BufferDesc *header;
	void	   *copy;
	uint32		state;

	if (!pin(entry))
		return CLAIM_NEEDLESS;

	header = GetBufferDescriptor(buffer - 1);
	if (!start_io(header, wait))
	{
		ReleaseBuffer(buffer);
		return wait ? CLAIM_NEEDLESS : CLAIM_BUSY;
	}

	/* Unlogged pages can bear made-up LSNs, beyond the end of WAL. */
	state = LockBufHdr(header);
	if ((state & BM_PERMANENT) && PageGetLSN(BufferGetPage(buffer)) > run->lsn)
	{
		run->lsn = PageGetLSN(BufferGetPage(buffer));
		run->newest = entry->block;
	}
	UnlockBufHdr(header, state & ~BM_JUST_DIRTIED);

	copy = writer.free_pages[--writer.nfree_pages];

	memcpy(copy, BufferGetPage(buffer), BLCKSZ);
	LWLockRelease(BufferDescriptorGetContentLock(header));
	set_page_checksum(copy, entry->block);

	run->buffers[run->count] = buffer;
	run->pages[run->count++] = copy;
	return CLAIM_TAKEN;
}

/* Claim the first page, waiting if need be, and then those that follow freely. */
static void
fill(Run *run, const BulkIOEntry *entries, int count)
{
	run->locator = locator_of(entries);
	run->fork = entries->fork;
	run->block = entries->block;
	run->count = 0;
	run->lsn = InvalidXLogRecPtr;
	run->newest = entries->block;

	if (claim(run, entries, false) == CLAIM_BUSY)
	{
		drain();
		(void) claim(run, entries, true);
	}

	while (run->count > 0 && run->count < count &&
		   bulk_io_continues_run(&entries[run->count - 1], &entries[run->count]))
	{
		if (writer.nfree_pages == 0 && !finish_one(true))
			break;
		if (claim(run, &entries[run->count], false) != CLAIM_TAKEN)
			break;
	}
}

static void
name_run(void *arg)
{
	const Run  *run = arg;

	errcontext("writing blocks %u..%u of relation \"%s\", of which %u has the highest LSN",
			   run->block, run->block + run->count - 1,
			   relpathperm(run->locator, run->fork).str, run->newest);
}

static int
write_run(const BulkIOEntry *entries, int count)
{
	const Engine *engine = writer.options.engine;
	Run		   *run;
	ErrorContextCallback context = {.previous = error_context_stack,.callback = name_run};
	instr_time	io_start;
	bool		done;

	while (finish_one(writer.nfree_runs == 0 || writer.nfree_pages == 0))
		continue;

	run = writer.free_runs[--writer.nfree_runs];
	fill(run, entries, Min(count, engine->max_run));
	count = run->count;
	if (count == 0)
	{
		writer.free_runs[writer.nfree_runs++] = run;
		return 0;
	}
	INJECTION_POINT("bulk-io-run-copied", NULL);

	context.arg = run;
	error_context_stack = &context;

	/* On a standby this advances the minimum recovery point. */
	if (!XLogRecPtrIsInvalid(run->lsn))
		XLogFlush(run->lsn);

	run->started = clock_ms();
	io_start = pgstat_prepare_io_time(track_io_timing);
	done = engine->start(run);
	pgstat_count_io_op_time(IOOBJECT_RELATION, writer.options.io_context, IOOP_WRITE,
							io_start, 1, (uint64) count * BLCKSZ);
	error_context_stack = context.previous;

	if (done)
		complete(run);
	else
	{
		writer.in_flight++;
		writer.units_in_flight += law_units(1, count * BLCKSZ);
		INJECTION_POINT("bulk-io-run-submitted", NULL);
	}
	return count;
}

/*
 * Under our own resource owner: write a run or, given no entries, finish so
 * many of the writes in flight.
 */
static int
as_owner(const BulkIOEntry *entries, int count)
{
	ResourceOwner caller = CurrentResourceOwner;
	volatile int written = 0;

	CurrentResourceOwner = writer.owner;
	PG_TRY();
	{
		if (entries != NULL)
			written = write_run(entries, count);
		for (int i = 0; entries == NULL && i < count; i++)
			(void) finish_one(true);
	}
	PG_FINALLY();
	{
		CurrentResourceOwner = caller;
	}
	PG_END_TRY();
	return written;
}

int
writer_write(const BulkIOEntry *entries, int count)
{
	return as_owner(entries, count);
}

void
writer_drain(void)
{
	(void) as_owner(NULL, writer.in_flight);
}

double
writer_in_flight(void)
{
	return writer.in_flight > 0 ? writer.units_in_flight : 0;
}

void
writer_finish_one(void)
{
	(void) as_owner(NULL, 1);
}
