/*
 * history_views.c
 *	  SQL functions for what has happened.
 */
#include "postgres.h"

#include "common/relpath.h"
#include "deadline/state.h"
#include "sql/rows.h"
#include "stats/activity.h"
#include "stats/history.h"

PG_FUNCTION_INFO_V1(bulk_io_checkpoints);
PG_FUNCTION_INFO_V1(bulk_io_last_writes);
PG_FUNCTION_INFO_V1(bulk_io_flushes);
PG_FUNCTION_INFO_V1(bulk_io_totals);
PG_FUNCTION_INFO_V1(bulk_io_reset);

static void
put_latency(Rows *rows, const Latency *latency)
{
	put_double(rows, latency->p50);
	put_double(rows, latency->p95);
	put_double(rows, latency->p99);
	put_double(rows, latency->max);
}

static void
put_waits(Rows *rows, const WaitTimes *waits)
{
	put_double(rows, waits->yield_time);
	put_double(rows, waits->throttle_time);
}

/* The columns that checkpoints and flushes share. */
static void
put_common(Rows *rows, const WriteRecord *record, double sync_time, int64 files_synced)
{
	put_bigint(rows, record->id);
	put_text(rows, record->kind);
	put_text(rows, record->cause);
	put_integer(rows, record->requested_by);
	put_time(rows, record->started_at);
	put_time(rows, record->finished_at);
	put_text(rows, record->elevator);
	put_text(rows, record->engine);
	put_bigint(rows, record->buffers_planned);
	put_bigint(rows, record->counts.buffers);
	put_bigint(rows, record->buffers_left_to_core);
	put_bigint(rows, record->counts.writes);
	put_bigint(rows, record->counts.tablespace_switches);
	put_bigint(rows, record->counts.sequential_writes);
	put_bigint(rows, record->counts.backward_seeks);
	put_bigint(rows, record->counts.file_switches);
	put_double(rows, record->sort_time);
	put_double(rows, record->write_time);
	put_double(rows, record->sleep_time);
	put_double(rows, sync_time);
	put_bigint(rows, files_synced);
	put_text(rows, record->fallback);
	put_latency(rows, &record->write_latency);
}

static void
emit_checkpoint(Rows *rows, const CheckpointRecord *record)
{
	put_common(rows, &record->write, record->sync_time, record->files_synced);
	put_text(rows, record->sync_engine);
	put_latency(rows, &record->sync_latency);
	put_text(rows, record->slowest_file);
	put_bigint(rows, record->wal_bytes);
	put_bigint(rows, record->wal_fpi);
	put_bool(rows, record->stagger_groups > 0);
	put_integer(rows, record->stagger_groups > 0 ? record->stagger_groups : NOT_OBSERVED);
	put_text(rows, record->not_staggered);
	put_double(rows, record->pace.commit_latency_before);
	put_double(rows, record->pace.commit_latency_during);
	put_waits(rows, &record->pace.waits);
	put_text(rows, record->pace.ceiling_exceeded);
	put_double(rows, record->pace.commit_latency_max);
	put_bigint(rows, record->pace.bytes_drained);
	put_requester(rows, &record->requester);
	put_bigint(rows, record->backend_writes);
	rows_emit(rows);
}

Datum
bulk_io_checkpoints(PG_FUNCTION_ARGS)
{
	return rows_for_each_checkpoint(fcinfo, emit_checkpoint);
}

Datum
bulk_io_last_writes(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	WriteSample *sample = palloc_object(WriteSample);

	require_preload();
	history_read_sample(sample);
	for (int i = 0; i < sample->count; i++)
	{
		const SampledWrite *write = &sample->writes[i];

		put_bigint(&rows, sample->checkpoint_id);
		put_bigint(&rows, write->number);
		put_double(&rows, write->elapsed);
		put_relation(&rows, write->first.tablespace, write->first.database, write->first.relfilenode);
		put_text(&rows, forkNames[write->first.fork]);
		put_bigint(&rows, write->first.block);
		put_integer(&rows, write->blocks);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_flushes(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	IdRange		ids;
	FlushRecord record;

	require_preload();
	ids = history_read_summary().flushes;
	for (int64 id = ids.first; id < ids.next; id++)
	{
		if (!history_read_flush(id, &record))
			continue;
		put_common(&rows, &record.write, NOT_OBSERVED, NOT_OBSERVED);
		put_integer(&rows, record.relations);
		put_relation(&rows, record.tablespace, record.database, record.relfilenode);
		put_waits(&rows, &record.waits);
		put_requester(&rows, &record.requester);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_totals(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	Totals		totals;

	require_preload();
	totals = history_read_summary().totals;
	put_bigint(&rows, totals.checkpoints);
	put_bigint(&rows, totals.restartpoints);
	put_bigint(&rows, totals.failed_checkpoints);
	put_bigint(&rows, totals.flushes);
	put_bigint(&rows, totals.fallbacks);
	put_bigint(&rows, totals.buffers_written);
	put_bigint(&rows, totals.buffers_left_to_core);
	put_bigint(&rows, totals.writes);
	put_bigint(&rows, totals.files_synced);
	put_double(&rows, totals.write_time);
	put_double(&rows, totals.sleep_time);
	put_double(&rows, totals.sync_time);
	put_time(&rows, totals.stats_reset);
	rows_emit(&rows);
	PG_RETURN_VOID();
}

Datum
bulk_io_reset(PG_FUNCTION_ARGS)
{
	require_preload();
	history_reset();
	activity_reset();
	deadline_reset_prices();
	PG_RETURN_VOID();
}
