/*
 * background.h
 *	  What the extension's background workers have in common.
 */
#ifndef BULK_IO_BACKGROUND_H
#define BULK_IO_BACKGROUND_H

#include "storage/ipc.h"

/* The postmaster starts it once the server is consistent, and again after any exit. */
extern void background_register(const char *name, const char *function);

/* Ask for one now, which is not started again.  False if there is no slot. */
extern bool background_launch(const char *name, const char *function);

/* The worker's first call.  At its exit, "on_exit" runs once the buffers are given up. */
extern void background_start(pg_on_exit_callback on_exit);

/* Close dropped files, and exit if asked to.  No buffer may be held. */
extern void background_chores(void);

#endif							/* BULK_IO_BACKGROUND_H */
