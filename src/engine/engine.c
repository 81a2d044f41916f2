/*
 * engine.c
 *	  Choosing an engine.
 */
#include "postgres.h"

#include "engine/engine.h"
#include "server/buffer_io.h"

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
