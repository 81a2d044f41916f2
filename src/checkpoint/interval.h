/*
 * interval.h
 *	  The WAL and the commits between one checkpoint and the next.
 */
#ifndef BULK_IO_INTERVAL_H
#define BULK_IO_INTERVAL_H

#include "access/xlogdefs.h"
#include "pace/controller.h"
#include "stats/records.h"

/* The server's counters at one moment. */
typedef struct Readings
{
	int64		wal_fpi;
	int64		wal_bytes;		/* that pg_stat_wal has counted */
	XLogRecPtr	wal_end;
	TimestampTz wal_reset;
	int64		backend_writes; /* less the extension's own */
	int64		backend_evictions;
	TimestampTz io_reset;
	Waits		commits;
} Readings;

extern void interval_reserve(void);

/*
 * Call as a checkpoint begins.  Records the commit latency since the last one
 * ended, and returns the readings to pass to the next two functions.
 */
extern Readings interval_measure(CheckpointRecord *record);

/*
 * Add core's counts of full-page images and of the backends' writes to the
 * readings, and their growth to the record.  Does nothing in recovery or in a
 * transaction block.  It may allocate, and may read some WAL.
 */
extern void interval_count(Readings *now, CheckpointRecord *record);

/*
 * Call as the checkpoint completes.  Records the commit latency during it, and
 * begins the next interval.
 */
extern void interval_close(const Readings *at_start, CheckpointRecord *record);

/* Begin the next interval after a checkpoint whose start was not measured. */
extern void interval_skip(void);

#endif							/* BULK_IO_INTERVAL_H */
