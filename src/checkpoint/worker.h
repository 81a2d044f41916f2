/*
 * worker.h
 *	  A background worker that writes a checkpoint's pages just ahead of core.
 */
#ifndef BULK_IO_WORKER_H
#define BULK_IO_WORKER_H

/* Only for a server without the core patch. */
extern void worker_register(void);

extern PGDLLEXPORT void bulk_io_worker_main(Datum arg);

#endif							/* BULK_IO_WORKER_H */
