/*
 * drain.h
 *	  Emptying the kernel's cache of what others wrote, ahead of the fsyncs.
 */
#ifndef BULK_IO_DRAIN_H
#define BULK_IO_DRAIN_H

#include "storage/sync.h"
#include "write/pacer.h"

typedef struct Drain
{
	Pacer	   *pacer;
	int64		plausible;		/* the most blocks that others are likely to
								 * have left */

	/* The rest starts as zeroes. */
	double		throttled_before;	/* the pacer's total, before the first
									 * block */
	double		share_done;		/* of the current files, for the pacer's
								 * source */
	int64		blocks;			/* sent so far */
	int64		requests;		/* that they are likely to have taken */
	bool		is_blind;		/* the kernel would not count some */
	int			unprobed_pieces;	/* to send before looking for a folio */
	int64		files_visited;
} Drain;

/*
 * Write back these files at the pacer's pace, for as long as it is binding.
 * This sleeps, and processes the interrupts of the pacer's source.  It may leave any
 * part unwritten, and the files still need their fsyncs.  A lost write raises
 * an error or a PANIC, as a failed fsync does.
 */
extern void drain_files(Drain *drain, const FileTag *tags, int count);

#endif							/* BULK_IO_DRAIN_H */
