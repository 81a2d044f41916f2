/*
 * schedule.h
 *	  What a checkpoint's time and WAL allow its pacer.
 */
#ifndef BULK_IO_SCHEDULE_H
#define BULK_IO_SCHEDULE_H

#include "access/xlog.h"
#include "access/xlogdefs.h"
#include "checkpoint/request.h"
#include "write/pacer.h"

typedef struct RequiredProgress
{
	TimeLineID	timeline;		/* in pg_control, as the checkpoint began */
	double		recovery_at_start;

	/*
	 * The share of the checkpoint's work that should be done by now, for the
	 * sake of a waiting command and of the limit on recovery.  Either can
	 * exceed 1.
	 */
	double		for_command;
	double		for_recovery;
	bool		is_promoted;
	bool		has_own_ceiling;
} RequiredProgress;

/* No session can connect during these, and they must not be held up. */
#define CHECKPOINT_IS_OFFLINE(flags) \
	(((flags) & (CHECKPOINT_IS_SHUTDOWN | CHECKPOINT_END_OF_RECOVERY)) != 0)

/* Where a checkpoint stands. */
typedef struct Position
{
	int64		buffers;		/* written or passed over */
	double		written;		/* the share of the writing that is behind it */
	double		drained;		/* likewise */
	bool		between_groups; /* it waits for the next group's turn */
	bool		is_syncing;
} Position;

typedef struct Schedule
{
	int			flags;
	const char *kind;
	const Request *request;

	double		started;
	XLogRecPtr	start_lsn;
	double		wal_room;		/* bytes that max_wal_size left at the start */
	double		writing_share;	/* of the schedule */
	double		drain_share;
	bool		leads_core;
	double		longest;		/* that core will take, whatever its schedule */
	bool		stopping;
	const char *ceiling_exceeded;	/* why, as a sentence; or NULL */
	double		pressure_set;
	RequiredProgress required;

	/*
	 * The stretch of writing that the next sleep must not drag below the
	 * floor.
	 */
	double		stretch_started;
	int64		stretch_first;
	double		stretch_busy;	/* the pacer's disk_time as it began */
	int64		slept_at;
	double		woke_at;
	double		busy_at_waking;
} Schedule;

/*
 * Set up both, and begin the pacer, which has its source already.  The request
 * must last until the checkpoint ends.
 */
extern void schedule_begin(Schedule *schedule, Pacer *pacer, int flags, const char *kind, const Request *request);

/*
 * From now on, keep ahead of an unpatched checkpointer.  It began at "redo",
 * "elapsed" milliseconds ago, and "marked" buffers remain for it to write.
 * Returns the share of its list that its schedule has taken it through.
 */
extern double schedule_lead_core(Schedule *schedule, int64 marked, XLogRecPtr redo, double elapsed);

/*
 * Aim to end the writing early.  That leaves a margin for yielding, and time
 * to drain "cached" pages in proportion to the "writes" pages to be written.
 */
extern void schedule_end_early(Schedule *schedule, int64 writes, int64 cached);

/*
 * The checkpoint's part of PacerSource's callbacks.  The first sets the
 * pacer's pressure, decides whether it may exceed its ceilings, and returns
 * the milliseconds to sleep, without sleeping itself.  The second absorbs sync
 * requests in the checkpointer, and accepts interrupts in any other process.
 */
extern double schedule_steer(Schedule *schedule, Pacer *pacer, const Position *position, bool throttled);
extern void schedule_interrupts(Schedule *schedule, Pacer *pacer, const Position *position, bool slept);

/* Would core have us go on without a sleep, however far ahead we were? */
extern bool schedule_is_hurried(const Schedule *schedule);

/*
 * Is this checkpoint all that keeps the server from stopping, or from opening?
 */
extern bool schedule_holds_up_server(const Schedule *schedule);

/*
 * The time that core gives the checkpoint, by the clock or by the rate of WAL.
 */
extern double schedule_allotted(const Schedule *schedule, double now);

/* The time that so many buffers take at the slowest pace allowed. */
extern double time_at_floor(const Rates *rates, int64 buffers);

#endif							/* BULK_IO_SCHEDULE_H */
