/*
 * writer.c
 *	  Writing runs of adjacent dirty buffers.
 *
 * This is FlushBuffer() for a run of pages.  We pin each buffer, take its I/O
 * and copy its page, holding the content lock only for the copy.  Then we
 * flush WAL up to the highest LSN in the run, and the engine writes the copies
 * and files the sync request.  Only then are the buffers marked clean, unless
 * they were dirtied meanwhile, and unpinned.  On a server that cannot write
 * copies, core writes a run's buffers one after another, and we hold one pin
 * at a time.
 *
 * An asynchronous engine keeps several runs in flight, each with its pins, I/O
 * and copies.  The runs and the copies come from fixed pools, and when either
 * is empty we wait for a write to finish.
 *
 * Others wait for our I/O while they hold content locks.  So we never wait for
 * a content lock, or for another's I/O, while we own any I/O ourselves.  A
 * busy buffer in the middle of a run simply ends the run.  If the first is
 * busy, we finish all our writes before we wait for it.
 *
 * After an error, the writes in flight must end before their buffers are given
 * up, or an old copy could land on top of somebody's newer write.  So the pins
 * and the I/O belong to a resource owner of our own, and the caller's owner
 * has a single entry whose release does those two things in that order.
 *
 * In the worker, one task can write during another's break.  Nothing is in
 * flight then, so the outer writer is no more than its options.  We set those
 * aside, and begin with them anew when the inner writer ends.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/worker.h"
#include "elevator/entries.h"
#include "engine/devices.h"
#include "pace/controller.h"
#include "server/buffer_io.h"
#include "server/compat.h"
#include "server/counters.h"
#include "server/processes.h"
#include "stats/activity.h"
#include "storage/condition_variable.h"
#include "utils/wait_event.h"
#include "write/checksum.h"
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
	WriterRole	role;			/* of the task that began it */
	struct
	{
		WriterOptions options;
		WriterRole	role;
	}			set_aside[SPAN_LONG - SPAN_SHORT];
	int			nset_aside;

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
	double		units_in_flight[MAX_DEVICES];
}			writer;

static void release_writer(Datum arg);

/* Stands for all that we hold, in the caller's resource owner. */
static const ResourceOwnerDesc writer_resource = {
	.name = "bulk_io writer",
	.release_phase = RESOURCE_RELEASE_BEFORE_LOCKS,
	.release_priority = RELEASE_PRIO_FIRST,
	.ReleaseResource = release_writer,
};

void
writer_init(void)
{
	writer.owner = ResourceOwnerCreate(NULL, "bulk_io writer");
}

bool
writer_is_active(void)
{
	return writer.active;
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

/*
 * Fill the pools of copies and runs, reusing the last writer's memory if it is
 * large enough.  Nothing may be in flight.  Returns false if there is no memory
 * and we may give up.
 */
static bool
prepare_memory(int npages, int nruns, bool may_give_up)
{
	size_t		page_bytes = (size_t) npages * BLCKSZ;
	size_t		size = page_bytes + nruns * sizeof(Run);
	char	   *pages;

	if (size > writer.memory_size)
	{
		free_memory();
		writer.memory = MemoryContextAllocExtended(TopMemoryContext, size + PG_IO_ALIGN_SIZE, may_give_up ? MCXT_ALLOC_NO_OOM : 0);
		if (writer.memory == NULL)
			return false;
		writer.memory_size = size;
	}

	/* Stacked so that a run's pages come out next to one another. */
	pages = (char *) writer.memory + -(uintptr_t) writer.memory % PG_IO_ALIGN_SIZE;
	for (int i = 0; i < npages; i++)
		writer.free_pages[i] = pages + page_bytes - (size_t) (i + 1) * BLCKSZ;
	for (int i = 0; i < nruns; i++)
		writer.free_runs[i] = (Run *) (pages + page_bytes) + i;
	writer.nfree_pages = npages;
	writer.nfree_runs = nruns;
	return true;
}

static void
activate(const WriterOptions *options)
{
	int			nruns = options->engine->finish != NULL ? options->queue_depth : 1;

	if (!prepare_memory(CAN_WRITE_COPIES ? Min(Min(options->max_pins, MAX_PAGES), nruns * MAX_RUN_BLOCKS) : 0, nruns, options->may_give_up))
	{
		shortage_note_errno(ENOMEM);
		engine_close(options->engine);
		return;
	}
	ResourceOwnerEnlarge(CurrentResourceOwner);
	ResourceOwnerRemember(CurrentResourceOwner, PointerGetDatum(&writer), &writer_resource);

	writer.active = true;
	writer.options = *options;
	hints_begin();
}

/* Issue the pending hints, and leave the caller's resource owner. */
static void
wind_up(void)
{
	counters_begin_io();
	hints_issue(writer.options.io_context);
	counters_end_io();
	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(&writer), &writer_resource);
	writer.active = false;
}

static void
set_aside(void)
{
	WriterRole	inner_role = counters_role();

	if (!worker_is_me() || writer.in_flight > 0 || writer.nset_aside == lengthof(writer.set_aside))
		elog(ERROR, "bulk_io writer is already in use");

	counters_set_role(writer.role);
	wind_up();
	counters_set_role(inner_role);
	writer.set_aside[writer.nset_aside].options = writer.options;
	writer.set_aside[writer.nset_aside++].role = writer.role;
}

static void
take_up_again(void)
{
	WriterOptions options = writer.set_aside[--writer.nset_aside].options;

	/* The inner writer may have lost the queue in trying for a deeper one. */
	if (options.engine->open != NULL && options.engine->open(options.queue_depth) != NULL)
		options.engine = &vectored_engine;
	activate(&options);
	writer.role = writer.set_aside[writer.nset_aside].role;
}

void
writer_begin(const WriterOptions *options)
{
	if (writer.active)
		set_aside();
	activate(options);
	writer.role = counters_role();
}

/*
 * Close the engine, which waits for any writes in flight.  This releases no
 * buffers and raises no error.  An engine with nothing to close needs little
 * memory, which we keep for the next writer.  The worker keeps any, as its
 * writers come and go many times a second.
 */
static void
deactivate(void)
{
	/* A write left in flight could land on top of a later one. */
	if (writer.options.engine->close != NULL)
	{
		writer.options.engine->close();
		if (!worker_is_me())
			free_memory();
	}
	counters_end_io();
	writer.active = false;
	writer.in_flight = 0;
	memset(writer.units_in_flight, 0, sizeof(writer.units_in_flight));
}

static void
release_writer(Datum arg)
{
	deactivate();
	buffer_release_all(writer.owner);
}

void
writer_end(void)
{
	writer_drain();
	if (!writer.active)
		return;
	wind_up();
	deactivate();
	if (writer.nset_aside > 0)
		take_up_again();
}

static PageName
name_of(const BulkIOEntry *entry)
{
	PageName	name = {locator_of(entry), entry->fork, entry->block};

	return name;
}

/*
 * Add the run to the batch of writeback hints, and issue the batch if it has
 * reached flush_after.  Unlike core we check that only between runs, so that a
 * run is not split at that limit.
 */
static void
schedule_writeback(PageName first, int count)
{
	const int  *flush_after = writer.options.flush_after;

	if (flush_after != NULL && *flush_after > 0 && hints_add(first, count, writer.options.io_context) >= *flush_after)
		hints_issue(writer.options.io_context);
}

static void
note_latency(double started)
{
	if (writer.options.latency != NULL)
		histogram_add(writer.options.latency, clock_ms() - started);
}

/* Have core's statistics and its log line include these written buffers. */
static void
count_buffers(int count)
{
	Ahead		ahead = {.buffers = count};

	if (writer.options.runs_checkpoint)
		core_count_checkpoint_writes(count);
	if (counters_role() == WRITES_FOR_CHECKPOINTER)
		activity_count_ahead(ahead);
	counters_add_buffers(count);
}

/*
 * Release the buffers of a run that the engine has handed back, and return the
 * run and its copies to the pools.
 */
static void
complete(Run *run)
{
	PageName	first = {run->locator, run->fork, run->block};

	note_latency(run->started);
	INJECTION_POINT("bulk-io-run-written", NULL);

	/* First, as a checkpoint that waits for them can end at once. */
	count_buffers(run->count);

	for (int i = run->count - 1; i >= 0; i--)
	{
		buffer_end_write(run->buffers[i]);

		/*
		 * The copy was taken after the checkpoint began, which is all that it
		 * needs, even if the page is dirty again.  Spare core a second write.
		 */
		if (writer.options.runs_checkpoint)
			buffer_unmark(run->buffers[i]);
		buffer_unpin(run->buffers[i]);
		writer.free_pages[writer.nfree_pages++] = run->pages[i];
	}
	writer.free_runs[writer.nfree_runs++] = run;
	schedule_writeback(first, run->count);
}

/*
 * Complete any one run in flight.  Returns false if there is none, or if none
 * is done and "wait" is false.
 */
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
	writer.units_in_flight[run->device] -= controller_units(1, run->count * BLCKSZ);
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
	PageName	name = name_of(entry);
	int			id = entry->buffer;

	return id < NBuffers && pool_has(id, writer.options.dirt) && buffer_pin(id, &name);
}

/*
 * Add a copy of the entry's page to the run, and keep the buffer's pin and
 * I/O.  There must be a free copy, and with "wait" we must own no I/O.  Any
 * result but CLAIM_TAKEN leaves nothing held.  Without "wait", CLAIM_BUSY can
 * also mean that the buffer has just become clean.
 */
static Claim
claim(Run *run, const BulkIOEntry *entry, bool wait)
{
	void	   *copy = writer.free_pages[writer.nfree_pages - 1];
	XLogRecPtr	lsn;

	if (!pin(entry))
		return CLAIM_NEEDLESS;
	if (!buffer_begin_write(entry->buffer, wait, copy, &lsn))
	{
		buffer_unpin(entry->buffer);
		return wait ? CLAIM_NEEDLESS : CLAIM_BUSY;
	}

	if (lsn > run->lsn)
	{
		run->lsn = lsn;
		run->newest = entry->block;
	}
	set_page_checksum(copy, entry->block);

	writer.nfree_pages--;
	run->buffers[run->count] = entry->buffer;
	run->pages[run->count++] = copy;
	return CLAIM_TAKEN;
}

/*
 * Build a run from the leading entries.  We wait for the first page if need
 * be, and then add adjacent ones for as long as they can be had without
 * waiting for another process.  The run is empty if the first needs no write.
 */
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
			   relation_path(run->locator, run->fork).str, run->newest);
}

/* writer_write() for an engine that writes copies. */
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
		run->device = device_of(run->locator.spcOid);
		writer.units_in_flight[run->device] += controller_units(1, count * BLCKSZ);
		INJECTION_POINT("bulk-io-run-submitted", NULL);
	}
	return count;
}

/*
 * writer_write() where core writes each page.  It may wait for any of the
 * buffers, as we own no I/O between them.
 */
static int
flush_run(const BulkIOEntry *entries, int count)
{
	int			length = run_length(entries, count, writer.options.engine->max_run);
	int			written = 0;

	for (; written < length && pin(&entries[written]); written++)
	{
		double		started = clock_ms();
		bool		was_dirty = buffer_flush(entries[written].buffer);

		buffer_unpin(entries[written].buffer);
		if (!was_dirty)
			break;
		note_latency(started);
		count_buffers(1);
	}
	schedule_writeback(name_of(entries), written);
	return written;
}

/*
 * Recover from the error being handled, if it is for want of memory or
 * descriptors, and end the writer.  Returns false for any other error.
 *
 * Pinning many buffers and opening their files allocate deep inside core, which
 * has no way to fail but an error.  Stock pins one buffer and keeps no copies,
 * so it may well succeed once we have let go.  No transaction can be aborted
 * for this: the checkpointer has none, a flush can be part of a commit, and on
 * a standby a conflict would end the session if it were in a subtransaction.
 *
 * So this is the abort of our own resource owner, by the steps that the
 * checkpointer takes after an error.  That is complete because as_owner() runs
 * no code but the write, and was entered with no LWLock held.  It loses nothing
 * because a buffer stays dirty until its write and its sync request are done.
 */
static bool
abort_writes(void)
{
	int			code = geterrcode();

	if (code != ERRCODE_OUT_OF_MEMORY && code != ERRCODE_INSUFFICIENT_RESOURCES)
		return false;

	FlushErrorState();
	LWLockReleaseAll();
	(void) ConditionVariableCancelSleep();
	pgstat_report_wait_end();
	ResourceOwnerForget(CurrentResourceOwner, PointerGetDatum(&writer), &writer_resource);
	release_writer(0);
	free_memory();
	shortage_note_errno(code == ERRCODE_OUT_OF_MEMORY ? ENOMEM : EMFILE);
	return true;
}

/*
 * Under our own resource owner: write a run or, given no entries, finish so
 * many of the writes in flight.
 */
static int
as_owner(const BulkIOEntry *entries, int count)
{
	ResourceOwner caller = CurrentResourceOwner;
	MemoryContext memory = CurrentMemoryContext;
	bool		exits = ExitOnAnyError;
	volatile int written = 0;

	/* Each LWLock holds interrupts off, and a ring's caller has one. */
	bool		may_abort = writer.options.may_give_up && InterruptHoldoffCount == 0;

	if (!writer.active)
		return 0;

	/* In the shutdown checkpoint, the error would be FATAL before we saw it. */
	ExitOnAnyError = exits && !may_abort;
	CurrentResourceOwner = writer.owner;
	counters_begin_io();
	PG_TRY();
	{
		if (entries != NULL)
			written = writer.options.engine->start != NULL ? write_run(entries, count) : flush_run(entries, count);
		for (int i = 0; entries == NULL && i < count; i++)
			(void) finish_one(true);
	}
	PG_CATCH();
	{
		CurrentResourceOwner = caller;
		ExitOnAnyError = exits;
		MemoryContextSwitchTo(memory);
		if (!may_abort || !abort_writes())
		{
			if (writer.in_flight == 0)
				counters_end_io();

			/* With no handler left, it becomes FATAL after all. */
			if (exits)
				PG_exception_stack = NULL;
			PG_RE_THROW();
		}
	}
	PG_END_TRY();
	CurrentResourceOwner = caller;
	ExitOnAnyError = exits;

	/* A write and its time must reach pg_stat_io together. */
	if (writer.in_flight == 0)
		counters_end_io();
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

bool
writer_is_busy(void)
{
	return writer.in_flight > 0;
}

double
writer_in_flight(int device)
{
	return writer.units_in_flight[device];
}

void
writer_finish_one(void)
{
	(void) as_owner(NULL, 1);
}
