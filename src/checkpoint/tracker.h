/*
 * tracker.h
 *	  One row for each checkpoint of an unpatched server, whoever saw it.
 */
#ifndef BULK_IO_TRACKER_H
#define BULK_IO_TRACKER_H

#include "checkpoint/job.h"

typedef struct Start
{
	XLogRecPtr	redo;
	int			flags;			/* 0 if unknown */
	TimestampTz at;				/* likewise */
} Start;

/* Core's part in a completed checkpoint.  The figures may be NOT_OBSERVED. */
typedef struct Outcome
{
	Start		start;
	bool		restartpoint;
	TimestampTz finished_at;
	int64		buffers;
	int64		files_synced;
	double		sync_time;

	/* The tracker works these out. */
	int64		wal_bytes;
	bool		is_statement;
	bool		was_interrupted;	/* that statement */
} Outcome;

extern void tracker_reserve(void);

/* For the checkpointer.  The first is safe in a critical section. */
extern void tracker_note_start(const Start *start);
extern void tracker_note_completion(const Outcome *outcome);
extern void tracker_note_failure(void);

/* Take the checkpoint in pg_control as recorded, so that nobody claims it. */
extern void tracker_catch_up(void);

/*
 * What was logged of this checkpoint's start.  The flags and the time are 0
 * unless it is the latest start to have been logged.
 */
extern Start tracker_start_of(XLogRecPtr redo);

/*
 * Claim that checkpoint for the worker.  False if it is a command's, or
 * recorded.
 */
extern bool tracker_worker_claims(XLogRecPtr redo);

/* For a worker that exits without having settled its claim. */
extern void tracker_worker_gives_up(void);

/*
 * Every CHECKPOINT command that calls the first must call the second, however
 * it ends.  The first does not wait.  It returns true for only one command at a
 * time, and no other may have a job.
 */
extern bool tracker_command_begins(void);
extern void tracker_command_ends(void);

/*
 * An interrupted command leaves behind the next checkpoint to begin or, on a
 * standby, the restartpoint that it has started.
 */
extern void tracker_note_interruption(bool is_standby);

/* Claim the checkpoint that this command is about to request. */
extern void tracker_command_claims(void);

/*
 * Call once the claimed checkpoint is over, whether or not it succeeded.  Ends
 * the claim and the job, which becomes a checkpoint's row or else a flush's.
 * A command may first wait about 200 ms, without accepting interrupts, for the
 * worker to record an earlier checkpoint.
 */
extern void tracker_settle(Job *job);

/* Has a checkpoint or restartpoint begun, and neither completed nor failed? */
extern bool tracker_checkpoint_is_running(void);

#endif							/* BULK_IO_TRACKER_H */
