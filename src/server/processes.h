/*
 * processes.h
 *	  What can be seen of the server's other processes, and of its counters.
 *
 * A wait event is read without a lock, and tells of one instant.
 */
#ifndef BULK_IO_PROCESSES_H
#define BULK_IO_PROCESSES_H

#include "server/compat.h"

/* Core's statistics as last reported. */
typedef struct CoreCounts
{
	int64		timed;			/* checkpoints and restartpoints */
	int64		requested;
	int64		wal_fpi;
	int64		wal_bytes;
	TimestampTz wal_reset;

	/* By sessions, outside rings, in pages; -1 before 16, which cannot tell. */
	int64		backend_writes;
	int64		backend_evictions;
	TimestampTz io_reset;
} CoreCounts;

/* Is it waiting for a read of a data file or, on 18, for asynchronous I/O? */
extern bool process_is_reading(ProcNumber number);

/* Do I/O workers read for the sessions? */
extern bool reads_are_delegated(void);

extern bool transaction_timeout_is_active(void);

/* How long this process has waited for reads of shared buffers, under track_io_timing. */
extern double process_read_time(void);

/* These return 0 if there is no such process. */
extern uint32 receiver_wait_event(void);
extern uint32 checkpointer_wait_event(void);
extern int	checkpointer_pid(void);

/* Set the checkpointer's latch, which ends a sleep but requests nothing. */
extern void checkpointer_wake(void);

/* How far WAL has been inserted or, on a standby, replayed. */
extern XLogRecPtr wal_position(void);

/* Drops this process's snapshot of the statistics. */
extern CoreCounts core_counts(void);

/*
 * Have core's statistics and log line include buffers written in the
 * checkpointer.
 */
extern void core_count_checkpoint_writes(int buffers);

/*
 * For the checkpointer: has a process found the queue of sync requests full,
 * so that it now waits for room or does an fsync itself?
 */
extern bool sync_queue_holds_anyone_up(void);

/* False for as long as a restartpoint may be running, as those ignore it. */
extern bool checkpoint_delay_is_heeded(void);

/*
 * No checkpoint that syncs a file after the first call completes before the
 * second.  For sessions and workers, in a transaction or not.  The first may
 * sleep briefly.  The caller must make the second call after an error, too.
 */
extern void checkpoint_delay_begin(void);
extern void checkpoint_delay_end(void);

#endif							/* BULK_IO_PROCESSES_H */
