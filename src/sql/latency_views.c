/*
 * latency_views.c
 *	  SQL functions for what the clients have felt.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "sql/rows.h"
#include "stats/latency.h"
#include "utils/float.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(bulk_io_latency);
PG_FUNCTION_INFO_V1(bulk_io_stalls);
PG_FUNCTION_INFO_V1(bulk_io_stall_totals);
PG_FUNCTION_INFO_V1(bulk_io_commit_histogram);
PG_FUNCTION_INFO_V1(bulk_io_compare);

static TimestampTz
oldest_period(Grain grain, TimestampTz now)
{
	return grain_floor(grain, now) - (int64) (grain_periods(grain) - 1) * grain_seconds(grain) * USECS_PER_SEC;
}

static void
put_waits(Rows *rows, const WaitSummary *summary)
{
	WaitTotals	totals = {0};

	wait_totals_add(&totals, summary);
	put_bigint(rows, totals.count);
	put_double(rows, wait_totals_percentile(&totals, 50));
	put_double(rows, wait_totals_percentile(&totals, 99));
	put_double(rows, totals.longest > 0 ? totals.longest : NOT_OBSERVED);
}

Datum
bulk_io_latency(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	TimestampTz now = GetCurrentTimestamp();
	Period		period;

	require_preload();
	for (Grain grain = 0; grain < GRAINS; grain++)
	{
		for (TimestampTz at = oldest_period(grain, now); at <= now; at += grain_seconds(grain) * USECS_PER_SEC)
		{
			if (!latency_read_period(grain, at, &period))
				continue;
			put_time(&rows, at);
			put_integer(&rows, (int64) grain_seconds(grain) * 1000);
			put_bool(&rows, period.seconds_enabled == period.seconds);
			put_waits(&rows, &period.waits[WAITS_FOR_COMMITS]);
			put_waits(&rows, &period.waits[WAITS_FOR_READS]);
			put_double(&rows, period.stall_time);
			put_bigint(&rows, period.wal_bytes);
			put_bigint(&rows, period.bytes[TRAFFIC_CHECKPOINT]);
			put_bigint(&rows, period.bytes[TRAFFIC_BACKGROUND]);
			put_bigint(&rows, period.bytes[TRAFFIC_VACUUM]);
			put_bigint(&rows, period.bytes[TRAFFIC_STATEMENT]);
			put_bigint(&rows, period.bytes[TRAFFIC_BACKUP]);
			rows_emit(&rows);
		}
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_stalls(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	IdRange		ids;
	Stall		stall;

	require_preload();
	ids = latency_read_totals().stalls;
	for (int64 id = ids.first; id < ids.next; id++)
	{
		if (!latency_read_stall(id, &stall))
			continue;
		put_bigint(&rows, stall.id);
		put_time(&rows, stall.started_at);
		put_time(&rows, stall.finished_at);
		put_double(&rows, stall.longest_wait);
		put_bigint(&rows, stall.commits_delayed);
		put_text(&rows, cause_names[stall.cause]);
		put_integer(&rows, stall.pid != 0 ? stall.pid : NOT_OBSERVED);
		put_text(&rows, stall.command);
		put_identifier(&rows, stall.query_id);
		put_relation_as(&rows, stall.file.spcOid, stall.file.dbOid, stall.file.relNumber, relation_here(stall.file, stall.relation));
		put_oid(&rows, OidIsValid(stall.relation) ? stall.relation : relation_here(stall.file, InvalidOid));
		put_bool(&rows, stall.enabled);
		put_text(&rows, stall.exemption);
		put_text(&rows, stall.evidence);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

Datum
bulk_io_stall_totals(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	LatencyTotals totals;

	require_preload();
	totals = latency_read_totals();
	for (Cause cause = 0; cause < CAUSES; cause++)
	{
		put_text(&rows, cause_names[cause]);
		put_bigint(&rows, totals.by_cause[cause].stalls);
		put_double(&rows, totals.by_cause[cause].time);
		put_bigint(&rows, totals.by_cause[cause].commits_delayed);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

/* A row for each doubling, which is enough for a monitoring system. */
Datum
bulk_io_commit_histogram(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	WaitTotals	commits;
	int64		so_far = 0;

	require_preload();
	commits = latency_read_totals().commits;
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
	{
		so_far += commits.buckets[bucket];
		if ((bucket + 1) % (1 << WAIT_STEP_BITS) != 0)
			continue;
		put_double(&rows, bucket < WAIT_BUCKETS - 1 ? wait_bucket_end(bucket) : get_float8_infinity());
		put_bigint(&rows, so_far);
		put_double(&rows, commits.time);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

typedef struct Span
{
	int64		seconds;
	int64		seconds_enabled;
	WaitTotals	commits;
	double		longest_read;
	int64		stalls;
	double		stall_time;
} Span;

static void
add_periods(Span *span, Grain grain, TimestampTz from, TimestampTz to, const RangeType *range, TypeCacheEntry *type)
{
	Period		period;

	for (TimestampTz at = from; at < to; at += grain_seconds(grain) * USECS_PER_SEC)
	{
		if (!range_contains_elem_internal(type, range, TimestampTzGetDatum(at)) || !latency_read_period(grain, at, &period))
			continue;
		span->seconds += period.seconds;
		span->seconds_enabled += period.seconds_enabled;
		wait_totals_add(&span->commits, &period.waits[WAITS_FOR_COMMITS]);
		span->longest_read = Max(span->longest_read, period.waits[WAITS_FOR_READS].longest);
		span->stalls += period.stalls;
		span->stall_time += period.stall_time;
	}
}

/* A period counts if it began within the range.  Seconds are used as far back as they go. */
static void
emit_span(Rows *rows, const char *name, const RangeType *range, TypeCacheEntry *type)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz seam = grain_floor(BY_MINUTE, oldest_period(BY_SECOND, now)) + USECS_PER_MINUTE;
	Span		span = {0};
	double		longest;

	add_periods(&span, BY_MINUTE, oldest_period(BY_MINUTE, now), seam, range, type);
	add_periods(&span, BY_SECOND, seam, now, range, type);
	longest = Max(span.commits.longest, span.longest_read);

	put_text(rows, name);
	put_bigint(rows, span.seconds);
	put_double(rows, span.seconds > 0 ? (double) span.seconds_enabled / (double) span.seconds : NOT_OBSERVED);
	put_bigint(rows, span.seconds > 0 ? span.commits.count : NOT_OBSERVED);
	put_double(rows, wait_totals_percentile(&span.commits, 99));
	put_double(rows, longest > 0 ? longest : NOT_OBSERVED);
	put_bigint(rows, span.seconds > 0 ? span.stalls : NOT_OBSERVED);
	put_double(rows, span.seconds > 0 ? span.stall_time / 1000 : NOT_OBSERVED);
	rows_emit(rows);
}

Datum
bulk_io_compare(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	TypeCacheEntry *type = lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO);

	require_preload();
	emit_span(&rows, "before", PG_GETARG_RANGE_P(0), type);
	emit_span(&rows, "after", PG_GETARG_RANGE_P(1), type);
	PG_RETURN_VOID();
}
