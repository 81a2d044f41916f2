/*
 * history_views.c
 *	  SQL functions for what has happened.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "common/relpath.h"
#include "deadline/state.h"
#include "sql/rows.h"
#include "stats/activity.h"
#include "stats/history.h"
#include "stats/latency.h"
#include "utils/lsyscache.h"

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
	latency_reset();
	activity_reset();
	deadline_reset_prices();
	PG_RETURN_VOID();
}

/*
 * SQL functions for where each checkpoint's writes and fsyncs went.
 *
 * The checkpointer knows only files.  Which of them are partitions of one table is
 * looked up here, in the reader's database, so it takes every file of a checkpoint
 * and not just the heaviest.  history.c keeps those for the recent checkpoints.
 */

PG_FUNCTION_INFO_V1(bulk_io_checkpoint_tablespaces);
PG_FUNCTION_INFO_V1(bulk_io_checkpoint_relations);

/* A relation, or all the partitions under one root. */
typedef struct Line
{
	Share		share;
	Oid			relation;
	int			partitions;		/* 0 for a relation by itself */
} Line;

static bool
writes_were_observed(const CheckpointRecord *record)
{
	return record->write.engine[0] != '\0';
}

static bool
syncs_were_observed(const CheckpointRecord *record)
{
	return record->files_synced == 0 || record->sync_latency.max != NOT_OBSERVED;
}

static void
put_figures(Rows *rows, const CheckpointRecord *record, const Share *share)
{
	put_bigint(rows, writes_were_observed(record) ? share->buffers : NOT_OBSERVED);
	put_bigint(rows, writes_were_observed(record) ? share->writes : NOT_OBSERVED);
	put_bigint(rows, syncs_were_observed(record) ? share->files_synced : NOT_OBSERVED);
	put_double(rows, syncs_were_observed(record) ? share->sync_time : NOT_OBSERVED);
}

static void
emit_tablespaces(Rows *rows, const CheckpointRecord *record)
{
	for (int i = 0; i < record->ntablespaces; i++)
	{
		put_bigint(rows, record->write.id);
		put_tablespace(rows, record->tablespaces[i].tablespace);
		put_figures(rows, record, &record->tablespaces[i]);
		rows_emit(rows);
	}
}

static void
add_figures(Share *sum, const Share *part, int sign)
{
	sum->buffers += sign * part->buffers;
	sum->writes += sign * part->writes;
	sum->files_synced += sign * part->files_synced;
	sum->sync_time += sign * part->sync_time;
}

static Line
line_for(const Share *share)
{
	Line		line = {*share, relation_of_file(share->tablespace, share->database, share->relfilenode)};
	List	   *ancestors = get_rel_relispartition(line.relation) ? get_partition_ancestors(line.relation) : NIL;

	if (ancestors != NIL)
	{
		line.relation = llast_oid(ancestors);
		line.share.relfilenode = InvalidOid;
		line.partitions = 1;
	}
	return line;
}

static int
compare_relations(const void *left, const void *right)
{
	const Line *a = left;
	const Line *b = right;

	return (a->relation > b->relation) - (a->relation < b->relation);
}

/* Ties go by file, so that the same rows come in the same order each time. */
static int
compare_weights(const void *left, const void *right)
{
	const Share *a = &((const Line *) left)->share;
	const Share *b = &((const Line *) right)->share;

	if (a->buffers != b->buffers)
		return a->buffers < b->buffers ? 1 : -1;
	if (a->sync_time != b->sync_time)
		return a->sync_time < b->sync_time ? 1 : -1;
	return (a->relfilenode > b->relfilenode) - (a->relfilenode < b->relfilenode);
}

/* Merge the lines of each root, and put the heaviest first.  Returns how many are left. */
static int
roll_up(Line *lines, int count)
{
	int			kept = 0;

	qsort(lines, count, sizeof(Line), compare_relations);
	for (int i = 0; i < count; i++)
	{
		Line	   *root = &lines[Max(kept - 1, 0)];

		if (kept == 0 || lines[i].partitions == 0 || lines[i].relation != root->relation)
		{
			lines[kept++] = lines[i];
			continue;
		}
		add_figures(&root->share, &lines[i].share, 1);
		root->partitions++;
		if (root->share.tablespace != lines[i].share.tablespace)
			root->share.tablespace = InvalidOid;
	}
	qsort(lines, kept, sizeof(Line), compare_weights);
	return kept;
}

static void
emit_line(Rows *rows, const CheckpointRecord *record, const Line *line, bool is_remainder)
{
	put_bigint(rows, record->write.id);
	put_relation_as(rows, line->share.tablespace, line->share.database, line->share.relfilenode, line->relation);
	put_figures(rows, record, &line->share);
	put_integer(rows, line->partitions > 0 ? line->partitions : NOT_OBSERVED);
	put_bool(rows, is_remainder);
	rows_emit(rows);
}

static void
emit_remainder(Rows *rows, const CheckpointRecord *record, const Line *shown, int count)
{
	Line		rest = {.share = {.buffers = record->write.counts.buffers,.writes = record->write.counts.writes}};

	if (syncs_were_observed(record))
		rest.share.files_synced = (int32) record->files_synced;
	for (int i = 0; i < record->ntablespaces; i++)
		rest.share.sync_time += record->tablespaces[i].sync_time;
	for (int i = 0; i < count; i++)
		add_figures(&rest.share, &shown[i].share, -1);

	rest.share.sync_time = Max(rest.share.sync_time, 0);
	if (rest.share.buffers > 0 || rest.share.files_synced > 0)
		emit_line(rows, record, &rest, true);
}

static void
emit_relations(Rows *rows, const CheckpointRecord *record)
{
	Share	   *shares = palloc_array(Share, FOLLOWED_KEYS);
	int			count = history_read_relations(record, shares);
	Line	   *lines = palloc_array(Line, count);

	for (int i = 0; i < count; i++)
		lines[i] = line_for(&shares[i]);
	count = roll_up(lines, count);
	count = Min(count, KEPT_RELATIONS);

	for (int i = 0; i < count; i++)
		emit_line(rows, record, &lines[i], false);
	emit_remainder(rows, record, lines, count);
}

Datum
bulk_io_checkpoint_tablespaces(PG_FUNCTION_ARGS)
{
	return rows_for_each_checkpoint(fcinfo, emit_tablespaces);
}

Datum
bulk_io_checkpoint_relations(PG_FUNCTION_ARGS)
{
	return rows_for_each_checkpoint(fcinfo, emit_relations);
}
