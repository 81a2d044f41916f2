/*
 * writer.h
 *	  Writing runs of adjacent dirty buffers.
 *
 * A process has one writer, used from writer_begin() to writer_end() under one
 * resource owner.  An error in between ends it too.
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

extern void writer_begin(const WriterOptions *options);

/*
 * Start one write of as many of the leading entries as are adjacent, dirty and
 * free.  Returns how many; 0 means that the first needs no write.  Entries are
 * not trusted: a stale or wrong one is passed over.
 */
extern int	writer_write(const BulkIOEntry *entries, int count);

/* Finish all writes.  Required before sleeping or processing interrupts. */
extern void writer_drain(void);

/* The law's units of the writes that have not finished, and waiting for any one. */
extern double writer_in_flight(void);
extern void writer_finish_one(void);

extern void writer_end(void);

/* In its place, after a shortage_attempt() that failed.  What was not written stays dirty. */
extern void writer_give_up(void);

/* Pins for a writer of whose kind there is only one. */
extern int	writer_background_pins(void);

#endif							/* BULK_IO_WRITER_H */
