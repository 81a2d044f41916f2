/*
 * wal_counts.h
 *	  What a recovery has to do, from counts of its WAL.  Pure.
 *
 * Most records are counted in samples, and the costly ones in running totals.
 */
#ifndef BULK_IO_WAL_COUNTS_H
#define BULK_IO_WAL_COUNTS_H

#include "access/xlogdefs.h"
#include "pace/model.h"

/* A sample is the records that begin in so many bytes. */
#define SAMPLE_BYTES 32768

#define WAL_COUNTS_FORKS 256
#define WAL_COUNTS_RECENT 4096

#define TOTALS_LEVELS 20
#define TOTALS_PER_LEVEL 64

/* Replaying the creation or truncation of a file. */
#define FILE_RECORD_MS 0.1

/* The amounts of costly records; see costly.c. */
typedef enum CostlyTerm
{
	COSTLY_SCANS,
	COSTLY_COMPARISONS,			/* for each buffer, beyond a scan's first */
	COSTLY_RELATIONS,
	COSTLY_MILLISECONDS,
} CostlyTerm;

typedef enum Reference
{
	REFERENCE_IMAGE,
	REFERENCE_NEW_PAGE,
	REFERENCE_CHANGE,
} Reference;

typedef struct ForkCounts
{
	uint32		key;
	bool		is_mixed;		/* other forks have fallen into this slot */
	uint32		lowest;
	uint32		highest;
	int64		of[REFERENCE_CHANGE + 1];
} ForkCounts;

/* Starts as zeroes. */
typedef struct WalCounts
{
	int64		records;
	int64		bytes;
	int64		file_records;	/* that create or truncate a file */
	Terms		drops;			/* by CostlyTerm */
	ForkCounts	forks[WAL_COUNTS_FORKS];
	uint32		recent[WAL_COUNTS_RECENT];	/* hashes of this sample's pages */
} WalCounts;

typedef struct RecoveryWork
{
	Terms		replay;
	Terms		closing;		/* the disk's, in the checkpoint at the end */
	double		file_records;
	Terms		drops;
	double		spilled;		/* the share of those pages that the pool
								 * cannot hold */
} RecoveryWork;

typedef struct Subtotal
{
	XLogRecPtr	lsn;
	Terms		sum;			/* of all additions up to that LSN */
} Subtotal;

/* Totals that can tell how much was added after an LSN.  Starts as zeroes. */
typedef struct LsnTotals
{
	uint64		additions;
	Subtotal	latest;
	Subtotal	levels[TOTALS_LEVELS][TOTALS_PER_LEVEL];
} LsnTotals;

/* Forget which pages the last sample had.  The counts stay. */
extern void wal_counts_begin_sample(WalCounts *counts);

/*
 * Count one record's reference to a page.  "key" is a hash of the relation and
 * the fork.  A plain change to a page that this sample has already had is not
 * counted.
 */
extern void wal_counts_add_page(WalCounts *counts, uint32 key, uint32 block, Reference reference);

/* For WAL that is "scale" times the samples.  "has_images" is full_page_writes. */
extern RecoveryWork wal_counts_work(const WalCounts *counts, double scale, int pool_size, bool has_images);

/* An LSN below the last one's is taken to be that. */
extern void lsn_totals_add(LsnTotals *totals, XLogRecPtr lsn, const Terms *amounts);

/*
 * The sum of what was added after "lsn".  It leaves nothing out, and may
 * include one earlier addition for every 31 later ones.
 */
extern Terms lsn_totals_after(const LsnTotals *totals, XLogRecPtr lsn);

#endif							/* BULK_IO_WAL_COUNTS_H */
