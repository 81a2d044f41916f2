/*
 * records.h
 *	  What is remembered of checkpoints and flushes.
 *
 * history_file.c stores these structures as they are.  Changing one takes a
 * new format version there, and code that reads the old.
 */
#ifndef BULK_IO_RECORDS_H
#define BULK_IO_RECORDS_H

#include "datatype/timestamp.h"

/* In a count or a time; shown as NULL. */
#define NOT_OBSERVED (-1)

#define KEPT_TABLESPACES 32
#define KEPT_RELATIONS 20

typedef struct OrderCounts
{
	int64		buffers;
	int64		writes;
	int64		tablespace_switches;
	int64		sequential_writes;
	int64		backward_seeks;
	int64		file_switches;
} OrderCounts;

typedef struct Latency
{
	double		p50;
	double		p95;
	double		p99;
	double		max;
} Latency;

/* The part that checkpoints and flushes have in common. */
typedef struct WriteRecord
{
	int64		id;
	char		kind[16];
	char		cause[16];
	int64		requested_by;
	TimestampTz started_at;
	TimestampTz finished_at;
	char		elevator[64];
	char		engine[16];		/* empty if core did the writing */
	char		fallback[256];	/* why something else ran than was asked for */
	int64		buffers_planned;
	int64		buffers_left_to_core;
	OrderCounts counts;
	double		sort_time;
	double		write_time;
	double		sleep_time;
	Latency		write_latency;
} WriteRecord;

/* Parts of a WriteRecord's sleep_time. */
typedef struct WaitTimes
{
	double		yield_time;
	double		throttle_time;
} WaitTimes;

/* How a checkpoint was paced, and what the clients felt of it. */
typedef struct PaceRecord
{
	WaitTimes	waits;
	double		commit_latency_before;
	double		commit_latency_during;
	double		commit_latency_max;
	int64		bytes_drained;
	char		ceiling_exceeded[64];	/* why; empty if it was not */
} PaceRecord;

/* The session that asked for it.  All zero if none did. */
typedef struct Requester
{
	Oid			role;
	int32		encoding;		/* of the three strings */
	char		user[64];
	char		application[64];
	char		command[256];	/* its tag */
} Requester;

/* The share of one tablespace, or of one relation. */
typedef struct Share
{
	Oid			tablespace;
	Oid			database;
	Oid			relfilenode;
	int32		files_synced;
	int64		buffers;
	int64		writes;
	double		sync_time;
} Share;

typedef struct CheckpointRecord
{
	WriteRecord write;
	char		sync_engine[16];
	double		sync_time;
	int64		files_synced;
	Latency		sync_latency;
	char		slowest_file[128];
	int64		wal_bytes;
	int64		wal_fpi;
	int32		ntablespaces;
	int32		nrelations;
	Share		tablespaces[KEPT_TABLESPACES];
	Share		relations[KEPT_RELATIONS];
	int64		stagger_groups; /* 0 if not staggered */
	char		not_staggered[64];	/* why */
	PaceRecord	pace;			/* format 2 ends before this */
	Requester	requester;
	int64		backend_writes;
} CheckpointRecord;

typedef struct FlushRecord
{
	WriteRecord write;
	int32		relations;		/* NOT_OBSERVED for the whole pool */
	Oid			tablespace;		/* these three only for a single relation */
	Oid			database;
	Oid			relfilenode;
	WaitTimes	waits;			/* format 2 ends before this */
	Requester	requester;
} FlushRecord;

typedef struct Totals
{
	int64		checkpoints;
	int64		restartpoints;
	int64		failed_checkpoints;
	int64		flushes;
	int64		fallbacks;
	int64		buffers_written;
	int64		buffers_left_to_core;
	int64		writes;
	int64		files_synced;
	double		write_time;
	double		sleep_time;
	double		sync_time;
	TimestampTz stats_reset;
} Totals;

/* The ids in a history: first <= id < next. */
typedef struct IdRange
{
	int64		first;
	int64		next;
} IdRange;

typedef struct Summary
{
	IdRange		checkpoints;
	IdRange		flushes;
	Totals		totals;
} Summary;

extern const WaitTimes unobserved_waits;
extern const PaceRecord unobserved_pace;

/* Fill in "record" as for work that is all left to core. */
extern void record_start(WriteRecord *record, const char *kind, const char *cause);

/*
 * This process as a Requester; all zero if it has no client connection.  Reads
 * no catalog, and allocates nothing.
 */
extern Requester requester_self(void);

/*
 * Add a sentence to the record's account of fallbacks, unless it is NULL or
 * there already.  What does not fit is cut off.
 */
extern void record_fallback(WriteRecord *record, const char *sentence);

#endif							/* BULK_IO_RECORDS_H */
