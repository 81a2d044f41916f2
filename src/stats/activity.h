/*
 * activity.h
 *	  Counters of the readahead policy and of writes, in shared memory.
 */
#ifndef BULK_IO_ACTIVITY_H
#define BULK_IO_ACTIVITY_H

typedef enum Decision
{
	DECISION_KERNEL,
	DECISION_EXACT,
	DECISION_FORWARD,
	DECISION_BACKWARD,
	DECISIONS,
} Decision;

/* Each decision has this set. */
typedef enum ReadCounter
{
	READ_REQUESTS,
	READ_BLOCKS,
	READ_ADVICE_CALLS,
	READ_BLOCKS_ADVISED,
	READ_COUNTERS,
} ReadCounter;

typedef enum CleanerCounter
{
	CLEANER_PAGES,
	CLEANER_WRITES,
	CLEANER_WAKEUPS,
	CLEANER_BACKEND_WRITES,
	CLEANER_BGWRITER_WRITES,
	CLEANER_COUNTERS,
} CleanerCounter;

/* The kinds of work by which I/O is counted.  These numbers are stored on disk. */
typedef enum Traffic
{
	TRAFFIC_BACKGROUND,			/* the extension's own, but for checkpoints */
	TRAFFIC_CHECKPOINT,
	TRAFFIC_VACUUM,
	TRAFFIC_STATEMENT,
	TRAFFIC_BACKUP,
	TRAFFICS,
} Traffic;

/* Work done for an unpatched checkpointer, which its own figures lack. */
typedef struct Ahead
{
	int64		buffers;
	int64		ms;				/* spent while no checkpoint was running */
} Ahead;

extern void activity_reserve(void);
extern void activity_reset(void);

extern void activity_count_read(Decision decision, int blocks, int advised);
extern void activity_count_cleaner(CleanerCounter counter, int64 amount);

/*
 * The pages that sessions have written through the extension for a flush.
 * checkpoint/interval.c subtracts them from core's count of writes by
 * backends.  It works with differences, so no reset clears them.
 */
extern void activity_count_sessions_pages(int64 pages);
extern int64 activity_of_sessions(void);

/* In bytes.  No reset clears these either. */
extern void activity_count_traffic(Traffic traffic, int64 bytes);
extern int64 activity_of_traffic(Traffic traffic);

/* The next checkpoint to end takes all that has been counted. */
extern void activity_count_ahead(Ahead ahead);
extern Ahead activity_take_ahead(void);

extern int64 activity_of_reads(Decision decision, ReadCounter counter);
extern int64 activity_of_cleaner(CleanerCounter counter);

#endif							/* BULK_IO_ACTIVITY_H */
