/*
 * model.h
 *	  Times as sums of amounts times their costs, and learning those costs.  Pure.
 */
#ifndef BULK_IO_MODEL_H
#define BULK_IO_MODEL_H

/* A request is a run of adjacent pages.  Its first page is in its price. */
typedef enum DiskTerm
{
	DISK_REQUESTS,
	DISK_FURTHER_PAGES,
} DiskTerm;

typedef enum ReplayTerm
{
	REPLAY_RECORDS,
	REPLAY_KILOBYTES,
	REPLAY_IMAGES,
	REPLAY_READS,
} ReplayTerm;

#define MAX_TERMS 4

/* Volumes take no larger request than this. */
#define REQUEST_BLOCKS (256.0 * 1024 / BLCKSZ)

/* Amounts, or the milliseconds that one of each costs; by one of the enums. */
typedef struct Terms
{
	double		of[MAX_TERMS];
} Terms;

extern double model_time(const Terms *costs, const Terms *amounts);

/*
 * Learn that "amounts" took "observed" milliseconds.  The costs change so that
 * their prediction moves towards that by the share "weight" (0 to 1) of the
 * way, on a logarithmic scale.  Does nothing unless both the prediction and
 * the observation are positive.
 */
extern void model_learn(Terms *costs, const Terms *amounts, double observed, double weight);

extern void terms_add(Terms *sum, const Terms *more, double times);

/* The disk's amounts for so many pages in so many runs. */
extern Terms disk_work(double pages, double runs);

/* All zeroes has seen nothing yet. */
typedef struct Average
{
	double		at;
	double		total;
	double		rate;
} Average;

/* How fast a running total has grown, for each millisecond, over about the last "memory". */
extern double average_rate(Average *average, double now, double total, double memory);

#endif							/* BULK_IO_MODEL_H */
