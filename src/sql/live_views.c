/*
 * live_views.c
 *	  SQL functions for how things stand now.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "catalog/pg_tablespace.h"
#include "cleaning/cleaner.h"
#include "deadline/estimate.h"
#include "deadline/state.h"
#include "elevator/entries.h"
#include "server/files.h"
#include "sql/rows.h"
#include "stats/activity.h"
#include "stats/history.h"
#include "stats/progress.h"
#include "stats/records.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "write/pipeline.h"

PG_FUNCTION_INFO_V1(bulk_io_devices);
PG_FUNCTION_INFO_V1(bulk_io_activity);
PG_FUNCTION_INFO_V1(bulk_io_progress);
PG_FUNCTION_INFO_V1(bulk_io_backlog);
PG_FUNCTION_INFO_V1(bulk_io_plan);

static const char *const phase_names[] = {
	[PHASE_SORTING] = "sorting",
	[PHASE_WRITING] = "writing",
	[PHASE_SYNCING] = "syncing",
};

static const char *const brake_names[BRAKES] = {
	[BRAKE_SCHEDULE] = "schedule",
	[BRAKE_CLIENTS] = "clients",
	[BRAKE_CEILING] = "ceiling",
	[BRAKE_DISK] = "disk",
};

static void
put_tablespaces_on(Rows *rows, int device)
{
	ArrayBuildState *names = initArrayResult(TEXTOID, CurrentMemoryContext, false);
	Relation	catalog = table_open(TableSpaceRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple	tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_tablespace tablespace = (Form_pg_tablespace) GETSTRUCT(tuple);

		if (device_of(tablespace->oid) == device)
			accumArrayResult(names, CStringGetTextDatum(NameStr(tablespace->spcname)), false, TEXTOID, CurrentMemoryContext);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	put_text_array(rows, makeArrayResult(names, CurrentMemoryContext));
}

static void
put_waits(Rows *rows, const DeviceState *state, Signal signal)
{
	put_double(rows, state->baseline[signal] > 0 ? state->baseline[signal] : NOT_OBSERVED);
	put_double(rows, state->latency[signal] > 0 ? state->latency[signal] : NOT_OBSERVED);
}

Datum
bulk_io_devices(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	const Terms one_page = disk_work(1, 1);
	const Terms longest_request = disk_work(REQUEST_BLOCKS, 1);
	DeviceState states[MAX_DEVICES];

	require_preload();
	governor_read(states);
	for (int device = 0; device < MAX_DEVICES; device++)
	{
		const DeviceState *state = &states[device];

		if (!state->device.has_data && !state->device.has_wal)
			continue;
		put_text(&rows, state->device.name);
		put_tablespaces_on(&rows, device);
		put_bool(&rows, state->device.has_wal);
		put_waits(&rows, state, RecoveryInProgress() ? SIGNAL_STREAM : SIGNAL_COMMITS);
		put_waits(&rows, state, SIGNAL_READS);
		put_double(&rows, state->depth != ANY_DEPTH ? state->depth : NOT_OBSERVED);
		put_double(&rows, state->is_measured ? rint(1000 / model_time(&state->costs, &one_page)) : NOT_OBSERVED);
		put_double(&rows, state->is_measured ? rint(1000 * REQUEST_BLOCKS * BLCKSZ / model_time(&state->costs, &longest_request)) : NOT_OBSERVED);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_activity(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	Device		devices[MAX_DEVICES];

	require_preload();
	devices_list(devices);
	for (int slot = 1; slot <= progress_work_slots(); slot++)
	{
		Work		work = progress_read_work(slot);

		if (work.pid == 0)
			continue;
		put_integer(&rows, work.pid);
		put_text(&rows, work.kind);
		put_time(&rows, work.started_at);
		put_text(&rows, work.device != NO_DEVICE ? devices[work.device].name : NULL);
		put_relation_as(&rows, work.relation.spcOid, work.relation.dbOid, work.relation.relNumber, relation_here(work.relation, work.relid));
		put_double(&rows, work.waits.yield_time);
		put_double(&rows, work.waits.throttle_time);
		put_text(&rows, brake_names[work.limited_by]);
		put_text(&rows, work.exemption);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_progress(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	Progress	progress;
	TimestampTz now;

	require_preload();
	progress = progress_read();
	if (progress.phase == PHASE_IDLE)
		PG_RETURN_VOID();

	now = GetCurrentTimestamp();
	put_text(&rows, progress.kind);
	put_text(&rows, progress.cause);
	put_integer(&rows, progress.requested_by);
	put_time(&rows, progress.started_at);
	put_text(&rows, progress.elevator);
	put_text(&rows, phase_names[progress.phase]);
	put_bigint(&rows, progress.buffers_done);
	put_bigint(&rows, progress.buffers_total);
	put_bigint(&rows, progress.files_synced);

	/* Worked out here, so that they move on while the checkpointer is stuck. */
	put_double(&rows, progress.due_at != 0 ? (double) Max(now - progress.due_at, 0) / 1000 : NOT_OBSERVED);
	put_time(&rows, progress.estimated_finish != 0 ? Max(progress.estimated_finish, now) : 0);
	put_text(&rows, brake_names[progress.limited_by]);
	rows_emit(&rows);
	PG_RETURN_VOID();
}

/*
 * Built-in costs are good enough to keep a limit by, as they are soon checked.
 * Otherwise they are shown only once there has been some writing.
 */
static bool
is_worth_estimating(void)
{
	return governor_has_measured() || history_read_summary().totals.buffers_written >= FEWEST_MEASURED_PAGES;
}

Datum
bulk_io_backlog(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	PoolScan	unlogged_scan = scan_pool(DIRTY_UNLOGGED);
	Terms		logged_work = {0};
	Terms		costs;
	Backlog		backlog;
	int			unlogged;

	require_preload();
	backlog_survey(&backlog);
	unlogged = scan_count(&unlogged_scan);
	unlogged = Min(unlogged, backlog.pages);
	terms_add(&logged_work, &backlog.work, 1 - (double) unlogged / Max(backlog.pages, 1));
	costs = governor_costs();

	put_bigint(&rows, backlog.pages);
	put_bigint(&rows, (int64) backlog.pages * BLCKSZ);
	put_bigint(&rows, (int64) unlogged * BLCKSZ);
	put_double(&rows, is_worth_estimating() ?
			   Max(model_time(&costs, &logged_work), ceiling_time(&settings.rates, backlog.pages - unlogged, logged_work.of[DISK_REQUESTS])) :
			   NOT_OBSERVED);
	if (deadline_is_set())
		put_double(&rows, estimate_shutdown(&backlog).total);
	else
		put_double(&rows, is_worth_estimating() ? model_time(&costs, &backlog.work) : NOT_OBSERVED);
	put_double(&rows, estimate_recovery().total);
	rows_emit(&rows);
	PG_RETURN_VOID();
}

static OrderCounts
count_writes(const BulkIOEntry *entries, int count, int max_run)
{
	OrderCounter counter;

	order_counter_init(&counter);
	for (int i = 0, length; i < count; i += length)
	{
		length = run_length(entries + i, count - i, max_run);
		for (int done = 0; done < length; done += BLOCKS_PER_CALL)
			order_counter_add(&counter, entries + i + done, Min(length - done, BLOCKS_PER_CALL));
	}
	return counter.counts;
}

Datum
bulk_io_plan(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	BulkIOOrderOptions options;
	PoolScan	scan = scan_pool(DIRTY_LOGGED);
	ListCell   *cell;
	int			count;
	BulkIOEntry *found;
	BulkIOEntry *ordered;

	require_preload();
	options.max_run = pipeline_max_run(&settings, &settings.rates, writer_background_pins());
	options.partitions = settings.partitions;

	/* One snapshot for all elevators, so that their rows can be compared. */
	count = scan_count(&scan);
	found = palloc_extended(2 * sizeof(BulkIOEntry) * count, MCXT_ALLOC_HUGE);
	ordered = found + count;
	count = scan_collect(&scan, found, count);

	foreach(cell, registry_list())
	{
		const BulkIOElevator *elevator = lfirst(cell);
		OrderCounts counts = {NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED};
		double		sort_time = NOT_OBSERVED;
		double		start;

		memcpy(ordered, found, sizeof(BulkIOEntry) * count);
		start = clock_ms();
		if (elevator_order(elevator, ordered, count, options))
		{
			sort_time = clock_ms() - start;
			counts = count_writes(ordered, count, options.max_run);
		}

		put_text(&rows, elevator->name);
		put_bigint(&rows, count);
		put_bigint(&rows, counts.writes);
		put_bigint(&rows, counts.tablespace_switches);
		put_bigint(&rows, counts.sequential_writes);
		put_bigint(&rows, counts.backward_seeks);
		put_bigint(&rows, counts.file_switches);
		put_double(&rows, sort_time);
		rows_emit(&rows);
	}
	pfree(found);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bulk_io_readahead);
PG_FUNCTION_INFO_V1(bulk_io_cleaner);

static const char *const decision_names[DECISIONS] = {
	[DECISION_KERNEL] = "kernel",
	[DECISION_EXACT] = "exact",
	[DECISION_FORWARD] = "forward",
	[DECISION_BACKWARD] = "backward",
};

Datum
bulk_io_readahead(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);

	require_core_hooks();
	for (Decision decision = 0; decision < DECISIONS; decision++)
	{
		put_text(&rows, decision_names[decision]);
		put_bigint(&rows, activity_of_reads(decision, READ_REQUESTS));
		put_bigint(&rows, activity_of_reads(decision, READ_BLOCKS) * BLCKSZ);
		put_bigint(&rows, activity_of_reads(decision, READ_ADVICE_CALLS));
		put_bigint(&rows, activity_of_reads(decision, READ_BLOCKS_ADVISED) * BLCKSZ);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_cleaner(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	CleanerStatus status;
	int64		by_cleaner;
	int64		by_bgwriter;
	int64		by_backends;
	int64		by_all;

	require_preload();
	status = cleaner_status();
	by_cleaner = activity_of_cleaner(CLEANER_PAGES);
	by_bgwriter = activity_of_cleaner(CLEANER_BGWRITER_WRITES);
	by_backends = core_problem() == NULL ? activity_of_cleaner(CLEANER_BACKEND_WRITES) : NOT_OBSERVED;
	by_all = by_cleaner + by_bgwriter + by_backends;

	put_bool(&rows, status.active);
	put_bigint(&rows, status.demand);
	put_integer(&rows, status.lead);
	put_bigint(&rows, by_cleaner);
	put_bigint(&rows, activity_of_cleaner(CLEANER_WRITES));
	put_bigint(&rows, activity_of_cleaner(CLEANER_WAKEUPS));
	put_bigint(&rows, by_bgwriter);
	put_bigint(&rows, by_backends);
	put_double(&rows, by_backends >= 0 && by_all > 0 ? (double) by_backends / (double) by_all : NOT_OBSERVED);
	rows_emit(&rows);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(bulk_io_deadlines);

Datum
bulk_io_deadlines(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);

	require_preload();
	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		bool		is_set = deadline_limit(deadline) > 0;
		DeadlineState state = deadline_state(deadline);
		const char *problem = is_set ? deadline_problem_in(deadline, &state) : NULL;
		Price		price = deadline_price(deadline);

		put_text(&rows, deadline_setting(deadline));
		put_double(&rows, is_set ? deadline_limit(deadline) : NOT_OBSERVED);
		put_double(&rows, is_set && state.estimate > 0 ? state.estimate : NOT_OBSERVED);
		put_bool(&rows, problem != NULL);
		put_text(&rows, problem);
		put_bigint(&rows, price.alarms);
		put_bigint(&rows, price.buffers);
		put_bigint(&rows, price.checkpoints);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}
