/*
 * share_views.c
 *	  SQL functions for where each checkpoint's writes and fsyncs went.
 *
 * The checkpointer knows only files.  Which of them are partitions of one table is
 * looked up here, in the reader's database, so it takes every file of a checkpoint
 * and not just the heaviest.  history.c keeps those for the recent checkpoints.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "sql/rows.h"
#include "stats/history.h"
#include "utils/lsyscache.h"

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
