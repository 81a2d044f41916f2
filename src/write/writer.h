/*
 * writer.h
 *	  Writing runs of adjacent dirty buffers.
 *
 * A process has one writer, used from writer_begin() to writer_end() under one
 * resource owner.  An error in between ends it too.  In the worker, a task may
 * begin and end a writer within the break of another that has one.
 */
#ifndef BULK_IO_WRITER_H
#define BULK_IO_WRITER_H

#include "engine/engine.h"
#include "server/pool.h"
#include "stats/histogram.h"

typedef struct WriterOptions
{
	const Engine *engine;
	int			queue_depth;
	int			max_pins;		/* at least 1 */
	Dirt		dirt;			/* write only buffers that still have this */
	bool		runs_checkpoint;	/* we are called by core's own checkpoint */
	bool		may_give_up;	/* since core writes what we leave */
	IOContext	io_context;
	const int  *flush_after;	/* the setting that governs writeback, or NULL */
	Histogram  *latency;		/* or NULL */
} WriterOptions;

/* Call while the library is preloaded. */
extern void writer_init(void);

/*
 * Begin writing with an engine that is open.  Once this has returned, the
 * writer closes the engine when it ends, even by an error.  If this itself
 * raises an error, closing is left to the caller.
 *
 * With "may_give_up", a shortage of memory or descriptors, now or in a write,
 * is no error.  It is noted, and ends the writer, whose calls then do nothing.
 */
extern void writer_begin(const WriterOptions *options);
extern bool writer_is_active(void);

/*
 * Start one write of as many of the leading entries as are adjacent, dirty and
 * not busy.  Returns how many; 0 means that the first needs no write.  Entries
 * are not trusted: a stale or wrong one is passed over.
 *
 * This may wait for earlier writes, for the first buffer's content lock and
 * I/O, and for a WAL flush.  With an asynchronous engine the buffers stay held
 * after it returns.  After an error, those not yet written stay dirty, and are
 * held until the caller's resource owner is released.
 */
extern int	writer_write(const BulkIOEntry *entries, int count);

/* Finish all writes.  Required before sleeping or processing interrupts. */
extern void writer_drain(void);

/* Are any writes unfinished, and how many units (controller.h) on this device? */
extern bool writer_is_busy(void);
extern double writer_in_flight(int device);

/* Wait for any one write, if there is one, and release its buffers. */
extern void writer_finish_one(void);

/*
 * Finish all writes, issue the pending writeback hints, and close the engine.
 */
extern void writer_end(void);

/* How many pins a writer may hold if only one of its kind runs at a time. */
extern int	writer_background_pins(void);

#endif							/* BULK_IO_WRITER_H */
