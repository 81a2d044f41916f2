/*
 * command.c
 *	  The CHECKPOINT command, and the extension's one utility hook.
 *
 * Nothing but a utility hook sees the command.  With the core patch it only
 * marks where the command begins and ends, for request.c.
 *
 * Without the patch, core writes an immediate checkpoint flat out, and cannot
 * be held back.  So the session first does the work itself, under its own
 * settings: it writes the dirty buffers and drains the kernel's cache.  Then it
 * calls core, which finds only what the clients have dirtied meanwhile.  To
 * make that little, the session goes round again for as long as each round
 * halves what is left.
 *
 * Writing first is a loss where pages are dirtied again as fast as they are
 * written, so the session checks as it goes that the backlog is falling.
 *
 * A standby can make a restartpoint only after it has replayed a new
 * checkpoint, and core does not say whether it has.  There the session asks
 * for a spread one, and writes the marked buffers if that starts.
 *
 * Stock's checkpoint goes on when its command is cancelled.  So a session that
 * is interrupted in its own part still asks core for one, without waiting.
 *
 * Only one command at a time works in this way.  The others go straight to
 * core, so that none waits for another's ceiling.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/core.h"
#include "base/waits.h"
#include "bulk/work.h"
#include "catalog/pg_authid.h"
#include "checkpoint/command.h"
#include "checkpoint/tracker.h"
#include "checkpoint/unhooked.h"
#include "cleaning/flush.h"
#include "deadline/costly.h"
#include "engine/dirty_files.h"
#include "postmaster/bgwriter.h"
#include "server/counters.h"
#include "server/processes.h"
#include "stats/activity.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/acl.h"

/* A backlog of this many buffers is small enough to leave to core. */
#define FEW_BUFFERS 32
#define MAX_ROUNDS 6

/* How often in the first round the backlog is counted. */
#define CHECKS 8

#define RESTARTPOINT_POLL_MS 2

/* The arguments of the utility hook. */
typedef struct UtilityCall
{
	PlannedStmt *statement;
	const char *query;
	bool		read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *dest;
	QueryCompletion *completion;
} UtilityCall;

static ProcessUtility_hook_type next_hook;
static int64 checked_at;
static double timed_until;
static bool is_writing_first;

static int
backlog(Dirt dirt)
{
	PoolScan	scan = scan_pool(dirt);

	return scan_count(&scan);
}

/*
 * Count the time since the last call as core's time for writing, unless a
 * running checkpoint counts it already.
 */
static void
count_time(void)
{
	Ahead		ahead = {.ms = (int64) (clock_ms() - timed_until)};

	timed_until += (double) ahead.ms;
	if (tracker_checkpoint_is_running())
		return;
	activity_count_ahead(ahead);
	counters_add_write_time(ahead.ms);
}

/*
 * Returns false if the backlog has fallen by less than half of what the first
 * round has written.  Under a ceiling the session goes on regardless, since
 * core would write the rest without one.
 */
static bool
writing_pays(Job *job)
{
	int64		planned = job->record.write.buffers_planned;
	int64		written = job->pipeline.order.counts.buffers;

	if (job->forecast.progress.phase != PHASE_WRITING || has_ceiling(&job->pacer.rates) ||
		written - checked_at < Max(planned / CHECKS, FEW_BUFFERS))
		return true;

	checked_at = written;
	if (planned - backlog(DIRTY_LOGGED) >= written / 2)
		return true;
	record_fallback(&job->record.write, "Clients dirtied pages nearly as fast as they were written.");
	return false;
}

static bool
goes_on(Job *job)
{
	count_time();
	return writing_pays(job);
}

/*
 * The step of job_run_step() on a primary.  It writes and drains in rounds,
 * which end when one fails to halve the backlog, little is left, there is
 * neither a client to yield to nor a ceiling, MAX_ROUNDS is reached, or the
 * command has used up its part of bulk_io.max_shutdown_time or is turned off.
 */
static void
write_until_little_is_left(void *arg)
{
	Job		   *job = arg;
	BulkIOEntry *entries = unhooked_plan(job, DIRTY_LOGGED);
	int64		before = job->record.write.buffers_planned;
	int			rounds = 0;

	checked_at = 0;
	timed_until = job->schedule.started;
	job->goes_on = goes_on;
	unhooked_write(job, DIRTY_LOGGED, entries, 0);

	/*
	 * Judged before each drain, of which the first can take longer than the
	 * writing.
	 */
	for (;;)
	{
		bool		has_halved = backlog(DIRTY_LOGGED) <= Max(before / 2, FEW_BUFFERS);

		unhooked_drain(job);
		pacer_aim_anywhere(&job->pacer);
		before = backlog(DIRTY_LOGGED);
		if (!has_halved || before <= FEW_BUFFERS || !pacer_is_binding(&job->pacer) || ++rounds == MAX_ROUNDS ||
			job->schedule.required.for_command >= 1 || !job_may_work(job))
			break;
		flush_for_checkpoint(&job->pacer, &job->pipeline.settings, DIRTY_LOGGED);
	}
	count_time();
}

/*
 * Ask for a spread restartpoint unless one is visibly running, and wait until
 * the checkpointer naps, which shows that it has marked its buffers.  Returns
 * false if core finds no restartpoint to make, or ends it without a nap that
 * we see, or if the job is turned off.  The wait can be cancelled.
 */
static bool
start_restartpoint(Job *job)
{
	(void) FirstCallSinceLastCheckpoint();
	if (checkpointer_wait_event() != WAIT_EVENT_CHECKPOINT_WRITE_DELAY)
		RequestCheckpoint(0);

	while (checkpointer_wait_event() != WAIT_EVENT_CHECKPOINT_WRITE_DELAY)
	{
		if (FirstCallSinceLastCheckpoint() || !job_may_work(job))
			return false;
		sleep_on_latch(RESTARTPOINT_POLL_MS, WAIT_EVENT_CHECKPOINT_START);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

static void
write_restartpoint(void *arg)
{
	Job		   *job = arg;

	if (!start_restartpoint(job))
		return;
	unhooked_write(job, DIRTY_MARKED, unhooked_plan(job, DIRTY_MARKED), 0);
	unhooked_drain(job);
}

/*
 * Do the session's part of the checkpoint.  The caller must be the command
 * that owns the tracker.  The job that is returned has claimed core's
 * checkpoint; the caller must run that, and then call tracker_settle().
 */
static Job *
write_first(const CheckpointOptions *options)
{
	Request		request = {.is_statement = true,.pid = MyProcPid,.requester = requester_self(),.options = *options};
	Job		   *job = job_begin(DRIVER_COMMAND, backlog(DIRTY_LOGGED), CHECKPOINT_IMMEDIATE | CHECKPOINT_WAIT, &request);

	job_watch(job);
	is_writing_first = true;
	counters_set_role(WRITES_FOR_CHECKPOINTER);
	if (RecoveryInProgress())
	{
		tracker_command_claims();
		if (job_may_work(job))
			job_run_step(job, write_restartpoint, job);
	}
	else
	{
		if (job_may_work(job))
			job_run_step(job, write_until_little_is_left, job);
		tracker_command_claims();
	}
	counters_set_role(WRITES_FOR_ITSELF);
	is_writing_first = false;

	/*
	 * The checkpoint that follows syncs all this, so the next has none of it
	 * to drain.
	 */
	dirty_files_expect_checkpoint();
	return job;
}

/*
 * Is the session ending, or its statement being cancelled, perhaps by a conflict
 * with recovery?  The other errors are failures of the checkpoint itself.
 */
static bool
is_interrupted(void)
{
	return proc_exit_inprogress || geterrcode() == ERRCODE_QUERY_CANCELED ||
		ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_TRANSACTION_ROLLBACK;
}

/* Ask for the command's checkpoint as core would, but do not wait for it. */
static void
request_without_waiting(void)
{
	bool		is_standby = RecoveryInProgress();

	tracker_note_interruption(is_standby);
	RequestCheckpoint(CHECKPOINT_IMMEDIATE | (is_standby ? 0 : CHECKPOINT_FORCE));
}

/* Runs however the command ends, and whether or not it owned the tracker. */
static void
end_command(int code, Datum arg)
{
	counters_set_role(WRITES_FOR_ITSELF);

	/* The next owner also gets its row of progress. */
	job_hide_progress();
	tracker_command_ends();

	if (is_writing_first && is_interrupted())
	{
		job_record_interruption();
		request_without_waiting();
	}
	is_writing_first = false;
}

static void
pass_on(void *arg)
{
	const UtilityCall *call = arg;

	next_hook(call->statement, call->query, call->read_only_tree, call->context,
			  call->params, call->environment, call->dest, call->completion);
}

static void
pass_on_as_work(void *arg)
{
	const UtilityCall *call = arg;

	work_run_command(call->statement->utilityStmt, call->context, pass_on, arg);
}

static void
checkpoint_unpatched(UtilityCall *call)
{
	CheckpointOptions options;
	bool		is_owner;

	/* Core refuses those who lack the privilege, in its own words. */
	if (!IsUnderPostmaster || !has_privs_of_role(GetUserId(), ROLE_PG_CHECKPOINT))
	{
		pass_on(call);
		return;
	}

	options_of_session(&options);
	is_owner = tracker_command_begins();
	PG_ENSURE_ERROR_CLEANUP(end_command, 0);
	{
		Job		   *job = is_owner ? write_first(&options) : NULL;

		pass_on(call);
		if (job != NULL)
			tracker_settle(job);
	}
	PG_END_ENSURE_ERROR_CLEANUP(end_command, 0);
	end_command(0, 0);

	if (!is_owner && options.has_own && extension_is_enabled())
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the checkpoint did not follow the \"bulk_io\" settings"),
				errdetail("Another CHECKPOINT command was running."));
}

static void
on_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params,
		   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	UtilityCall call = {statement, query, read_only_tree, context, params, environment, dest, completion};

	if (!IsA(statement->utilityStmt, CheckPointStmt))
		costly_run_command(statement->utilityStmt, pass_on_as_work, &call);
	else if (core_problem() == NULL)
		request_run_command(pass_on, &call);
	else
		checkpoint_unpatched(&call);
}

void
command_install_hook(void)
{
	next_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_utility;
}
