/*
 * background.h
 *	  What the extension's background workers have in common.
 */
#ifndef BULK_IO_BACKGROUND_H
#define BULK_IO_BACKGROUND_H

#include "storage/ipc.h"

/*
 * The postmaster starts it once the server is consistent, and again after any
 * exit.
 */
extern void background_register(const char *name, const char *function);

/* Ask for one now, which is not started again.  False if there is no slot. */
extern bool background_launch(const char *name, const char *function);

/*
 * The worker's first call.  Its writes then count as WRITES_FOR_BGWRITER.  At
 * its exit, "on_exit" runs once the buffers are given up.
 */
extern void background_start(pg_on_exit_callback on_exit);

/*
 * Act on barriers and invalidations, and exit if asked to.  No buffer may be
 * held.
 */
extern void background_interrupts(void);

/*
 * Let go of dropped files after each checkpoint, as the bgwriter does.  Not
 * for a worker that has its own use for FirstCallSinceLastCheckpoint().
 */
extern void background_close_files(void);

/*
 * Hand our I/O counts to core, unless that was done within the last "interval"
 * milliseconds.  Returns true if it did.
 */
extern bool background_report(double interval);

#endif							/* BULK_IO_BACKGROUND_H */
