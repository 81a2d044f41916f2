/*
 * tracker.c
 *	  One row for each checkpoint of an unpatched server, whoever saw it.
 *
 * Up to three processes know a part of such a row.  The checkpointer has
 * core's figures, if it logs them.  The worker or a session has what the
 * extension wrote.  They meet here, and know a checkpoint by its redo pointer.
 *
 * The worker and one command at a time can each claim a checkpoint, and so
 * become its owner.  When it completes, the checkpointer leaves its outcome
 * with the owner, who makes the row.  An outcome that nobody claims, or whose
 * owner gives up without settling, becomes a row by itself.
 * Without log_checkpoints there is no outcome, and the owner has only
 * pg_control to tell that the checkpoint succeeded.
 *
 * Nothing here bears on durability, and the checkpointer waits for nobody.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "base/reserve.h"
#include "base/worker.h"
#include "checkpoint/follower.h"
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
	Owner		command;
	int			command_pid;	/* of the one that may claim, or 0 */
	int			commands;		/* all that are running */

	/* Unless invalid, the next after this is an interrupted command's. */
	XLogRecPtr	interrupted;

	Start		last_start;
	XLogRecPtr	completed;		/* the latest that has a row, or is getting it */
	XLogRecPtr	failed;
} SharedTracker;

static SharedTracker *shared;

void
tracker_reserve(void)
{
	shared = reserve_memory("bulk_io tracker", sizeof(SharedTracker));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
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
	if (!worker_is_running())
		return "The worker was not running; it needs one of \"max_worker_processes\".";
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
	follower_wake();
}

/*
 * Does the command claim the checkpoint with this redo pointer?  The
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
	follower_wake();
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

/* End any claim, and make a row of an outcome that was left with the owner. */
static void
give_up(Owner *owner)
{
	Owner		left;

	SpinLockAcquire(&shared->mutex);
	left = *owner;
	memset(owner, 0, sizeof(*owner));
	if (owner == &shared->command)
	{
		shared->command_pid = 0;
		left.outcome.is_statement = left.outcome.was_interrupted = true;
	}
	SpinLockRelease(&shared->mutex);

	if (left.has_outcome)
		record_alone(&left.outcome);
}

void
tracker_catch_up(void)
{
	XLogRecPtr	redo = redo_in_control_file();

	SpinLockAcquire(&shared->mutex);
	shared->completed = Max(shared->completed, redo);
	SpinLockRelease(&shared->mutex);
}

void
tracker_worker_gives_up(void)
{
	give_up(&shared->worker);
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
	is_free = shared->command_pid == 0;
	if (is_free)
		shared->command_pid = MyProcPid;
	SpinLockRelease(&shared->mutex);
	return is_free;
}

void
tracker_command_ends(void)
{
	bool		is_owner;

	SpinLockAcquire(&shared->mutex);
	shared->commands--;
	is_owner = shared->command_pid == MyProcPid;
	SpinLockRelease(&shared->mutex);
	if (is_owner)
		give_up(&shared->command);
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

	if (job->request.options.settings.elevator == NULL || job->is_handed_over)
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
		follower_wake();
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
