/*
 * costly.h
 *	  Counting the WAL records that take far longer to replay than their size says.
 */
#ifndef BULK_IO_COSTLY_H
#define BULK_IO_COSTLY_H

#include "access/xlogreader.h"
#include "nodes/nodes.h"

/* What such records would add to a recovery now. */
typedef struct CostlyWork
{
	double		time;
	double		copying;		/* the part that no checkpoint would shorten */
	double		dropped;		/* relations */
} CostlyWork;

extern void costly_install_hooks(void);
extern void costly_reserve(void);

/*
 * Have run(call) execute a utility command, and count it if it drops or copies
 * a database, or ends a prepared transaction.
 */
extern void costly_run_command(const Node *command, void (*run) (void *call), void *call);

/*
 * These are for the startup process.  The first says whether a record scans the
 * pool or works on whole files, so that its time tells nothing of other records.
 * The others count one such record; the second returns how many relations it
 * will drop.
 */
extern bool record_is_costly(XLogReaderState *reader);
extern int	costly_before_replay(XLogReaderState *reader);
extern void costly_after_replay(XLogReaderState *reader, double time);

/*
 * Those since the last completed checkpoint began.  If there are any, this may
 * time a few scans of the pool.
 */
extern CostlyWork costly_work(void);

#endif							/* BULK_IO_COSTLY_H */
