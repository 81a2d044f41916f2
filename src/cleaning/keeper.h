/*
 * keeper.h
 *	  A background worker that keeps the limits on shutdown and recovery.
 */
#ifndef BULK_IO_KEEPER_H
#define BULK_IO_KEEPER_H

/* How often keeper_launch() is to be called while a limit is set. */
#define KEEPER_LAUNCH_MS 1000

/*
 * Start the worker, if a limit is set and it is not there.  Does not wait for
 * it.
 */
extern void keeper_launch(void);

extern PGDLLEXPORT void bulk_io_keeper_main(Datum arg);

#endif							/* BULK_IO_KEEPER_H */
