/*
 * exemptions.c
 *	  When bulk work must not be slowed.
 *
 * Slowed work keeps its locks and its snapshot for longer, and ends later.
 * Wherever that could hurt more than its I/O does, it runs as it would without
 * us.  The answer is sought anew before each sleep.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/worker.h"
#include "bulk/exemptions.h"
#include "bulk/visits.h"
#include "pace/clients.h"
#include "server/locks.h"
#include "server/processes.h"
#include "server/vacuum.h"
#include "utils/timeout.h"
#include "write/pacer.h"

/* With so many locks that a look takes longer, its result is used for a while. */
#define CHEAP_LOOK_MS 0.1
#define LIFE_PER_COST 50
#define LONGEST_LIFE_MS 100

/* Of this transaction; NULL if there are none. */
static HTAB *new_relations;

static void
forget_new_relations(void *arg)
{
	new_relations = NULL;
}

void
exemptions_note_new_relation(Oid relation)
{
	static MemoryContextCallback at_end = {forget_new_relations};

	if (new_relations == NULL)
	{
		HASHCTL		options = {.keysize = sizeof(Oid),.entrysize = sizeof(Oid),.hcxt = TopTransactionContext};

		new_relations = hash_create("bulk_io new relations", 16, &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		MemoryContextRegisterResetCallback(TopTransactionContext, &at_end);
	}
	(void) hash_search(new_relations, &relation, HASH_ENTER, NULL);
}

static bool
is_new_relation(Oid relation)
{
	return new_relations != NULL && hash_search(new_relations, &relation, HASH_FIND, NULL) != NULL;
}

/* A standby's sessions wait for such a lock too, and we cannot see them. */
static bool
holds_exclusive_lock(void)
{
	static bool holds;
	static double expires;
	double		start = clock_ms();
	double		cost;

	if (start < expires)
		return holds;
	holds = locks_exclude_others(is_new_relation);
	cost = clock_ms() - start;
	expires = cost > CHEAP_LOOK_MS ? start + Min(cost * LIFE_PER_COST, LONGEST_LIFE_MS) : 0;
	return holds;
}

/* On a standby, commits of the primary may be waiting for the stream. */
static bool
has_clients(void)
{
	return clients_are_busy(false) || (RecoveryInProgress() && governor_has_steady_clients(device_of_wal()));
}

static const char *
by_settings(void)
{
	if (!extension_is_enabled())
		return "\"bulk_io.enabled\" is off.";
	if (pacer_exemption(&settings) != NULL)
		return pacer_exemption(&settings);
	return worker_is_running() ? visits_problem() : WORKER_IS_MISSING;
}

/* Nobody can tell how close to its timeout a statement would have come, so any sleep may be too much. */
static const char *
by_timeouts(void)
{
	if (get_timeout_active(STATEMENT_TIMEOUT))
		return "It runs under a \"statement_timeout\".";
	if (transaction_timeout_is_active())
		return "It runs under a \"transaction_timeout\".";
	return NULL;
}

static const char *
by_vacuums_needs(const Work *work)
{
	if (work->traffic != TRAFFIC_VACUUM)
		return NULL;
	if (vacuum_must_prevent_wraparound())
		return "Vacuum has to prevent wraparound.";
	if (visits_table_falls_behind(work->relid))
		return "The table is gaining dead rows too fast.";
	if (AmAutoVacuumWorkerProcess() && vacuum_workers_are_all_busy())
		return "Every autovacuum worker is busy.";
	return NULL;
}

static const char *
by_locks(void)
{
	if (locks_have_waiter())
		return "Another process waits for one of its locks.";
	if (locks_may_have_waiter())
		return "Another process waits for a pin or a snapshot that may be its own.";
	return NULL;
}

const char *
exemption_find(const Work *work)
{
	const char *reason = by_settings();

	/* The leader has the locks and the timers, and speaks for all. */
	if (reason == NULL && IsParallelWorker())
	{
		Work		leaders = visits_leaders_work();

		if (leaders.exemption != NULL)
			return leaders.exemption;
		return leaders.pid == 0 || visits_miss_leader() ? "Its leader is waiting for something else." : by_locks();
	}
	if (reason == NULL && !has_clients())
		reason = "No clients are busy.";
	if (reason == NULL)
		reason = by_timeouts();
	if (reason == NULL)
		reason = by_vacuums_needs(work);
	if (reason == NULL)
		reason = by_locks();
	if (reason == NULL && holds_exclusive_lock())
		reason = "It holds an exclusive lock on a relation that others can see.";
	return reason;
}
