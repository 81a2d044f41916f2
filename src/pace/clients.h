/*
 * clients.h
 *	  How long the server's own clients wait for the disk.
 */
#ifndef BULK_IO_CLIENTS_H
#define BULK_IO_CLIENTS_H

#include "pace/controller.h"

/* While there are clients, the worker looks at the processes so often. */
#define CLIENTS_LOOK_MS Max(25, 10 * clients_watch_interval())

/* What clients_observe() carries from one call to the next. */
typedef struct Watch
{
	double		observed;
	double		blocks_read;
	uint64		received;		/* the position that the WAL receiver has
								 * flushed */
	Observation observation;
} Watch;

extern void clients_reserve(void);
extern void clients_install_hooks(void);

/* This process is doing bulk work, and is no client until its statement and its transaction have ended. */
extern void clients_leave(void);

/* The same for a command that has transactions of its own, until the call with false. */
extern void clients_stay_away(bool away);

/* Is the process of this number a client? */
extern bool clients_include(int number);

/* When it began the commit that it is in, as clock_ms(); or 0. */
extern double clients_commit_began(int number);

/*
 * Publish the blocks that this process has read since its last call.  Call it
 * before a read, since only a process that has published some is sampled.
 * Takes no lock.
 */
extern void clients_note_read(void);

/* The time that should pass between two observations. */
extern double clients_watch_interval(void);

/* Bring watch->observation up to date.  Reads every process's counters. */
extern void clients_observe(Watch *watch, double now);

/*
 * Have sessions other than this one kept the disk busy with commits, or with
 * reads, in the last seconds?
 */
extern bool clients_are_active(Signal signal, int pid);

/*
 * With either, leaving short loads aside, and perhaps this process's own
 * transactions?  The answer may be a moment old.
 */
extern bool clients_are_busy(bool with_own);

/* All commits so far that waited for WAL. */
extern Waits clients_commits(void);

/* The longest of them since the last call, or 0.  Only checkpoints may ask. */
extern double clients_take_longest_commit(void);

#endif							/* BULK_IO_CLIENTS_H */
