/*
 * wait_counts.h
 *	  How long the clients' commits and reads have taken, until the worker collects that.
 *
 * Nothing here takes a lock.  Moments are readings of clock_ms().
 */
#ifndef BULK_IO_WAIT_COUNTS_H
#define BULK_IO_WAIT_COUNTS_H

#include "stats/histogram.h"

/* No shorter wait makes a stall, whatever the baseline. */
#define SHORTEST_STALL_MS 50

typedef enum WaitKind
{
	WAITS_FOR_COMMITS,
	WAITS_FOR_READS,
	WAIT_KINDS,
} WaitKind;

/* The waits that were long enough for a stall.  All zeroes is none. */
typedef struct SlowWaits
{
	double		began;			/* the first */
	double		ended;			/* the last, or when it was seen going on */
	double		longest;
	int64		commits;		/* that have ended */
} SlowWaits;

extern void wait_counts_reserve(void);

/* For a client: a commit has ended. */
extern void wait_counts_add_commit(double began, double ended);

/* For a client: so many blocks were read, in this time together; 0 if they were not timed. */
extern void wait_counts_add_reads(int64 blocks, double time);

/* For the worker, as is the rest: a client is still in a wait that began then. */
extern void wait_counts_note_ongoing(WaitKind kind, double began, double now);

/* Waits count as slow from this length on. */
extern void wait_counts_set_threshold(WaitKind kind, double ms);

/* Since the last call. */
extern SlowWaits wait_counts_take_slow(void);
extern WaitSummary wait_counts_take(WaitKind kind);

#endif							/* BULK_IO_WAIT_COUNTS_H */
