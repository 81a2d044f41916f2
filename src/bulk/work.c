/*
 * work.c
 *	  Telling bulk work from the clients' work.
 *
 * Some work is bulk by its kind, and a statement becomes so by its I/O.  Each
 * process finds that out for itself, in the visits of visits.c.  The hooks here
 * only leave notes for those, since a visit may read no catalog.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "base/clock.h"
#include "base/settings.h"
#include "base/worker.h"
#include "bulk/exemptions.h"
#include "bulk/rest.h"
#include "bulk/usage.h"
#include "bulk/visits.h"
#include "bulk/work.h"
#include "catalog/objectaccess.h"
#include "engine/dirty_files.h"
#include "executor/executor.h"
#include "executor/instrument.h"
#include "pace/clients.h"
#include "parser/parsetree.h"
#include "replication/logicalworker.h"
#include "replication/origin.h"
#include "replication/slot.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "server/safe_point.h"
#include "stats/activity.h"
#include "storage/ipc.h"
#include "tcop/pquery.h"
#include "utils/backend_status.h"
#include "utils/timestamp.h"
#include "write/pacer.h"

/* Of WAL, reads from the disk and evictions together. */
#define MUCH_IO_BYTES (8.0 * 1024 * 1024)

/* A younger statement that the worker has happened upon is not worth measuring. */
#define YOUNG_STATEMENT_MS 20

/* While it is unknown whether a statement is bulk work, and it does I/O. */
#define MEASURE_INTERVAL_MS 20

#define FIRST_VISIT_MS 5

/* Bulk commands that follow so closely are one piece of work, as in a load by batches. */
#define LONGEST_GAP_MS 250

typedef struct Kind
{
	const char *name;			/* NULL for the clients' work */
	Traffic		traffic;
} Kind;

static const Kind client_work = {0};
static const Kind autovacuum = {"autovacuum", TRAFFIC_VACUUM};
static const Kind manual_vacuum = {"vacuum", TRAFFIC_VACUUM};
static const Kind copy = {"copy", TRAFFIC_STATEMENT};
static const Kind index_build = {"index build", TRAFFIC_STATEMENT};
static const Kind large_statement = {"statement", TRAFFIC_STATEMENT};
static const Kind bulk_session = {"session", TRAFFIC_STATEMENT};
static const Kind dump = {"dump", TRAFFIC_BACKUP};
static const Kind base_backup = {"base backup", TRAFFIC_BACKUP};

/* What is known of the statement that began then. */
static struct
{
	TimestampTz began;
	Kind		command;		/* while that runs */
	Oid			relation;
	bool		changes_relation;
	uint64		wal_before;
	bool		is_measured;
	double		bytes;
	Usage		of_workers;		/* that core has yet to add to ours */
}			statement;

static Work work;
static double last_bulk_visit;
static bool is_installed;

static ExecutorStart_hook_type next_start_hook;
static object_access_hook_type next_access_hook;

static void
follow_statement(void)
{
	if (statement.began == GetCurrentStatementStartTimestamp())
		return;
	memset(&statement, 0, sizeof(statement));
	statement.began = GetCurrentStatementStartTimestamp();
	statement.wal_before = pgWalUsage.wal_bytes;
}

/* The first that it changes says most about a statement, or else the first that it reads. */
static void
note_relation(Oid relation, bool changes)
{
	follow_statement();
	if (OidIsValid(statement.relation) && changes <= statement.changes_relation)
		return;
	statement.relation = relation;
	statement.changes_relation = changes;
}

static bool
is_base_backup(void)
{
	return am_walsender && MyWalSnd != NULL && MyWalSnd->state == WALSNDSTATE_BACKUP;
}

static bool
is_replication(void)
{
	return am_walsender || IsLogicalWorker() || MyReplicationSlot != NULL || replorigin_session_origin != InvalidRepOriginId;
}

/* What the process is doing, unless only its I/O can tell. */
static Kind
known_kind(void)
{
	if (session_priority == PRIORITY_CLIENT)
		return client_work;
	if (is_base_backup())
		return base_backup;
	if (is_replication())
		return client_work;
	if (AmAutoVacuumWorkerProcess())
		return autovacuum;
	if (session_is_bulk() && strncmp(application_name, "pg_dump", strlen("pg_dump")) == 0)
		return dump;
	if (statement.command.name != NULL && debug_query_string != NULL)
		return statement.command;
	return session_is_bulk() ? bulk_session : client_work;
}

static bool
may_turn_out_bulk(void)
{
	return debug_query_string != NULL && session_priority == PRIORITY_AUTO && !is_replication() &&
		TimestampDifferenceExceeds(statement.began, GetCurrentTimestamp(), YOUNG_STATEMENT_MS);
}

static const char *
command_name(void)
{
	if (AmAutoVacuumWorkerProcess())
		return GetCommandTagName(MyBEEntry->st_progress_command == PROGRESS_COMMAND_ANALYZE ? CMDTAG_ANALYZE : CMDTAG_VACUUM);
	return ActivePortal != NULL ? GetCommandTagName(ActivePortal->commandTag) : NULL;
}

/* Begin a new piece of work if this is not the last one. */
static void
describe(Kind kind)
{
	bool		has_target = MyBEEntry->st_progress_command != PROGRESS_COMMAND_INVALID && OidIsValid(MyBEEntry->st_progress_command_target);
	Oid			relation = has_target ? MyBEEntry->st_progress_command_target : statement.relation;

	if (work.kind != kind.name || (OidIsValid(relation) && relation != work.relid))
	{
		memset(&work, 0, sizeof(work));
		work.pid = MyProcPid;
		work.process = MyProcNumber;
		work.kind = kind.name;
		work.traffic = kind.traffic;
		work.started_at = GetCurrentTimestamp();
		work.relation.dbOid = MyDatabaseId;
		work.relid = relation;
		work.device = NO_DEVICE;
	}
	if (command_name() != NULL)
	{
		work.command = command_name();
		work.query_id = (int64) pgstat_get_my_query_id();
	}
}

static void
go_on_as_bulk(Usage own)
{
	activity_count_traffic(work.traffic, (int64) usage_bytes(own));
	dirty_files_note_writes();
	clients_leave();
	rest_take(&work, own);
	last_bulk_visit = clock_ms();
}

/* Its leader judges the whole statement. */
static bool
visit_parallel_worker(void)
{
	Usage		own = usage_take();
	Work		leaders = visits_leaders_work();
	WaitTimes	waits = work.waits;

	visits_give_leader(own);
	if (leaders.pid == 0)
		return false;
	work = leaders;
	work.pid = MyProcPid;
	work.process = MyProcNumber;
	work.waits = waits;
	memset(&work.usage, 0, sizeof(work.usage));
	go_on_as_bulk(own);
	return true;
}

/* Core adds the parallel workers' counts to their leader's as they end, and we have had those already. */
static void
take_off_workers(Usage *own, Usage workers)
{
	static const UsageKind cores[] = {USAGE_WAL, USAGE_EVICTED};

	usage_add(&statement.of_workers, workers);
	for (size_t i = 0; i < lengthof(cores); i++)
	{
		double	   *expected = &statement.of_workers.of[cores[i]];

		if (own->of[cores[i]] < *expected)
			continue;
		own->of[cores[i]] -= *expected;
		*expected = 0;
	}
}

/* Returns false unless the process is doing bulk work. */
static bool
visit_leader(void)
{
	Kind		kind = known_kind();
	Usage		own;
	Usage		all;

	if (kind.name == NULL && !may_turn_out_bulk())
		return false;

	own = usage_take();
	all = visits_take_from_workers();
	if (pacer_is_at_work())
		return false;

	/* What has gone unmeasured may be other statements', but for some WAL. */
	if (!statement.is_measured && (kind.name == NULL || clock_ms() - last_bulk_visit > LONGEST_GAP_MS))
	{
		double		wal = Min(own.of[USAGE_WAL], (double) (pgWalUsage.wal_bytes - statement.wal_before));

		memset(&own, 0, sizeof(own));
		own.of[USAGE_WAL] = wal;
		memset(&all, 0, sizeof(all));
		work.kind = NULL;
	}
	statement.is_measured = true;
	take_off_workers(&own, all);
	usage_add(&all, own);
	statement.bytes += usage_bytes(all);

	if (kind.name == NULL && statement.bytes < MUCH_IO_BYTES)
	{
		if (usage_bytes(all) > 0)
			safe_point_request_after(MEASURE_INTERVAL_MS);
		return false;
	}

	/* A bulk session that is idle. */
	if (MyBackendType == B_BACKEND && debug_query_string == NULL && usage_bytes(all) == 0)
		return false;

	if (is_base_backup())
		safe_point_add_to_copy_data();
	describe(kind.name != NULL ? kind : large_statement);
	usage_add(&work.usage, all);
	go_on_as_bulk(own);
	return true;
}

static void
visit(void)
{
	if (MyBEEntry == NULL || proc_exit_inprogress)
		return;
	rest_repeat_naps();
	follow_statement();
	if (IsParallelWorker() ? MyProc->lockGroupLeader == NULL || !visit_parallel_worker() : !visit_leader())
		visits_show(NULL);
}

static void
request_first_visit(void)
{
	if (is_installed && !safe_point_is_requested())
		safe_point_request_after(FIRST_VISIT_MS);
}

static Kind
kind_of_command(const Node *command)
{
	switch (nodeTag(command))
	{
		case T_VacuumStmt:
			return manual_vacuum;
		case T_CopyStmt:
			return copy;
		case T_IndexStmt:
		case T_ReindexStmt:
			return index_build;
		default:
			return client_work;
	}
}

void
work_run_command(const Node *command, ProcessUtilityContext context, void (*run) (void *call), void *call)
{
	Kind		kind = kind_of_command(command);
	Kind		outer;

	/* A subcommand is, say, the index of a new table's key. */
	if (kind.name == NULL || context == PROCESS_UTILITY_SUBCOMMAND || session_priority == PRIORITY_CLIENT)
	{
		run(call);
		return;
	}

	follow_statement();
	outer = statement.command;
	statement.command = kind;
	if (context == PROCESS_UTILITY_TOPLEVEL)
		clients_stay_away(true);
	request_first_visit();
	PG_TRY();
	{
		run(call);
	}
	PG_FINALLY();
	{
		statement.command = outer;
		if (context == PROCESS_UTILITY_TOPLEVEL)
			clients_stay_away(false);
	}
	PG_END_TRY();
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	const PlannedStmt *plan = query->plannedstmt;

	if (plan->resultRelations != NIL)
		note_relation(rt_fetch(linitial_int(plan->resultRelations), plan->rtable)->relid, true);
	else if (plan->relationOids != NIL)
		note_relation(linitial_oid(plan->relationOids), false);
	next_start_hook(query, flags);
}

static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	if (access == OAT_POST_CREATE && catalog == RelationRelationId && column == 0)
	{
		exemptions_note_new_relation(object);
		note_relation(object, true);
	}
	if (next_access_hook != NULL)
		next_access_hook(access, catalog, object, column, arg);
}

/* Every process that connects commits a transaction in doing so, and errors are still allowed here. */
static void
on_transaction(XactEvent event, void *arg)
{
	/* Another extension's worker would show its last job until the next. */
	if (is_installed && MyBackendType == B_BG_WORKER && (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT))
		visits_show(NULL);
	if (event != XACT_EVENT_PRE_COMMIT || !IsUnderPostmaster || worker_is_me() || AmAutoVacuumLauncherProcess() || proc_exit_inprogress)
		return;
	if (!is_installed)
	{
		is_installed = true;
		visits_install(visit);
	}
	if (session_priority != PRIORITY_CLIENT && (AmAutoVacuumWorkerProcess() || session_is_bulk()))
		request_first_visit();
}

void
work_install_hooks(void)
{
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_executor_start;
	next_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	RegisterXactCallback(on_transaction, NULL);
	visits_init();
}
