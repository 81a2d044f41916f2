/*
 * tally.h
 *	  What a recovery has to do, judged from samples of its WAL.  Pure.
 */
#ifndef BULK_IO_TALLY_H
#define BULK_IO_TALLY_H

#include "deadline/model.h"

/* A sample is the records that begin in so many bytes. */
#define SAMPLE_BYTES 32768

#define TALLY_FORKS 256
#define TALLY_RECENT 4096

typedef enum Reference
{
	REFERENCE_IMAGE,
	REFERENCE_NEW_PAGE,
	REFERENCE_CHANGE,
} Reference;

typedef struct ForkTally
{
	uint32		key;
	bool		is_mixed;		/* other forks have fallen into this slot */
	uint32		lowest;
	uint32		highest;
	int64		of[REFERENCE_CHANGE + 1];
} ForkTally;

/* Starts as zeroes. */
typedef struct Tally
{
	int64		records;
	int64		bytes;
	int64		file_records;	/* that create or truncate a file */
	ForkTally	forks[TALLY_FORKS];
	uint32		recent[TALLY_RECENT];	/* hashes of this sample's pages */
} Tally;

typedef struct RecoveryWork
{
	Terms		replay;
	Terms		closing;		/* the disk's, in the checkpoint at the end */
	double		file_records;
	double		spilled;		/* the share of those pages that the pool
								 * cannot hold */
} RecoveryWork;

/* Forget which pages the last sample had.  The counts stay. */
extern void tally_begin_sample(Tally *tally);

/*
 * Count one record's reference to a page.  "key" is a hash of the relation and
 * the fork.  A plain change to a page that this sample has already had is not
 * counted.
 */
extern void tally_add_page(Tally *tally, uint32 key, uint32 block, Reference reference);

/* For WAL that is "scale" times the samples.  "has_images" is full_page_writes. */
extern RecoveryWork tally_work(const Tally *tally, double scale, int pool_size, bool has_images);

#endif							/* BULK_IO_TALLY_H */
