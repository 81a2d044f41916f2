/*
 * costly.c
 *	  Counting the WAL records that take far longer to replay than their size says.
 *
 * To replay a commit or an abort that drops relations, core searches the whole
 * pool for their pages.  That covers DROP, TRUNCATE and every rewrite of a table
 * or an index.  Their files are gone by then, so replaying any change to their
 * last pages first fills them with zeroes.  A dropped database costs the same
 * search, and one that was copied file by file is copied again.
 *
 * A few such records can outweigh all the rest, and samples of the WAL may miss
 * them.  So they are counted one by one: on a primary by the sessions that make
 * them, and on a standby with a limit as they are replayed.  Only where neither
 * has seen all the WAL do we go by the samples.  Core can do without the search
 * if it happens to know the size of every fork, and without the zeroes if the
 * relation has not changed.  We foresee neither, and err on the safe side.
 *
 * Records that create or truncate one file matter only by the thousand, and are
 * left to the samples.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "base/settings.h"
#include "catalog/storage.h"
#include "commands/defrem.h"
#include "deadline/costly.h"
#include "deadline/wal_sample.h"
#include "engine/segment.h"
#include "server/pool.h"
#include "storage/ipc.h"
#include "storage/spin.h"

/* Of one buffer with one dropped relation. */
#define COMPARISON_MS 1e-6

/* Looking for a relation's forks, and removing them. */
#define DROP_MS 0.1

/* Replay extends a file one block at a time. */
#define EXTEND_MS 0.003

#define TIME_SCAN_EVERY_MS 10000

/* Their headers take 128 MB, which is beyond most processors' caches. */
#define MOST_TIMED_BUFFERS (2 * 1024 * 1024)

static CostlyCounts *shared;
static LWLock *totals_lock;

static const Terms one_scan = {{[COSTLY_SCANS] = 1}};

void
costly_reserve(void)
{
	totals_lock = reserve_lock("BulkIOCostlyRecords");
}

void
costly_attach(CostlyCounts *counts)
{
	shared = counts;
	SpinLockInit(&shared->mutex);
}

static void
add(XLogRecPtr lsn, Terms amounts)
{
	LWLockAcquire(totals_lock, LW_EXCLUSIVE);
	lsn_totals_add(&shared->totals, lsn, &amounts);
	LWLockRelease(totals_lock);
}

/* The files must still be there.  Only a limit is worth asking their sizes. */
static Terms
dropping(Drops drops)
{
	Terms		amounts = wal_drop_amounts(drops.count);

	for (int i = 0; i < drops.count && max_recovery_time > 0; i++)
		amounts.of[COSTLY_MILLISECONDS] += EXTEND_MS * (double) segment_count_blocks(drops.locators[i]);
	return amounts;
}

void
costly_set_replay_counted(XLogRecPtr lsn)
{
	SpinLockAcquire(&shared->mutex);
	shared->counted_from = lsn;
	SpinLockRelease(&shared->mutex);
}

bool
costly_replay_is_counted(XLogRecPtr lsn)
{
	bool		is_counted;

	SpinLockAcquire(&shared->mutex);
	is_counted = !XLogRecPtrIsInvalid(shared->counted_from) && shared->counted_from <= lsn;
	SpinLockRelease(&shared->mutex);
	return is_counted;
}

/*
 * A relation's drop is not counted by its time, which may lack a scan that a
 * new startup process would need.
 */
int
costly_count_replayed_drops(XLogReaderState *reader)
{
	Drops		drops = wal_record_drops(reader);

	if (drops.count > 0)
		add(reader->EndRecPtr, dropping(drops));
	return drops.count;
}

void
costly_count_time(XLogRecPtr lsn, double time)
{
	Terms		as_timed = {{[COSTLY_MILLISECONDS] = time}};

	add(lsn, as_timed);
}

/* As core asks for its own record of the commit or abort. */
static Terms
pending_drops(bool at_commit)
{
	Drops		drops;
	Terms		amounts;

	drops.count = smgrGetPendingDeletes(at_commit, &drops.locators);
	amounts = dropping(drops);
	if (drops.count > 0)
		pfree(drops.locators);
	return amounts;
}

static void
count_pending_drops(bool at_commit)
{
	Terms		amounts = pending_drops(at_commit);

	if (amounts.of[COSTLY_SCANS] > 0)
		add(GetXLogInsertRecPtr(), amounts);
}

/*
 * A prepared transaction drops its relations when it ends, which may be after
 * a checkpoint.  We cannot tell then what it held.  So what either outcome
 * would drop is set aside now, and each one that ends takes a share of that.
 * Others that end first may take it too early, which max_prepared_transactions
 * keeps to few.
 */
static void
count_prepared_drops(void)
{
	Terms		amounts = pending_drops(true);
	Terms		at_abort = pending_drops(false);

	for (int i = 0; i < MAX_TERMS; i++)
		amounts.of[i] = Max(amounts.of[i], at_abort.of[i]);
	if (amounts.of[COSTLY_SCANS] == 0)
		return;
	SpinLockAcquire(&shared->mutex);
	terms_add(&shared->prepared, &amounts, 1);
	SpinLockRelease(&shared->mutex);
}

static void
count_end_of_prepared(void)
{
	Terms		share = {0};

	SpinLockAcquire(&shared->mutex);
	if (shared->prepared.of[COSTLY_SCANS] >= 0.5)
		terms_add(&share, &shared->prepared, 1 / shared->prepared.of[COSTLY_SCANS]);
	terms_add(&shared->prepared, &share, -1);
	SpinLockRelease(&shared->mutex);
	if (share.of[COSTLY_SCANS] > 0)
		add(GetXLogInsertRecPtr(), share);
}

/* A commit is counted beforehand, as an error after its record would be a PANIC. */
static void
on_transaction(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_ABORT)
		count_pending_drops(event == XACT_EVENT_PRE_COMMIT);
	else if (event == XACT_EVENT_PRE_PREPARE)
		count_prepared_drops();
}

static void
on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		count_pending_drops(false);
}

/* Is the option there, and has it this value, if one is given? */
static bool
has_option(const List *options, const char *name, const char *value)
{
	ListCell   *cell;

	foreach(cell, options)
	{
		DefElem    *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, name) == 0 && option->arg != NULL)
			return value == NULL || pg_strcasecmp(defGetString(option), value) == 0;
	}
	return false;
}

static bool
copies_database(const Node *command)
{
	if (IsA(command, CreatedbStmt))
		return has_option(((const CreatedbStmt *) command)->options, "strategy", "file_copy");
	return IsA(command, AlterDatabaseStmt) && has_option(((const AlterDatabaseStmt *) command)->options, "tablespace", NULL);
}

static bool
ends_prepared(const Node *command)
{
	const TransactionStmt *statement = (const TransactionStmt *) command;

	return IsA(command, TransactionStmt) &&
		(statement->kind == TRANS_STMT_COMMIT_PREPARED || statement->kind == TRANS_STMT_ROLLBACK_PREPARED);
}

/*
 * A copy lies between two checkpoints of its own.  A crash during the second
 * repeats it, which takes about as long as has passed since the first.  Before
 * that, the command may only be waiting for other sessions.
 */
static void
begin_copy(void)
{
	XLogRecPtr	redo = GetRedoRecPtr();

	SpinLockAcquire(&shared->mutex);
	if (shared->copies++ == 0)
	{
		shared->copies_redo = redo;
		shared->copies_began = 0;
	}
	SpinLockRelease(&shared->mutex);
}

static void
end_copy(int code, Datum arg)
{
	SpinLockAcquire(&shared->mutex);
	shared->copies--;
	SpinLockRelease(&shared->mutex);
}

void
costly_run_command(const Node *command, void (*run) (void *call), void *call)
{
	if (copies_database(command))
	{
		begin_copy();
		PG_ENSURE_ERROR_CLEANUP(end_copy, 0);
		{
			run(call);
		}
		PG_END_ENSURE_ERROR_CLEANUP(end_copy, 0);
		end_copy(0, 0);
	}
	else
	{
		bool		drops_database = IsA(command, DropdbStmt);
		bool		is_end = ends_prepared(command);

		run(call);
		if (drops_database)
			add(GetXLogInsertRecPtr(), one_scan);
		if (is_end)
			count_end_of_prepared();
	}
}

/*
 * Without a limit too, as bulk_io_backlog gives its estimate regardless.  In a
 * transaction that drops nothing, they only find core's list empty.
 */
void
costly_install_hooks(void)
{
	RegisterXactCallback(on_transaction, NULL);
	RegisterSubXactCallback(on_subtransaction, NULL);
}

static double
time_one_scan(void)
{
	int			buffers = Min(NBuffers, MOST_TIMED_BUFFERS);
	const RelFileLocator none = {.relNumber = 1};
	double		start = clock_ms();

	/* Or an optimizer that sees both files would leave the scan out. */
	volatile int found = pool_count_pages(&none, buffers);

	(void) found;
	return (clock_ms() - start) * NBuffers / buffers;
}

/*
 * The median of three, since a process's first scan also maps the memory, and
 * any may be preempted.
 */
static double
time_of_scan(void)
{
	static double time;
	static double timed_at;

	if (timed_at == 0 || clock_ms() - timed_at >= TIME_SCAN_EVERY_MS)
	{
		double		first = time_one_scan();
		double		second = time_one_scan();
		double		third = time_one_scan();

		time = Max(Min(first, second), Min(Max(first, second), third));
		timed_at = clock_ms();
	}
	return time;
}

double
costly_time_of(const Terms *amounts)
{
	Terms		costs = {{[COSTLY_COMPARISONS] = COMPARISON_MS * NBuffers,[COSTLY_RELATIONS] = DROP_MS,[COSTLY_MILLISECONDS] = 1}};

	if (amounts->of[COSTLY_SCANS] > 0)
		costs.of[COSTLY_SCANS] = time_of_scan();
	return model_time(&costs, amounts);
}

/*
 * Was any of the WAL after this checkpoint replayed here, and not written?  A
 * promotion begins a timeline, and a crash recovery ends with a checkpoint.
 */
static bool
was_replayed(TimeLineID timeline)
{
	return RecoveryInProgress() || timeline != GetWALInsertionTimeLine();
}

CostlyWork
costly_work(void)
{
	double		now = clock_ms();
	XLogRecPtr	redo;
	TimeLineID	timeline;
	Terms		amounts;
	CostlyWork	work;

	GetOldestRestartPoint(&redo, &timeline);
	LWLockAcquire(totals_lock, LW_SHARED);
	amounts = lsn_totals_after(&shared->totals, redo);
	LWLockRelease(totals_lock);

	SpinLockAcquire(&shared->mutex);
	if (shared->copies > 0 && shared->copies_began == 0 && redo > shared->copies_redo)
		shared->copies_began = now;
	work.copying = shared->copies > 0 && shared->copies_began > 0 ? Max(now - shared->copies_began, 0) : 0;
	SpinLockRelease(&shared->mutex);

	if (was_replayed(timeline) && !costly_replay_is_counted(redo))
	{
		Terms		sampled = wal_sample().drops;

		for (int i = 0; i < MAX_TERMS; i++)
			amounts.of[i] = Max(amounts.of[i], sampled.of[i]);
	}
	work.time = costly_time_of(&amounts) + work.copying;
	work.dropped = amounts.of[COSTLY_RELATIONS];
	return work;
}
