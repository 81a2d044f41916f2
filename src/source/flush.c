/*
 * flush.c
 *	  Flushes that a session does itself.
 */
#include "postgres.h"

#include "base/core.h"
#include "base/waits.h"
#include "source/flush.h"
#include "stats/history.h"
#include "utils/timestamp.h"
#include "write/pipeline.h"

/* A larger flush is ordered piece by piece: 4 GiB of pages in 12 MB. */
#define MAX_ENTRIES (512 * 1024)

static void
session_pause(Pipeline *pipeline, double ms)
{
	if (ms > 0)
		sleep_on_latch(ms, wait_event_for(WAIT_THROTTLE));
	CHECK_FOR_INTERRUPTS();
}

static const Pacer session_pacer = {.pause = session_pause};

static void
begin(FlushRecord *record, PoolScan *scan, const char *cause, RelFileLocator *locators, int count)
{
	memset(record, 0, sizeof(*record));
	record_start(&record->write, "flush", cause);
	record->write.requested_by = MyProcPid;
	record->relations = locators != NULL ? count : NOT_OBSERVED;

	*scan = scan_pool(0);
	if (locators != NULL)
		scan_restrict(scan, locators, count);
	if (record->relations == 1)
	{
		record->tablespace = locators->spcOid;
		record->database = locators->dbOid;
		record->relfilenode = locators->relNumber;
	}
}

static void
write_scan(WriteRecord *record, PoolScan *scan, const Settings *chosen, bool core_follows)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "bulk_io flush",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Pipeline	pipeline = {.settings = *chosen,.pacer = &session_pacer,.record = record};
	WriterOptions options = {
		.max_pins = writer_session_pins(),
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = core_follows ? &backend_flush_after : &checkpoint_flush_after,
	};

	/* The kernel supplies only the part of this that gets used. */
	int			capacity = Min(NBuffers, MAX_ENTRIES);
	BulkIOEntry *entries = palloc_array(BulkIOEntry, capacity);

	pipeline_begin(&pipeline, options);
	while (scan->next < scan->end)
	{
		int			count = pipeline_plan(&pipeline, scan, entries, capacity);

		record->buffers_planned += count;
		pipeline_write(&pipeline, entries, count);
		if (core_follows)
			record->buffers_left_to_core += scan_recount(scan, entries, count);
	}
	pipeline_end(&pipeline);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
flush_for_core(SMgrRelation *relations, int count)
{
	RelFileLocator *locators = palloc_array(RelFileLocator, count);
	Settings	unthrottled = settings;
	FlushRecord record;
	PoolScan	scan;

	for (int i = 0; i < count; i++)
		locators[i] = relations[i]->smgr_rlocator.locator;
	begin(&record, &scan, "core", locators, count);

	/* The caller holds locks that others are waiting for. */
	memset(&unthrottled.rates, 0, sizeof(Rates));
	if (settings.elevator != NULL)
		write_scan(&record.write, &scan, &unthrottled, true);
	else
		record.write.buffers_planned = record.write.buffers_left_to_core = NOT_OBSERVED;

	record.write.finished_at = GetCurrentTimestamp();
	history_add_flush(&record, false);
	pfree(locators);
}

int64
flush_on_demand(RelFileLocator *locators, int count)
{
	Settings	chosen = settings;
	FlushRecord record;
	PoolScan	scan;

	begin(&record, &scan, "manual", locators, count);
	if (chosen.elevator == NULL)
	{
		chosen.elevator = DEFAULT_ELEVATOR;
		record_fallback(&record.write, "Core has no flush to leave the writing to.");
	}
	write_scan(&record.write, &scan, &chosen, false);
	record.write.finished_at = GetCurrentTimestamp();

	/* Without the hooks, this is the only write that we ever get to measure. */
	history_add_flush(&record, core_problem() != NULL);
	return record.write.counts.buffers;
}
