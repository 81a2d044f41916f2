/*
 * tracker.c
 *	  One row for each checkpoint of an unpatched server, whoever saw it.
 *
 * Up to three processes know a part of such a row.  The checkpointer has
 * core's figures, if it logs them.  The worker or a session has what the
 * extension wrote.  They meet here, and know a checkpoint by its redo pointer.
 *
 * The worker and one command each have a owner, from which they can claim a
 * checkpoint.  When one completes, the checkpointer leaves its outcome on the
 * seat that claims it, and the holder makes the row.  An outcome that nobody
 * claims, or whose holder leaves without settling, becomes a row by itself.
 * Without log_checkpoints there is no outcome, and the holder has only
 * pg_control to tell that the checkpoint succeeded.
 *
 * Nothing here bears on durability, and the checkpointer waits for nobody.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "base/reserve.h"
#include "checkpoint/tracker.h"
#include "server/processes.h"
#include "stats/activity.h"
#include "stats/history.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

/*
 * How long a command lets the worker settle an earlier checkpoint, to keep the
 * rows in order.
 */
#define SETTLING_MS 200

/* Core writes a few buffers of every checkpoint, and those need no reason. */
#define FEW_BUFFERS 32

typedef struct Owner
{
	int			holder;			/* a pid, or 0 */

	/*
	 * The worker claims this redo pointer, and a command the next after it.
	 * Invalid while there is no claim.
	 */
	XLogRecPtr	claim;
	bool		has_outcome;
	Outcome		outcome;
} Owner;

typedef struct SharedTracker
{
	slock_t		mutex;
	Owner		worker;
	Latch	   *workers_latch;
	Owner		command;
	int			commands;		/* with or without the seat */

	/* Unless invalid, the next after this is an interrupted command's. */
	XLogRecPtr	interrupted;

	Start		last_start;
	XLogRecPtr	completed;		/* the latest that has a row, or is getting it */
	XLogRecPtr	failed;
	TimestampTz synced_until;
} SharedTracker;

static SharedTracker *shared;

void
tracker_reserve(void)
{
	shared = reserve_memory("bulk_io tracker", sizeof(SharedTracker));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	shared->synced_until = GetCurrentTimestamp();
}

static void
wake_worker(void)
{
	Latch	   *latch = *(Latch *volatile *) &shared->workers_latch;

	if (latch != NULL)
		SetLatch(latch);
}

static XLogRecPtr
redo_in_control_file(void)
{
	XLogRecPtr	redo;
	TimeLineID	timeline;

	GetOldestRestartPoint(&redo, &timeline);
	return redo;
}

bool
tracker_checkpoint_is_running(void)
{
	return GetRedoRecPtr() != redo_in_control_file() && checkpointer_wait_event() != WAIT_EVENT_CHECKPOINTER_MAIN;
}

/*
 * Note that this checkpoint has completed, and work out how much WAL it
 * covered and whether an interrupted command asked for it.  The caller holds
 * the mutex.
 */
static void
enter(Outcome *outcome)
{
	XLogRecPtr	redo = outcome->start.redo;
	bool		follows = !XLogRecPtrIsInvalid(shared->completed) && redo > shared->completed;

	outcome->wal_bytes = follows ? (int64) (redo - shared->completed) : NOT_OBSERVED;
	if (!XLogRecPtrIsInvalid(shared->interrupted) && redo > shared->interrupted && !CHECKPOINT_IS_OFFLINE(outcome->start.flags))
	{
		outcome->is_statement = outcome->was_interrupted = true;
		shared->interrupted = InvalidXLogRecPtr;
	}
	shared->completed = Max(shared->completed, redo);
	shared->synced_until = Max(shared->synced_until, outcome->start.at);
}

static void
fill_in(CheckpointRecord *record, const Outcome *outcome)
{
	WriteRecord *write = &record->write;

	job_name_record(write, outcome->start.flags, outcome->restartpoint, outcome->is_statement);
	write->finished_at = outcome->finished_at;
	write->buffers_left_to_core = outcome->buffers;
	record->files_synced = outcome->files_synced;
	record->sync_time = outcome->sync_time;
	record->wal_bytes = outcome->wal_bytes;
}

/* Why core wrote all of a checkpoint for which an elevator was chosen. */
static const char *
why_core_wrote(const Outcome *outcome)
{
	int			flags = outcome->start.flags;

	if (outcome->was_interrupted)
		return "The CHECKPOINT command was interrupted.";
	if (outcome->is_statement && !outcome->restartpoint)
		return "The CHECKPOINT command went straight to core, as another was running.";
	if ((flags & CHECKPOINT_IMMEDIATE) || CHECKPOINT_IS_OFFLINE(flags))
		return "Without core-hook.patch, core writes an immediate checkpoint itself.";
	if (!tracker_has_worker())
		return "The checkpoint writer was not running; it needs one of \"max_worker_processes\".";
	return "Core did not pause, as it was in a hurry or had little to write.";
}

/*
 * Make the row of a checkpoint for which no job will.  The caller must not
 * hold the mutex.
 */
static void
record_alone(const Outcome *outcome)
{
	CheckpointRecord record;

	job_blank_record(&record);
	fill_in(&record, outcome);
	record.write.started_at = outcome->start.at;
	record.write.buffers_planned = outcome->buffers;
	if (settings.elevator != NULL)
		record_fallback(&record.write, extension_is_enabled() ? why_core_wrote(outcome) : FALLBACK_DISABLED);
	interval_skip();
	history_add_checkpoint(&record, NULL);
}

void
tracker_note_start(const Start *start)
{
	SpinLockAcquire(&shared->mutex);
	shared->last_start = *start;
	SpinLockRelease(&shared->mutex);
	wake_worker();
}

/*
 * Does the seated command claim the checkpoint with this redo pointer?  The
 * caller holds the mutex.
 */
static bool
command_claims(XLogRecPtr redo)
{
	const Owner *owner = &shared->command;

	return !XLogRecPtrIsInvalid(owner->claim) && redo > owner->claim && !owner->has_outcome;
}

void
tracker_note_completion(const Outcome *logged)
{
	Outcome		outcome = *logged;
	bool		is_awaited = (outcome.start.flags & CHECKPOINT_IMMEDIATE) && (outcome.start.flags & CHECKPOINT_WAIT);
	Owner	   *owner = NULL;

	SpinLockAcquire(&shared->mutex);
	enter(&outcome);
	outcome.is_statement |= is_awaited && shared->commands > 0;

	/* A standby's command starts a spread restartpoint first. */
	if (shared->worker.claim == outcome.start.redo)
		owner = &shared->worker;
	else if (command_claims(outcome.start.redo) && (is_awaited || outcome.restartpoint || outcome.start.flags == 0))
		owner = &shared->command;
	if (owner != NULL)
	{
		owner->outcome = outcome;
		owner->has_outcome = true;
	}
	SpinLockRelease(&shared->mutex);

	if (owner == NULL)
		record_alone(&outcome);
	wake_worker();
}

void
tracker_note_failure(void)
{
	XLogRecPtr	redo = GetRedoRecPtr();

	SpinLockAcquire(&shared->mutex);
	shared->failed = redo;
	SpinLockRelease(&shared->mutex);

	/* As in stock, no log line counts a failed checkpoint's writes. */
	(void) activity_take_ahead();
	history_count_failed_checkpoint();
}

/*
 * Give up the seat if this process holds it, and make a row of any outcome
 * that was left there.
 */
static void
vacate(Owner *owner)
{
	Owner		left = {0};

	SpinLockAcquire(&shared->mutex);
	if (owner->holder == MyProcPid)
	{
		left = *owner;
		memset(owner, 0, sizeof(*owner));
	}
	SpinLockRelease(&shared->mutex);

	if (owner == &shared->command)
		left.outcome.is_statement = left.outcome.was_interrupted = true;
	if (left.has_outcome)
		record_alone(&left.outcome);
}

void
tracker_worker_arrives(void)
{
	XLogRecPtr	redo = redo_in_control_file();

	SpinLockAcquire(&shared->mutex);
	shared->worker.holder = MyProcPid;
	shared->workers_latch = MyLatch;
	shared->completed = Max(shared->completed, redo);
	SpinLockRelease(&shared->mutex);
}

void
tracker_worker_leaves(void)
{
	shared->workers_latch = NULL;
	vacate(&shared->worker);
}

bool
tracker_has_worker(void)
{
	return shared->workers_latch != NULL;
}

Start
tracker_start_of(XLogRecPtr redo)
{
	Start		start = {redo};

	SpinLockAcquire(&shared->mutex);
	if (shared->last_start.redo == redo)
		start = shared->last_start;
	SpinLockRelease(&shared->mutex);
	return start;
}

bool
tracker_worker_claims(XLogRecPtr redo)
{
	bool		is_free;

	SpinLockAcquire(&shared->mutex);
	is_free = redo > shared->completed && !command_claims(redo);
	if (is_free)
		shared->worker.claim = redo;
	SpinLockRelease(&shared->mutex);
	return is_free;
}

bool
tracker_command_begins(void)
{
	bool		is_free;

	SpinLockAcquire(&shared->mutex);
	shared->commands++;
	is_free = shared->command.holder == 0;
	if (is_free)
		shared->command.holder = MyProcPid;
	SpinLockRelease(&shared->mutex);
	return is_free;
}

void
tracker_command_ends(void)
{
	SpinLockAcquire(&shared->mutex);
	shared->commands--;
	SpinLockRelease(&shared->mutex);
	vacate(&shared->command);
}

void
tracker_note_interruption(bool is_standby)
{
	XLogRecPtr	redo = GetRedoRecPtr();

	/* There may be no restartpoint to make. */
	if (is_standby && checkpointer_wait_event() == WAIT_EVENT_CHECKPOINTER_MAIN)
		return;

	SpinLockAcquire(&shared->mutex);
	shared->interrupted = is_standby ? shared->completed : redo;
	SpinLockRelease(&shared->mutex);
}

void
tracker_command_claims(void)
{
	XLogRecPtr	redo = GetRedoRecPtr();

	SpinLockAcquire(&shared->mutex);
	shared->command.claim = redo;
	SpinLockRelease(&shared->mutex);
}

/*
 * End the job's claim, and fetch its checkpoint's outcome.  If the
 * checkpointer has left none, we judge by pg_control and make up one without
 * core's figures.  Returns false if the checkpoint failed or there was none.
 */
static bool
take_outcome(const Job *job, Outcome *outcome)
{
	Owner	   *owner = job->driver == DRIVER_WORKER ? &shared->worker : &shared->command;
	XLogRecPtr	redo = redo_in_control_file();
	Outcome		unlogged = {
		{redo, job->flags, job->record.write.started_at},
		strcmp(job->record.write.kind, "restartpoint") == 0, GetCurrentTimestamp(),
		NOT_OBSERVED, NOT_OBSERVED, NOT_OBSERVED
	};
	bool		completed;

	SpinLockAcquire(&shared->mutex);
	if (owner == &shared->command)
		completed = redo > owner->claim && redo > shared->completed;
	else
	{
		completed = redo == owner->claim || (redo > owner->claim && shared->failed != owner->claim);
		unlogged.start.redo = owner->claim;
	}

	*outcome = owner->has_outcome ? owner->outcome : unlogged;
	if (owner->has_outcome)
		completed = true;
	else if (completed)
		enter(outcome);
	owner->claim = InvalidXLogRecPtr;
	owner->has_outcome = false;
	SpinLockRelease(&shared->mutex);
	return completed;
}

static bool
worker_has_yet_to_settle(void)
{
	bool		has;

	SpinLockAcquire(&shared->mutex);
	has = !XLogRecPtrIsInvalid(shared->worker.claim) && shared->worker.claim <= shared->command.claim;
	SpinLockRelease(&shared->mutex);
	return has;
}

/* Have the row say why core wrote much or all, unless the job has said so. */
static void
explain_cores_part(Job *job, const Outcome *outcome)
{
	WriteRecord *write = &job->record.write;

	if (job->request.options.settings.elevator == NULL || job->is_handed_over || job->has_given_up)
		return;
	if (!job->has_written)
		record_fallback(write, why_core_wrote(outcome));
	else if (outcome->buffers > Max(write->counts.buffers / 10, FEW_BUFFERS))
		record_fallback(write, job->driver == DRIVER_COMMAND && !outcome->restartpoint ?
						"Core wrote the pages that clients had dirtied meanwhile." :
						"Core overtook the extension, to keep its schedule or for an immediate request.");
}

void
tracker_settle(Job *job)
{
	WriteRecord *write = &job->record.write;
	Outcome		outcome;

	for (int ms = 0; job->driver == DRIVER_COMMAND && ms < SETTLING_MS && worker_has_yet_to_settle(); ms++)
	{
		wake_worker();
		pg_usleep(1000);
	}

	if (!take_outcome(job, &outcome))
	{
		job_finish_as_flush(job);
		return;
	}

	/* If it had no log line, a later one must not count its writes. */
	if (outcome.buffers == NOT_OBSERVED)
		(void) activity_take_ahead();

	outcome.is_statement |= job->request.is_statement;
	fill_in(&job->record, &outcome);
	explain_cores_part(job, &outcome);
	if (outcome.sync_time != NOT_OBSERVED)
		job->record.sync_time += job->drain_time;

	if (job->driver == DRIVER_WORKER)
	{
		/* Core had begun to write before the worker could count. */
		if (outcome.buffers != NOT_OBSERVED)
			write->buffers_planned = Max(write->buffers_planned, write->counts.buffers + outcome.buffers);
		write->started_at = outcome.start.at;
	}

	if (job->pacer.waited[BRAKE_CEILING] > 0 && job->schedule.ceiling_exceeded == NULL &&
		outcome.buffers > write->buffers_planned / 10)
		job->schedule.ceiling_exceeded = "Without core-hook.patch, core's own writes have no ceiling.";
	job_finish(job);
}

TimestampTz
tracker_synced_until(void)
{
	TimestampTz until;

	SpinLockAcquire(&shared->mutex);
	until = shared->synced_until;
	SpinLockRelease(&shared->mutex);
	return until;
}
