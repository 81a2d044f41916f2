/*
 * costly.h
 *	  Counting the WAL records that take far longer to replay than their size says.
 */
#ifndef BULK_IO_COSTLY_H
#define BULK_IO_COSTLY_H

#include "access/xlogreader.h"
#include "deadline/wal_counts.h"
#include "nodes/nodes.h"
#include "storage/s_lock.h"

/* In shared memory, for costly.c alone. */
typedef struct CostlyCounts
{
	LsnTotals	totals;			/* under an LWLock */
	slock_t		mutex;			/* for the rest */
	XLogRecPtr	counted_from;	/* by replay; or invalid */
	Terms		prepared;		/* what prepared transactions have yet to drop */
	int			copies;			/* commands that are copying a database */
	XLogRecPtr	copies_redo;	/* as the first of those began */
	double		copies_began;	/* to copy; or 0 */
} CostlyCounts;

/* What such records would add to a recovery now. */
typedef struct CostlyWork
{
	double		time;
	double		copying;		/* the part that no checkpoint would shorten */
	double		dropped;		/* relations */
} CostlyWork;

extern void costly_install_hooks(void);
extern void costly_reserve(void);

/* Give it its part of a zeroed area of shared memory. */
extern void costly_attach(CostlyCounts *counts);

/*
 * Have run(call) execute a utility command, and count it if it drops or copies
 * a database, or ends a prepared transaction.
 */
extern void costly_run_command(const Node *command, void (*run) (void *call), void *call);

/*
 * Say from which LSN on replay counts every costly record, or with an invalid
 * one that it does not; and ask whether it has counted all after an LSN.
 */
extern void costly_set_replay_counted(XLogRecPtr lsn);
extern bool costly_replay_is_counted(XLogRecPtr lsn);

/* Count a record that is about to be replayed; returns how many it drops. */
extern int	costly_count_replayed_drops(XLogReaderState *reader);

/* Count a record of a database, which has taken so long to replay. */
extern void costly_count_time(XLogRecPtr lsn, double time);

/* The milliseconds for these amounts, by CostlyTerm.  It may scan the pool. */
extern double costly_time_of(const Terms *amounts);

/*
 * Those since the last completed checkpoint began.  This may sample the WAL,
 * and time a few scans of the pool.
 */
extern CostlyWork costly_work(void);

#endif							/* BULK_IO_COSTLY_H */
