/*
 * job.h
 *	  The extension's part in one checkpoint or restartpoint.
 *
 * A process has one job at a time, under one resource owner; an error ends it.
 * The calls come in the order of this file.  A job that only watches goes
 * straight from job_begin() to job_finish().
 */
#ifndef BULK_IO_JOB_H
#define BULK_IO_JOB_H

#include "checkpoint/forecast.h"
#include "checkpoint/interval.h"
#include "write/drain.h"

typedef struct Job Job;

typedef enum Driver
{
	DRIVER_CORE,				/* the checkpointer, through the patch */
	DRIVER_WORKER,				/* beside an unpatched checkpointer */
	DRIVER_COMMAND,				/* a session, before it calls that */
} Driver;

/* The entries being written, and their part of the writing, out of 0 to 1. */
typedef struct Pass
{
	int64		first;
	int			count;
	double		from;
	double		to;
	bool		is_written;
} Pass;

struct Job
{
	Driver		driver;
	int			flags;
	Request		request;
	Schedule	schedule;
	Forecast	forecast;
	Pacer		pacer;
	Pipeline	pipeline;
	Pass		pass;
	Drain		drain;
	Breakdown  *breakdown;		/* NULL if there was no memory */
	Readings	readings;
	CheckpointRecord record;

	bool		has_written;
	const char *shortage;		/* for which it has given up; or NULL */
	bool		is_handed_over; /* to core, for that or for a setting */
	bool		driver_has_stopped;
	TimestampTz settings_loaded;
	bool		is_hidden;
	int64		cached;			/* of its own blocks, those left to the drain */
	int64		left_by_others; /* in the kernel's cache at most, as it began */
	double		drain_time;		/* not counting sleeps */

	/* For the driver to set.  False from the function stops the work. */
	bool		in_fsyncs;		/* so no sync request may be absorbed */
	bool		(*goes_on) (Job *job);
};

/* Call while the library is preloaded. */
extern void job_init(void);

/* This process's job, or NULL. */
extern Job *job_running(void);

/*
 * Begin this process's job, under the current resource owner.  There must be
 * none running.  "planned" is the number of buffers to write, or NOT_OBSERVED.
 * "flags" are core's, or 0 if unknown.  The request is copied.  A job is
 * returned even if there was no memory for it, but has then given up already.
 */
extern Job *job_begin(Driver driver, int64 planned, int flags, const Request *request);

/*
 * Take a step in the job's memory context.  All that may allocate must be in
 * one, and must raise no error for a shortage; see base/shortage.c.
 */
extern void job_run_step(Job *job, void (*step) (void *arg), void *arg);

/* Hand the checkpoint over to core, for the shortage that has been noted. */
extern void job_give_up(Job *job);

/*
 * Is there an elevator, has neither it nor bulk_io.enabled been turned off, and
 * has the job not given up?  Once false, this stays false, the pacer is stopped and the row says why.  The
 * driver must then leave the rest, and its pace, to core.
 */
extern bool job_may_work(Job *job);

/* Show in bulk_io_progress that core does the writing. */
extern void job_watch(Job *job);

/*
 * Set up the pipeline for buffers that have this dirt.  The request must name
 * an elevator.  Call this and the next three within job_run_step().
 */
extern void job_begin_writing(Job *job, Dirt dirt);

/*
 * Aim to end the writing early, so as to leave time for yielding and the
 * drain.
 */
extern void job_leave_time(Job *job);

/*
 * Order and write up to "capacity" of the buffers that the scan finds, using
 * "entries" as work space.  "from" and "to" are the shares of the whole
 * writing, from 0 to 1, at which this pass begins and ends.  It sleeps as the
 * pacer requires, returns early if goes_on() or job_may_work() says so, and
 * leaves no write in flight.
 */
extern void job_write(Job *job, PoolScan *scan, BulkIOEntry *entries, int capacity, double from, double to);
extern void job_end_writing(Job *job);

/*
 * Drain these files, with the waits and errors of drain_files().  Under direct
 * I/O there is nothing to drain.
 */
extern void job_drain(Job *job, const FileTag *tags, int count);

/*
 * End the job and add its record to the history.  The caller must have filled
 * in core's part, and be under the resource owner that began the job.
 */
extern void job_finish(Job *job);

/*
 * End a job whose checkpoint failed or never took place.  If it wrote
 * anything, that is recorded as a flush.
 */
extern void job_finish_as_flush(Job *job);

/*
 * The same record for this process's job, if it has one, when a cancel or an
 * exit is about to release it.
 */
extern void job_record_interruption(void);

/*
 * For a job that has failed, and must leave bulk_io_progress before it is
 * released.
 */
extern void job_hide_progress(void);

/* A record in which nothing is observed. */
extern void job_blank_record(CheckpointRecord *record);

/* Set the record's kind and cause. */
extern void job_name_record(WriteRecord *record, int flags, bool restartpoint, bool is_statement);

#endif							/* BULK_IO_JOB_H */
