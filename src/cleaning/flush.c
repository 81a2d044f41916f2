/*
 * flush.c
 *	  Flushes of relations, or of the whole pool.
 *
 * A flush scans the pool and puts what it finds through the pipeline, with no
 * schedule to keep.  There are three kinds, and each gets a row in the
 * history.
 *
 * Before core flushes a relation, we write its pages in the elevator's order.
 * Core's caller holds locks that others may be waiting for, so this kind obeys
 * no ceiling and does not yield.  Core then writes whatever is still dirty, so
 * after a shortage of memory or descriptors we simply step aside.
 *
 * bulk_io_flush() follows the session's ceilings and yields to clients.
 * Nobody writes after it, so a shortage is an error like any other, and so is
 * being turned off.
 *
 * Without the core patch, a checkpoint's job makes further rounds over pages
 * that changed while it wrote.  These borrow the job's pacer.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/core.h"
#include "base/shortage.h"
#include "cleaning/flush.h"
#include "server/buffer_io.h"
#include "stats/history.h"
#include "utils/timestamp.h"
#include "write/pipeline.h"

/* A larger flush is ordered piece by piece: 4 GiB of pages in 12 MB. */
#define MAX_ENTRIES (512 * 1024)

/*
 * For a relation of up to this many blocks, setting up asynchronous writes
 * costs more than it saves, so the "auto" engine does without them.
 */
#define FEW_BLOCKS 1024

/*
 * Up to this many blocks, asynchronous writes would be far slower than core's,
 * so we do without them even if "libaio" was chosen.
 */
#define TOO_FEW_BLOCKS MAX_RUN_BLOCKS

static void
session_interrupts(Pacer *pacer, bool slept)
{
	CHECK_FOR_INTERRUPTS();
}

static const PacerSource session_source = {.class = CLASS_COMMAND,.interrupts = session_interrupts};

/*
 * Start a flush's record.  "first" points to the first of "count" relations,
 * or is NULL for the whole pool.
 */
static void
begin(FlushRecord *record, const char *cause, const RelFileLocator *first, int count)
{
	memset(record, 0, sizeof(*record));
	record_start(&record->write, "flush", cause);
	record->write.requested_by = MyProcPid;
	record->requester = requester_self();
	record->waits = unobserved_waits;
	record->relations = first != NULL ? count : NOT_OBSERVED;
	if (first != NULL && count == 1)
	{
		record->tablespace = first->spcOid;
		record->database = first->dbOid;
		record->relfilenode = first->relNumber;
	}
}

/*
 * Write all that the scan finds.  The pipeline must have its settings, its
 * record, and a pacer that has begun.  "core_follows" is for core's own flushes.
 */
static void
write_scan(Pipeline *pipeline, PoolScan *scan, bool core_follows)
{
	WriteRecord *record = pipeline->record;
	WriterOptions options = {
		.max_pins = buffer_session_limit(),
		.dirt = scan->dirt,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = core_follows ? &backend_flush_after : &checkpoint_flush_after,
	};

	/* The kernel supplies only the part of this that gets used. */
	int			capacity = Min(scan->end, MAX_ENTRIES);
	BulkIOEntry *entries = (pipeline->may_give_up ? shortage_alloc : palloc) (capacity * sizeof(BulkIOEntry));

	pipeline->has_given_up = entries == NULL;
	if (entries == NULL)
		return;

	pipeline_begin(pipeline, options);
	while (scan->next < scan->end && !pipeline->pacer->stopped && writer_is_active())
	{
		int			count = pipeline_plan(pipeline, scan, entries, capacity);

		record->buffers_planned += count;
		pipeline_write(pipeline, entries, count);
		if (core_follows)
			record->buffers_left_to_core += scan_recount(scan, entries, count);
	}
	pipeline_end(pipeline);
	pfree(entries);
}

/* Returns false if bulk_io.enabled has stopped the flush. */
static bool
write_in_session(FlushRecord *flush, Pipeline *pipeline, PoolScan *scan, bool core_follows)
{
	Pacer		pacer = {.source = &session_source,.pressure = PRESSURE_HURRIED};

	if (core_follows)
		pacer.exemption = "Others may be waiting for its locks.";
	else
	{
		pacer.rates = pipeline->settings.rates;
		pacer.exemption = pacer_exemption(&pipeline->settings);
	}
	pipeline->pacer = &pacer;
	pacer_begin(&pacer, "flush", MyProcPid);
	PG_TRY();
	{
		write_scan(pipeline, scan, core_follows);
	}
	PG_FINALLY();
	{
		pacer_pause(&pacer);
	}
	PG_END_TRY();
	pacer_end(&pacer, &flush->waits);
	pipeline->pacer = NULL;
	if (pacer.stopped)
		record_fallback(&flush->write, FALLBACK_DISABLED);
	return !pacer.stopped;
}

void
flush_for_checkpoint(Pacer *pacer, const Settings *chosen, Dirt dirt)
{
	FlushRecord record;
	Pipeline	pipeline = {*chosen, pacer, &record.write,.may_give_up = true};
	PoolScan	scan = scan_pool(dirt);

	begin(&record, "checkpoint", NULL, 0);
	write_scan(&pipeline, &scan, false);

	/* The checkpoint's own row has all of its pacer's sleeps. */
	record.write.sleep_time = NOT_OBSERVED;
	record.write.finished_at = GetCurrentTimestamp();
	history_add_flush(&record);
}

/*
 * Core is about to pass over the whole pool, so for small relations we look
 * their blocks up instead of making a second pass.  Returns false if there was
 * a shortage.
 */
static bool
write_ahead_of_core(FlushRecord *flush, SMgrRelation *relations, int count)
{
	Pipeline	pipeline = {.settings = settings,.record = &flush->write,.may_give_up = true};
	RelFileLocator *locators = shortage_alloc(count * sizeof(RelFileLocator));
	PoolScan	scan = scan_pool(DIRTY_ANY);
	int		   *buffers;
	int64		blocks;

	if (locators == NULL)
		return false;
	for (int i = 0; i < count; i++)
		locators[i] = locator_of_smgr(relations[i]);
	scan_restrict(&scan, locators, count);
	buffers = scan_look_up(&scan, FEW_BLOCKS, &blocks);
	if (blocks <= FEW_BLOCKS && settings.engine == ENGINE_AUTO)
		pipeline.settings.engine = ENGINE_VECTORED;
	if (blocks <= TOO_FEW_BLOCKS && settings.engine == ENGINE_LIBAIO)
	{
		pipeline.settings.engine = ENGINE_VECTORED;
		record_fallback(&flush->write, "The relation is too small to gain from asynchronous writes.");
	}

	if (!write_in_session(flush, &pipeline, &scan, true))
		flush->write.buffers_left_to_core = NOT_OBSERVED;
	if (buffers != NULL)
		pfree(buffers);
	pfree(locators);
	return !pipeline.has_given_up;
}

void
flush_for_core(SMgrRelation *relations, int count)
{
	FlushRecord flush;
	WriteRecord *record = &flush.write;
	bool		is_left_to_core = settings.elevator == NULL || !extension_is_enabled();

	begin(&flush, "core", &locator_of_smgr(relations[0]), count);
	if (is_left_to_core && settings.elevator != NULL)
		record_fallback(record, FALLBACK_DISABLED);
	(void) shortage_take();
	is_left_to_core = is_left_to_core || !write_ahead_of_core(&flush, relations, count);
	record_fallback(record, shortage_take());
	if (is_left_to_core)
		record->buffers_planned = record->buffers_left_to_core = NOT_OBSERVED;

	record->finished_at = GetCurrentTimestamp();
	history_add_flush(&flush);
}

static void
refuse_flush(int64 written)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot flush while \"%s\" is off", "bulk_io.enabled"),
			written > 0 ? errdetail_plural("The flush was stopped after %" PRId64 " buffer.",
										   "The flush was stopped after %" PRId64 " buffers.", written, written) : 0,
			errhint("Use CHECKPOINT to have the server write its dirty buffers."));
}

int64
flush_on_demand(RelFileLocator *locators, int count)
{
	FlushRecord record;
	Pipeline	pipeline = {.settings = settings,.record = &record.write};
	PoolScan	scan = scan_pool(DIRTY_ANY);
	bool		is_complete;

	if (!extension_is_enabled())
		refuse_flush(0);
	begin(&record, "manual", locators, count);
	if (locators != NULL)
		scan_restrict(&scan, locators, count);
	if (settings.elevator == NULL)
	{
		pipeline.settings.elevator = DEFAULT_ELEVATOR;
		record_fallback(&record.write, "Core has no flush to leave the writing to.");
	}
	is_complete = write_in_session(&record, &pipeline, &scan, false);
	record.write.finished_at = GetCurrentTimestamp();
	history_add_flush(&record);
	if (!is_complete)
		refuse_flush(record.write.counts.buffers);
	return record.write.counts.buffers;
}
