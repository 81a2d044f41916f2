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
	IOContext	io_context;
	const int  *flush_after;	/* the setting that governs writeback, or NULL */
	Histogram  *latency;		/* or NULL */
} WriterOptions;

/*
 * Begin writing with an engine that is open.  Once this has returned, the
 * writer closes the engine when it ends, even by an error.  If this itself
 * fails, as it can for want of memory, closing is left to the caller.
 */
extern void writer_begin(const WriterOptions *options);

/*
 * Start one write of as many of the leading entries as are adjacent, dirty and
 * not busy.  Returns how many; 0 means that the first needs no write.  Entries
 * are not trusted: a stale or wrong one is passed over.
 *
 * This may wait for earlier writes, for the first buffer's content lock and
 * I/O, and for a WAL flush.  With an asynchronous engine the buffers stay held
 * after it returns.  After an error, those not yet written stay dirty, and are
 * held until the caller's resource owner is released or writer_give_up() is
 * called.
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

/*
 * Call this instead of writer_end() after a shortage_attempt() has failed,
 * under the resource owner in which the writer began.  It waits for the writes
 * in flight and releases all buffers; those not completed stay dirty.  It is
 * safe to call with no writer active.
 */
extern void writer_give_up(void);

/* How many pins a writer may hold if only one of its kind runs at a time. */
extern int	writer_background_pins(void);

#endif							/* BULK_IO_WRITER_H */
