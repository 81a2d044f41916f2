/*
 * vectored.c
 *	  Synchronous writes through the storage manager: of a run, or of a page.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "server/files.h"

bool
write_run_now(Run *run)
{
	files_write(run->locator, run->fork, run->block, run->pages, run->count);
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

/*
 * For servers on which we cannot write copies.  It has no start(), so the
 * writer has core write each page.  The pages are still grouped into runs for
 * the pacer and for writeback, so that the kernel can merge them.
 */
const Engine cores_engine = {
	.name = "single",
	.max_run = MAX_RUN_BLOCKS,
};
