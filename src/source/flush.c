/*
 * flush.c
 *	  Flushes that a session does itself.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/core.h"
#include "server/holding.h"
#include "source/flush.h"
#include "stats/history.h"
#include "utils/timestamp.h"
#include "write/pipeline.h"

/* A larger flush is ordered piece by piece: 4 GiB of pages in 12 MB. */
#define MAX_ENTRIES (512 * 1024)

static void
session_chores(Pacer *pacer, bool slept)
{
	CHECK_FOR_INTERRUPTS();
}

static const PacerSource session_source = {.chores = session_chores};

static void
begin(FlushRecord *record, PoolScan *scan, const char *cause, RelFileLocator *locators, int count)
{
	memset(record, 0, sizeof(*record));
	record_start(&record->write, "flush", cause);
	record->write.requested_by = MyProcPid;
	record->waits = unobserved_waits;
	record->relations = locators != NULL ? count : NOT_OBSERVED;

	*scan = scan_pool(DIRTY_ANY);
	if (locators != NULL)
		scan_restrict(scan, locators, count);
	if (record->relations == 1)
	{
		record->tablespace = locators->spcOid;
		record->database = locators->dbOid;
		record->relfilenode = locators->relNumber;
	}
}

/* The pacer has begun. */
static void
write_scan(WriteRecord *record, PoolScan *scan, const Settings *chosen, Pacer *pacer, bool core_follows)
{
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "bulk_io flush",
												 ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Pipeline	pipeline = {.settings = *chosen,.pacer = pacer,.record = record};
	WriterOptions options = {
		.max_pins = hold_session_limit(),
		.dirt = scan->dirt,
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

static void
write_in_session(FlushRecord *flush, PoolScan *scan, const Settings *chosen, bool core_follows)
{
	Pacer		pacer = {.source = &session_source,.pressure = PRESSURE_HURRIED};

	/* Core's caller holds locks that others are waiting for. */
	if (!core_follows)
	{
		pacer.rates = chosen->rates;
		pacer.yields = chosen->yield && enableFsync;
	}
	pacer_begin(&pacer, MyProcPid);
	write_scan(&flush->write, scan, chosen, &pacer, core_follows);
	pacer_end(&pacer, &flush->waits);
}

void
flush_for_checkpoint(Pacer *pacer, const Settings *chosen, Dirt dirt)
{
	FlushRecord record;
	PoolScan	scan;

	begin(&record, &scan, "checkpoint", NULL, 0);
	scan.dirt = dirt;
	write_scan(&record.write, &scan, chosen, pacer, false);

	/* The checkpoint's own row has all of its pacer's sleeps. */
	record.write.sleep_time = NOT_OBSERVED;
	record.write.finished_at = GetCurrentTimestamp();
	history_add_flush(&record, false);
}

void
flush_for_core(SMgrRelation *relations, int count)
{
	RelFileLocator *locators = palloc_array(RelFileLocator, count);
	FlushRecord record;
	PoolScan	scan;

	for (int i = 0; i < count; i++)
		locators[i] = locator_of_smgr(relations[i]);
	begin(&record, &scan, "core", locators, count);

	if (settings.elevator != NULL)
		write_in_session(&record, &scan, &settings, true);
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
	write_in_session(&record, &scan, &chosen, false);
	record.write.finished_at = GetCurrentTimestamp();
	history_add_flush(&record, core_problem() != NULL);
	return record.write.counts.buffers;
}
