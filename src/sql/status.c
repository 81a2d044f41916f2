/*
 * status.c
 *	  SQL functions for what this installation can do.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/core.h"
#include "checkpoint/ledger.h"
#include "cleaning/cleaner.h"
#include "deadline/board.h"
#include "engine/aio_queue.h"
#include "engine/engine.h"
#include "readahead/adviser.h"
#include "server/files.h"
#include "sql/rows.h"
#include "stats/history.h"

PG_FUNCTION_INFO_V1(bulk_io_elevators);
PG_FUNCTION_INFO_V1(bulk_io_status);

Datum
bulk_io_elevators(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	ListCell   *cell;

	require_preload();
	foreach(cell, registry_list())
	{
		const BulkIOElevator *elevator = lfirst(cell);

		put_text(&rows, elevator->name);
		put_text(&rows, elevator->description);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}

static void
emit_feature(Rows *rows, const char *feature, const char *problem, const char *otherwise)
{
	put_text(rows, feature);
	put_bool(rows, problem == NULL);
	put_text(rows, problem != NULL ? problem : otherwise);
	rows_emit(rows);
}

static const char *
cleaner_problem(void)
{
	if (cleaner_status().active)
		return NULL;
	if (!cleaner_enabled)
		return "Set bulk_io.cleaner to on, and reload.";
	return "Its worker is not running; see the server log, and leave it one of max_worker_processes.";
}

static const char *
write_behind_problem(void)
{
	if (!write_behind)
		return "Set bulk_io.write_behind to on.";
	if (settings.elevator == NULL || settings.engine == ENGINE_SINGLE)
		return "Nothing is combined under the elevator off or the engine single.";
	return NULL;
}

static const char *
readahead_problem(void)
{
	if (adviser_problem() == NULL && readahead_policy == READAHEAD_OS)
		return "Set bulk_io.readahead to a policy other than os.";
	return adviser_problem();
}

static const char *
yield_problem(void)
{
	if (!settings.yield)
		return "Set bulk_io.yield to on.";
	return enableFsync ? NULL : "With fsync off, commits do not wait for the disk.";
}

static const char *
checkpoints_problem(void)
{
	if (core_problem() != NULL && !ledger_has_worker())
		return "The worker is not running, so core writes spread checkpoints; see the server log, and leave it one of max_worker_processes.";
	return settings.elevator != NULL ? NULL : "Set bulk_io.elevator to something other than off.";
}

static const char *
statistics_problem(void)
{
	if (core_problem() == NULL || (log_checkpoints && log_min_messages <= ERROR))
		return NULL;
	return "Set log_checkpoints to on, and let LOG messages into the log; until then core's figures are NULL, and a short checkpoint may get no row.";
}

static const char *
stagger_problem(void)
{
	if (core_stagger_problem() == NULL)
		return NULL;
	return psprintf("%s %s", core_stagger_problem(), STAGGER_PATCH_HINT);
}

static const char *
deadline_problem(Deadline deadline)
{
	if (deadline_limit(deadline) == 0)
		return psprintf("Set %s to a time, and reload.", deadline_setting(deadline));
	return board_problem(deadline);
}

/* Works without the preload, since that is one of the things that it reports. */
Datum
bulk_io_status(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	const char *unloaded = history_is_ready() ? NULL : NOT_PRELOADED_HINT;
	const char *unhooked = unloaded;

	if (unloaded == NULL && core_problem() != NULL)
		unhooked = psprintf("%s %s", core_problem(), CORE_PATCH_HINT);

	emit_feature(&rows, "preload", unloaded, "The library was loaded at server start.");
	emit_feature(&rows, "core_hook", unhooked,
				 "Checkpoints and relation flushes go through the elevator.");
	emit_feature(&rows, "core_stagger", unloaded ? unloaded : stagger_problem(),
				 stagger_fpw ? "The server has core-stagger.patch, and bulk_io.stagger_fpw is on." :
				 "The server has core-stagger.patch; bulk_io.stagger_fpw is off.");
	emit_feature(&rows, "libaio", unloaded ? unloaded : engine_libaio_problem(),
				 "The engines auto and libaio write asynchronously.");
	emit_feature(&rows, "overlapped_sync", unhooked ? unhooked : aio_queue_problem(),
				 "The engines auto and libaio sync several files at a time.");
	emit_feature(&rows, "readahead", unhooked ? unhooked : readahead_problem(),
				 "This session's reads follow bulk_io.readahead.");
	emit_feature(&rows, "write_behind", unhooked ? unhooked : write_behind_problem(),
				 "This session's rings are written in runs.");
	emit_feature(&rows, "cleaner", unloaded ? unloaded : cleaner_problem(),
				 unhooked ? "The cleaner polls, as the server lacks the hook that wakes it." :
				 "Evictions wake the cleaner.");
	emit_feature(&rows, "yield", unloaded ? unloaded : yield_problem(), "Background writing gives way to clients.");
	emit_feature(&rows, "checkpoints", unloaded ? unloaded : checkpoints_problem(),
				 unhooked ? "A worker writes spread checkpoints ahead of core, and a session its own CHECKPOINT." :
				 "The checkpointer writes through the elevator.");
	emit_feature(&rows, "checkpoint_statistics", unloaded ? unloaded : statistics_problem(),
				 "Each checkpoint gets a row in bulk_io_checkpoints.");
	emit_feature(&rows, "combined_writes", unloaded ? unloaded : engine_combining_problem(),
				 psprintf("One write takes up to %d adjacent pages.", Min(BLOCKS_PER_CALL, MAX_RUN_BLOCKS)));
	emit_feature(&rows, "max_shutdown_time", unloaded ? unloaded : deadline_problem(DEADLINE_SHUTDOWN),
				 "The backlog is kept small enough for a fast shutdown to end in time.");
	emit_feature(&rows, "max_recovery_time", unloaded ? unloaded : deadline_problem(DEADLINE_RECOVERY),
				 "Checkpoints come often enough for a recovery to end in time.");
	PG_RETURN_VOID();
}
