/*
 * engine.c
 *	  Choosing an engine.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "server/buffer_io.h"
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

/*
 * The engine for each value of the setting.  "auto" uses libaio for whatever
 * that can do on this server.  Where its writes do not apply, "auto" uses
 * vectored ones and reports no fallback.
 */
static const Engine *const engines[] = {
	[ENGINE_AUTO] = &libaio_engine,
	[ENGINE_SINGLE] = &single_engine,
	[ENGINE_VECTORED] = &vectored_engine,
	[ENGINE_LIBAIO] = &libaio_engine,
};

bool
engine_files_are_direct(void)
{
	return (io_direct_flags & IO_DIRECT_DATA) != 0;
}

const char *
engine_combining_problem(void)
{
	return CAN_WRITE_COPIES ? NULL : "Before PostgreSQL 17, each page is written by itself.";
}

const Engine *
engine_open(const Settings *chosen, const char **fallback)
{
	const Engine *engine = engines[chosen->engine];

	*fallback = NULL;
	if (!CAN_WRITE_COPIES)
	{
		if (chosen->engine != ENGINE_AUTO && chosen->engine != ENGINE_SINGLE)
			*fallback = engine_combining_problem();
		return &cores_engine;
	}

	if (chosen->engine == ENGINE_AUTO && libaio_writing_problem() != NULL)
		return &vectored_engine;
	if (engine->open != NULL)
		*fallback = engine->open(chosen->queue_depth);
	return *fallback == NULL ? engine : &vectored_engine;
}

void
engine_close(const Engine *engine)
{
	if (engine->close != NULL)
		engine->close();
}

const Engine *
engine_for_syncs(const Settings *chosen)
{
	const Engine *engine = engines[chosen->engine];

	return engine->sync != NULL ? engine : NULL;
}
