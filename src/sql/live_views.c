/*
 * live_views.c
 *	  SQL functions for the running checkpoint, and for what is dirty now.
 */
#include "postgres.h"

#include "base/clock.h"
#include "deadline/state.h"
#include "deadline/estimate.h"
#include "elevator/entries.h"
#include "server/files.h"
#include "sql/rows.h"
#include "stats/cost.h"
#include "stats/history.h"
#include "stats/progress.h"
#include "utils/timestamp.h"
#include "write/pipeline.h"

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

static double
estimate_checkpoint(const WriteCost *cost, const Rates *rates, int buffers)
{
	if (cost->buffers == 0)
		return NOT_OBSERVED;
	return cost_of_writing(cost, rates, buffers) + cost_of_syncing(cost, buffers);
}

/* Only the keeper measures the disk afresh, so without it past checkpoints are the better guide. */
static double
shutdown_time(void)
{
	Backlog		backlog;

	backlog_survey(&backlog);
	return estimate_shutdown(&backlog).total;
}

Datum
bulk_io_backlog(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	const Rates no_ceilings = {0};
	PoolScan	logged_scan = scan_pool(DIRTY_LOGGED);
	PoolScan	unlogged_scan = scan_pool(DIRTY_UNLOGGED);
	int			logged;
	int			unlogged;
	Summary		summary;
	WriteCost	cost;

	require_preload();
	logged = scan_count(&logged_scan);
	unlogged = scan_count(&unlogged_scan);
	summary = history_read_summary();
	cost = cost_best(&summary);

	put_bigint(&rows, logged + unlogged);
	put_bigint(&rows, (int64) (logged + unlogged) * BLCKSZ);
	put_bigint(&rows, (int64) unlogged * BLCKSZ);
	put_double(&rows, estimate_checkpoint(&cost, &settings.rates, logged));
	put_double(&rows, deadline_is_set() ? shutdown_time() : estimate_checkpoint(&cost, &no_ceilings, logged + unlogged));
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
