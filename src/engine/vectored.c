/*
 * vectored.c
 *	  Synchronous writes through the storage manager: of a run, or of a page.
 */
#include "postgres.h"

#include "engine/engine.h"

/* md.c resumes a short write, and fsyncs by itself if the queue is full. */
bool
write_run_now(Run *run)
{
	const bool	skip_fsync = false;

	smgrwritev(smgropen(run->locator, INVALID_PROC_NUMBER), run->fork, run->block,
			   (const void **) run->pages, run->count, skip_fsync);
	return true;
}

const Engine vectored_engine = {
	.name = "vectored",
	.max_run = MAX_RUN_BLOCKS,
	.start = write_run_now,
};

const Engine single_engine = {
	.name = "single",
	.max_run = 1,
	.start = write_run_now,
};
