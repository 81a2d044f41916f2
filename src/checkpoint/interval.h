/*
 * interval.h
 *	  The WAL and the commits between one checkpoint and the next.
 */
#ifndef BULK_IO_INTERVAL_H
#define BULK_IO_INTERVAL_H

#include "access/xlogdefs.h"
#include "pace/law.h"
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
	Waits		commits;
} Readings;

extern void interval_reserve(void);

/* As a checkpoint begins: put into its record what clients have felt since the last. */
extern Readings interval_measure(CheckpointRecord *record);

/* Add core's counts to both: the images, and the backends' writes.  May allocate, and read some WAL. */
extern void interval_count(Readings *now, CheckpointRecord *record);

/* As it completes: add what the clients felt of it, and begin the next interval. */
extern void interval_close(const Readings *at_start, CheckpointRecord *record);

/* Likewise for a checkpoint whose beginning was not measured. */
extern void interval_skip(void);

#endif							/* BULK_IO_INTERVAL_H */
