/*
 * advice.c
 *	  bulk_io_advice(): what has made the clients wait, and what to do about it.
 *
 * The stalls come first, then the state of the extension, and then what the
 * checkpoints add.  Only a server that is being watched, and has had no stall,
 * is told that nothing is wrong.
 */
#include "postgres.h"

#include "base/settings.h"
#include "base/worker.h"
#include "sql/advice.h"
#include "stats/history.h"
#include "utils/timestamp.h"

PG_FUNCTION_INFO_V1(bulk_io_advice);

/* A stall gets its row within so long, and such a wait is one on any usual disk. */
#define UNRECORDED_SECONDS 20
#define SURE_STALL_MS 250

bool
advice_emit(Rows *rows, const char *finding, const char *evidence, const char *suggestion)
{
	put_text(rows, finding);
	put_text(rows, evidence);
	put_text(rows, suggestion);
	rows_emit(rows);
	return true;
}

/* A stall is recorded only once its evidence is in, but its waits show within a second. */
static bool
find_fresh_wait(Rows *rows)
{
	TimestampTz now = grain_floor(BY_SECOND, GetCurrentTimestamp());
	double		longest = 0;
	Period		period;

	for (int ago = 0; ago <= UNRECORDED_SECONDS; ago++)
	{
		if (latency_read_period(BY_SECOND, now - ago * USECS_PER_SEC, &period))
			longest = Max(longest, Max(period.waits[WAITS_FOR_COMMITS].longest, period.waits[WAITS_FOR_READS].longest));
	}
	if (longest < SURE_STALL_MS)
		return false;
	return advice_emit(rows, "clients have just waited",
					   psprintf("A client has waited %.0f ms within the last %d seconds, and no cause is known yet.", longest, UNRECORDED_SECONDS),
					   "Ask again in a few seconds.");
}

/* After a crash or a reset that is less than the whole span, and the reader must know. */
static const char *
describe_calm(void)
{
	TimestampTz now = grain_floor(BY_MINUTE, GetCurrentTimestamp());
	int			seconds = 0;
	Period		period;

	for (int ago = 0; ago < ADVICE_HOURS * MINS_PER_HOUR; ago++)
	{
		if (latency_read_period(BY_MINUTE, now - ago * USECS_PER_MINUTE, &period))
			seconds += period.seconds;
	}
	return psprintf("No stall is on record for the last %d hours, of which %.1f were watched.", ADVICE_HOURS, (double) seconds / SECS_PER_HOUR);
}

Datum
bulk_io_advice(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	Suffering	suffering = {0};
	Recent	   *recent;
	bool		found;

	require_preload();
	recent = advice_read_recent();

	found = advice_on_stalls(&rows, recent, &suffering) || find_fresh_wait(&rows);
	if (!worker_is_running())
		found = advice_emit(&rows, "the worker is not running", "No stall is recorded without it, and bulk work does not give way.", SUGGEST_WORKER);
	if (!extension_is_enabled())
		advice_emit(&rows, "the extension is off", "It records the clients' latency and their stalls, but prevents none, and keeps no limit.",
					SUGGEST_ENABLING);
	found |= advice_on_checkpoints(&rows, recent, &suffering);

	if (!found && recent->count < LEAST_CASES)
		advice_emit(&rows, "too few checkpoints", psprintf("%s To judge checkpoints, the history has only %d.", describe_calm(), recent->count),
					"Ask again after a few checkpoints under the usual load.");
	else if (!found)
		advice_emit(&rows, "nothing wrong", psprintf("%s The last %d checkpoints call for no change.", describe_calm(), recent->count), NULL);
	PG_RETURN_VOID();
}
