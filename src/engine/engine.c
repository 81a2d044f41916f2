/*
 * engine.c
 *	  Choosing an engine.
 */
#include "postgres.h"

#include "engine/aio_queue.h"
#include "engine/engine.h"
#include "storage/fd.h"

static const char *const buffered_problem =
"Writes to buffered files are never asynchronous; libaio needs debug_io_direct = data.";

bool
engine_files_are_direct(void)
{
	return (io_direct_flags & IO_DIRECT_DATA) != 0;
}

const char *
engine_libaio_problem(void)
{
	const char *problem = aio_queue_problem();

	return problem != NULL || engine_files_are_direct() ? problem : buffered_problem;
}

const Engine *
engine_choose(const Settings *chosen, const char **fallback)
{
	*fallback = NULL;

	if (chosen->engine == ENGINE_SINGLE)
		return &single_engine;
	if (chosen->engine == ENGINE_VECTORED || (chosen->engine == ENGINE_AUTO && !engine_files_are_direct()))
		return &vectored_engine;

	*fallback = engine_files_are_direct() ? aio_queue_open(chosen->queue_depth) : buffered_problem;
	return *fallback == NULL ? &libaio_engine : &vectored_engine;
}
