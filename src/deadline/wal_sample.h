/*
 * wal_sample.h
 *	  Sampling the WAL that a recovery would replay.
 */
#ifndef BULK_IO_WAL_SAMPLE_H
#define BULK_IO_WAL_SAMPLE_H

#include "access/xlogreader.h"
#include "deadline/wal_counts.h"
#include "server/compat.h"

typedef struct Drops
{
	int			count;
	RelFileLocator *locators;
} Drops;

typedef struct RecordSummary
{
	RmgrId		manager;
	int			dropped;		/* relations */
} RecordSummary;

/* The relations that the current record drops.  The result points into it. */
extern Drops wal_record_drops(XLogReaderState *reader);

/* The amounts, by CostlyTerm, of one record that drops so many. */
extern Terms wal_drop_amounts(int count);

/*
 * Estimate the work in the WAL since the last completed checkpoint began.
 * This reads up to about 64 samples from pg_wal, and leaves out those that it
 * cannot read.  If little WAL has been added since this process last did so,
 * it scales that result up instead.  Core's reader raises an error if memory
 * runs out; see shortage_has_room().
 */
extern RecoveryWork wal_sample(void);

/* That WAL's length. */
extern double wal_to_replay(void);

/* The work in so many bytes of WAL like that between these two of its LSNs. */
extern RecoveryWork wal_sample_between(XLogRecPtr from, XLogRecPtr to, double bytes);

/* The record that begins there.  One that cannot be read counts as RM_XLOG_ID's. */
extern RecordSummary wal_record_at(XLogRecPtr lsn);

#endif							/* BULK_IO_WAL_SAMPLE_H */
