/*
 * wal_sample.h
 *	  Sampling the WAL that a recovery would replay.
 */
#ifndef BULK_IO_WAL_SAMPLE_H
#define BULK_IO_WAL_SAMPLE_H

#include "access/xlogreader.h"
#include "deadline/wal_counts.h"

/* Add the reader's current record.  Allocates nothing, and raises no error. */
extern void wal_count_record(WalCounts *counts, XLogReaderState *reader);

/*
 * Estimate the work in the WAL since the last completed checkpoint began.
 * This reads up to about 64 samples from pg_wal, and leaves out those that it
 * cannot read.  If little WAL has been added since this process last did so,
 * it scales that result up instead.
 */
extern RecoveryWork wal_sample(void);

/* That WAL's length. */
extern double wal_to_replay(void);

#endif							/* BULK_IO_WAL_SAMPLE_H */
