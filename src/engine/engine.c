/*
 * engine.c
 *	  Choosing an engine.
 */
#include "postgres.h"

#include "engine/aio_queue.h"
#include "engine/engine.h"
#include "server/files.h"
#include "server/holding.h"

static const char *const buffered_problem =
"Writes to buffered files are never asynchronous; libaio needs debug_io_direct = data.";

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

static const char *
version_problem(void)
{
	return FILES_LEND_DESCRIPTORS ? NULL : "Asynchronous writes need PostgreSQL 18.";
}

const char *
engine_libaio_problem(void)
{
	const char *problem = version_problem() != NULL ? version_problem() : aio_queue_problem();

	return problem != NULL || engine_files_are_direct() ? problem : buffered_problem;
}

const Engine *
engine_choose(const Settings *chosen, const char **fallback)
{
	*fallback = NULL;

	if (!CAN_WRITE_COPIES)
	{
		if (chosen->engine != ENGINE_AUTO && chosen->engine != ENGINE_SINGLE)
			*fallback = engine_combining_problem();
		return &cores_engine;
	}

	if (chosen->engine == ENGINE_SINGLE)
		return &single_engine;
	if (chosen->engine == ENGINE_VECTORED ||
		(chosen->engine == ENGINE_AUTO && (!engine_files_are_direct() || version_problem() != NULL)))
		return &vectored_engine;

	*fallback = version_problem();
	if (*fallback == NULL)
		*fallback = engine_files_are_direct() ? aio_queue_open(chosen->queue_depth) : buffered_problem;
	return *fallback == NULL ? &libaio_engine : &vectored_engine;
}
