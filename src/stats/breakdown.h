/*
 * breakdown.h
 *	  Where one checkpoint's writes and fsyncs went.
 */
#ifndef BULK_IO_BREAKDOWN_H
#define BULK_IO_BREAKDOWN_H

#include "elevator/entries.h"
#include "server/compat.h"
#include "stats/records.h"
#include "storage/sync.h"

#define FOLLOWED_KEYS 4096

typedef struct Followed
{
	int64		weight;
	Share		share;
} Followed;

/* A hash table of its own, since core's raise an error if they cannot grow. */
typedef struct Heaviest
{
	int			count;
	uint16		buckets[2 * FOLLOWED_KEYS]; /* an entry's place plus 1, or 0 */
	Followed	entries[FOLLOWED_KEYS];
} Heaviest;

#define SAMPLED_WRITES 4096

typedef struct SampledWrite
{
	int64		number;			/* from 1 */
	double		elapsed;
	BulkIOEntry first;
	int			blocks;
} SampledWrite;

/* Every stride-th write of one checkpoint. */
typedef struct WriteSample
{
	int64		checkpoint_id;
	int64		stride;
	int			count;
	SampledWrite writes[SAMPLED_WRITES];
} WriteSample;

/* What is too large to keep of every checkpoint. */
typedef struct Details
{
	WriteSample sample;
	int			nrelations;
	Share		relations[FOLLOWED_KEYS];	/* heaviest first */
} Details;

typedef struct Breakdown Breakdown;

/*
 * The breakdown lives in the current memory context, and is freed with it.
 * Returns NULL after a shortage.  No other call allocates.
 */
extern Breakdown *breakdown_create(void);

/*
 * Announce the pages to be written, before any write or fsync is added.  Only
 * the first call counts.
 */
extern void breakdown_plan(Breakdown *breakdown, const BulkIOEntry *entries, int count);
extern void breakdown_add_write(Breakdown *breakdown, const BulkIOEntry *first, int blocks);

/* Only a relation's file counts towards a tablespace and a relation. */
extern void breakdown_add_sync(Breakdown *breakdown, const FileTag *tag, const char *path, double ms);

/*
 * Fill in the record's sync latency, slowest file, tablespaces and relations.
 * Allocates nothing: the result points into the breakdown.
 */
extern const Details *breakdown_finish(Breakdown *breakdown, CheckpointRecord *record);

#endif							/* BULK_IO_BREAKDOWN_H */
