/*
 * activity_views.c
 *	  SQL functions for the readahead policy and the cleaner.
 */
#include "postgres.h"

#include "base/core.h"
#include "cleaning/cleaner.h"
#include "sql/rows.h"
#include "stats/activity.h"
#include "stats/records.h"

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
