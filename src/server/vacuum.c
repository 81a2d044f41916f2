/*
 * vacuum.c
 *	  How urgent vacuum is, and how it naps.
 */
#include "postgres.h"

#include "access/multixact.h"
#include "access/transam.h"
#include "commands/vacuum.h"
#include "postmaster/autovacuum.h"
#include "server/compat.h"
#include "server/vacuum.h"
#include "utils/pgstat_internal.h"

/* Of the cost delay, in vacuum_delay_point(). */
#define LONGEST_NAP 4

#if PG_MAJORVERSION_NUM < 16
#define vacuum_cost_delay VacuumCostDelay
#define vacuum_cost_limit VacuumCostLimit
#define live_tuples n_live_tuples
#define dead_tuples n_dead_tuples
#endif

#if PG_MAJORVERSION_NUM < 17
#define TransamVariables ShmemVariableCache
#endif

/* The failsafe begins only beyond these ages, whatever it is set to. */
bool
vacuum_must_prevent_wraparound(void)
{
	TransactionId limit = TransamVariables->xidVacLimit;
	MultiXactId oldest;
	MultiXactId next;

	if ((MyProc->statusFlags & PROC_VACUUM_FOR_WRAPAROUND) != 0 || TransactionIdFollowsOrEquals(ReadNextTransactionId(), limit))
		return true;
	ReadMultiXactIdRange(&oldest, &next);
	return next - oldest >= (MultiXactId) MultiXactMemberFreezeThreshold();
}

bool
vacuum_workers_are_all_busy(void)
{
	int			busy = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		const volatile PGPROC *process = GetPGProcByNumber(i);

		busy += process_pid(process) != 0 && (process->statusFlags & PROC_IS_AUTOVACUUM) != 0;
	}
#if PG_MAJORVERSION_NUM >= 18
	return busy >= Min(autovacuum_max_workers, autovacuum_worker_slots);
#else
	return busy >= autovacuum_max_workers;
#endif
}

double
vacuum_nap_time(void)
{
	/* VACUUM FULL has the cost settings, but never naps. */
	return VacuumCostActive && MyBEEntry != NULL && MyBEEntry->st_progress_command != PROGRESS_COMMAND_CLUSTER ? vacuum_cost_delay : 0;
}

/* A parallel vacuum has settled its balance before the nap. */
double
vacuum_this_nap_time(void)
{
	double		share = VacuumSharedCostBalance != NULL ? LONGEST_NAP : (double) VacuumCostBalance / vacuum_cost_limit;

	return vacuum_cost_delay * Min(share, LONGEST_NAP);
}

TupleCounts
vacuum_count_tuples(Oid database, Oid relation)
{
	const PgStat_StatTabEntry *entry = pgstat_fetch_entry(PGSTAT_KIND_RELATION, database, relation);
	TupleCounts counts = {0};

	if (entry != NULL)
	{
		counts.live = (double) entry->live_tuples;
		counts.dead = (double) entry->dead_tuples;
	}
	return counts;
}
