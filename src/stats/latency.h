/*
 * latency.h
 *	  What the clients have felt, by the second and by the minute, and their stalls.
 *
 * The structures are stored as they are.  Changing one takes a new format
 * version in latency.c, and code that reads the old.
 */
#ifndef BULK_IO_LATENCY_H
#define BULK_IO_LATENCY_H

#include "server/compat.h"
#include "stats/activity.h"
#include "stats/wait_counts.h"

#define KEPT_SECONDS 3600
#define KEPT_MINUTES (7 * 24 * 60)
#define KEPT_STALLS 4096

typedef enum Grain
{
	BY_SECOND,
	BY_MINUTE,
	GRAINS,
} Grain;

typedef struct Period
{
	TimestampTz started_at;
	int32		seconds;		/* that were observed */
	int32		seconds_enabled;	/* among those */
	WaitSummary waits[WAIT_KINDS];
	int64		wal_bytes;
	int64		bytes[TRAFFICS];
	double		stall_time;
	int64		stalls;			/* that began in it */
} Period;

typedef enum Cause
{
	CAUSE_UNKNOWN,
	CAUSE_CHECKPOINT,
	CAUSE_KERNEL_WRITEBACK,
	CAUSE_WAL_FILE,
	CAUSE_AUTOVACUUM,
	CAUSE_STATEMENT,
	CAUSE_BACKUP,
	CAUSE_SYNCHRONOUS_STANDBY,
	CAUSES,
} Cause;

extern const char *const cause_names[CAUSES];

typedef struct Stall
{
	int64		id;
	TimestampTz started_at;
	TimestampTz finished_at;
	double		longest_wait;
	int64		commits_delayed;
	int64		query_id;		/* 0 if none */
	int32		cause;			/* a Cause */
	int32		pid;			/* 0 if none */
	RelFileLocator file;		/* only the database, if "relation" is set */
	Oid			relation;
	bool		enabled;		/* bulk_io.enabled, all the while */
	char		command[31];
	char		exemption[96];	/* why the work was not slowed; may be empty */
	char		evidence[200];
} Stall;

typedef struct StallTotals
{
	int64		stalls;
	double		time;
	int64		commits_delayed;
} StallTotals;

/* Since the last reset. */
typedef struct LatencyTotals
{
	IdRange		stalls;			/* that are kept */
	StallTotals by_cause[CAUSES];
	WaitTotals	commits;
} LatencyTotals;

extern void latency_reserve(void);
extern void latency_reset(void);

/* The seconds that a period of this grain lasts, and how many are kept. */
extern int	grain_seconds(Grain grain);
extern int	grain_periods(Grain grain);

/* The start of the period in which this time lies. */
extern TimestampTz grain_floor(Grain grain, TimestampTz time);

/* Add what was observed in the second that began at period->started_at. */
extern void latency_add(const Period *period);

/*
 * Add a stall, and give it an id.  One that takes up where the last ended, with
 * the same cause, prolongs that instead; then this returns false.
 */
extern bool latency_add_stall(Stall *stall);

/* Readers take no lock.  The last two return false if there is no such record. */
extern LatencyTotals latency_read_totals(void);
extern bool latency_read_period(Grain grain, TimestampTz started_at, Period *period);
extern bool latency_read_stall(int64 id, Stall *stall);

#endif							/* BULK_IO_LATENCY_H */
