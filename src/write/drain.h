/*
 * drain.h
 *	  Emptying the kernel's cache of what others wrote, in paced pieces.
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
	bool		is_routine;		/* too brief to make the governor measure anew */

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

/* How far a drain has got in one file.  All zeroes is one that has ended. */
typedef struct Walk
{
	Range		range;			/* the next to look at */
	int			stride;
	int			longest_blind_stride;
	int			end;
	bool		is_blind;
} Walk;

/*
 * Write back these files at the pacer's pace, for as long as it is binding.
 * This sleeps, and processes the interrupts of the pacer's source.  It may leave any
 * part unwritten, and the files still need their fsyncs.  A lost write raises
 * an error or a PANIC, as a failed fsync does.
 */
extern void drain_files(Drain *drain, const FileTag *tags, int count);

/*
 * The same for the blocks of one file up to "end", in a single pass that can
 * be resumed.  The second returns false if the pacer has stopped.  It leaves
 * ranges in flight.
 */
extern Walk drain_plan_walk(const Drain *drain, const FileTag *tag, int end);
extern bool drain_walk(Drain *drain, Walk *walk);

#endif							/* BULK_IO_DRAIN_H */
