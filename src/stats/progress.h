/*
 * progress.h
 *	  The running checkpoint, and all other work that is paced, in shared memory.
 */
#ifndef BULK_IO_PROGRESS_H
#define BULK_IO_PROGRESS_H

#include "server/compat.h"
#include "stats/activity.h"
#include "stats/records.h"

typedef enum Phase
{
	PHASE_IDLE,
	PHASE_SORTING,
	PHASE_WRITING,
	PHASE_SYNCING,
} Phase;

/* What sets the pace. */
typedef enum Brake
{
	BRAKE_UNKNOWN,
	BRAKE_SCHEDULE,
	BRAKE_CLIENTS,
	BRAKE_CEILING,
	BRAKE_DISK,
	BRAKES,
} Brake;

/* The strings are static, so they mean the same in every process. */
typedef struct Progress
{
	bool		is_sessions;	/* a command's, on an unpatched server */
	Phase		phase;
	const char *kind;
	const char *cause;
	const char *elevator;
	int			requested_by;
	TimestampTz started_at;
	int64		buffers_done;
	int64		buffers_total;
	int64		files_synced;
	TimestampTz due_at;			/* when buffers_done falls due; 0 if no
								 * schedule */
	TimestampTz estimated_finish;	/* 0 if unknown */
	Brake		limited_by;
} Progress;

typedef enum UsageKind
{
	USAGE_WAL,
	USAGE_READ,					/* from a device */
	USAGE_EVICTED,				/* written from shared buffers */
	USAGE_CACHED,				/* left in the kernel's cache, from anywhere */
	USAGES,
} UsageKind;

/* The I/O that bulk work has caused, in bytes. */
typedef struct Usage
{
	double		of[USAGES];
} Usage;

static inline double
usage_bytes(Usage usage)
{
	return usage.of[USAGE_WAL] + usage.of[USAGE_READ] + usage.of[USAGE_EVICTED];
}

static inline void
usage_add(Usage *sum, Usage more)
{
	for (int kind = 0; kind < USAGES; kind++)
		sum->of[kind] += more.of[kind];
}

#define NO_DEVICE (-1)

/* A piece of background or bulk work.  Its strings are static too. */
typedef struct Work
{
	int			pid;			/* 0 for none */
	const char *kind;
	TimestampTz started_at;
	RelFileLocator relation;	/* the latest; all zeroes if none in
								 * particular */
	int			device;
	WaitTimes	waits;
	Brake		limited_by;
	const char *exemption;		/* why it is not giving way, or NULL */
	Traffic		traffic;

	/* Only for bulk work, whose "relation" has just the database. */
	ProcNumber	process;
	Oid			relid;
	const char *command;		/* its tag, or NULL */
	int64		query_id;
	Usage		usage;			/* with that of its parallel workers */
} Work;

extern void progress_reserve(void);

/*
 * Never waits.  At most two processes may publish at a time: one session, with
 * "is_sessions" set, and one other process.
 */
extern void progress_publish(const Progress *progress);

/*
 * The session's checkpoint if there is one, or else the other.  The phase is
 * PHASE_IDLE if neither is running.
 */
extern Progress progress_read(void);

/*
 * Show a piece of work until it is withdrawn, or the process exits.  *slot is
 * the caller's, and is 0 while nothing is shown.  These never wait or fail.
 */
extern void progress_show_work(int *slot, const Work *work);
extern void progress_withdraw_work(int *slot);

/* Slots count from 1.  An empty one's work has no pid. */
extern int	progress_work_slots(void);
extern bool progress_has_work(int slot);
extern Work progress_read_work(int slot);

#endif							/* BULK_IO_PROGRESS_H */
