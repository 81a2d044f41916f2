/*
 * policy.h
 *	  What to tell the kernel before a read.  Pure.
 */
#ifndef BULK_IO_POLICY_H
#define BULK_IO_POLICY_H

#include "base/settings.h"
#include "server/compat.h"
#include "stats/activity.h"

#define TRACKED_RUNS 16

/* A run may skip this many blocks, such as those already in shared buffers. */
#define MAX_GAP 4

/* In a parallel scan, the gaps are what the other workers read. */
#define MAX_PARALLEL_GAP 64

/* A run of more blocks than this is long. */
#define SHORT_RUN 8

#define MAX_WINDOW (1024 * 1024 / BLCKSZ)

/* Under "sequential", the window for each block that the run has read. */
#define SEQUENTIAL_GROWTH 4

typedef struct Read
{
	RelFileLocator locator;
	ForkNumber	fork;
	BlockNumber first;
	int			count;
	bool		bulk;			/* part of a pass over much data */
	bool		streamed;		/* from a read stream, which looks ahead
								 * itself */
	bool		parallel;		/* by one process of a parallel query */
} Read;

/* The blocks to ask for, if count > 0; all in the segment of the read. */
typedef struct Advice
{
	Decision	decision;
	BlockNumber first;
	int			count;
} Advice;

typedef struct ReadRun
{
	Read		last;
	uint64		used;			/* when; 0 if the slot is free */
	int			direction;		/* 1, -1, or 0 after only one read */
	int64		length;			/* blocks read */
	int64		skipped;		/* blocks in its gaps */
	bool		follows_long;	/* the file's run before this one was long */
	int64		length_before;	/* of that run, if it was dense */
	int64		expected;		/* the lesser of that and the one before */
	int64		advised_from;	/* the blocks asked for so far */
	int64		advised_to;
} ReadRun;

/* All zeroes is a fresh start. */
typedef struct ReadHistory
{
	uint64		clock;
	ReadRun		runs[TRACKED_RUNS];
} ReadHistory;

/*
 * Decide what to ask for before this read.  Updates the history on the
 * assumption that the caller follows the advice.
 */
extern Advice readahead_decide(ReadHistory *history, ReadaheadPolicy policy, const Read *read);

#endif							/* BULK_IO_POLICY_H */
