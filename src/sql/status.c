/*
 * status.c
 *	  SQL functions for what this installation can do.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/core.h"
#include "base/worker.h"
#include "bulk/visits.h"
#include "cleaning/cleaner.h"
#include "cleaning/early_writeback.h"
#include "cleaning/preallocator.h"
#include "deadline/state.h"
#include "engine/aio_queue.h"
#include "engine/dirty_files.h"
#include "engine/engine.h"
#include "engine/page_cache.h"
#include "engine/writeback.h"
#include "readahead/adviser.h"
#include "server/files.h"
#include "sql/rows.h"
#include "stats/history.h"
#include "write/pacer.h"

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

/* Why a feature is not active.  All zero if it is. */
typedef struct Absence
{
	const char *reason;
	bool		is_problem;		/* not if it is optional, and nobody has asked
								 * for it */
} Absence;

static Absence
problem(const char *reason)
{
	Absence		absence = {reason, true};

	return absence;
}

static Absence
optional(const char *reason)
{
	Absence		absence = {reason, false};

	return absence;
}

/* The reason, if there is one, and then what it costs. */
static const char *
at_cost(const char *reason, const char *cost)
{
	return reason != NULL ? psprintf("%s  %s", reason, cost) : NULL;
}

static Absence
while_disabled(void)
{
	return optional(extension_is_enabled() ? NULL : "bulk_io.enabled is off, so the extension only watches.");
}

/* An unpatched server is in order.  One whose patch we cannot use is not. */
static Absence
without_hooks(void)
{
	if (core_problem() == NULL)
		return optional(NULL);
	if (core_is_patched())
		return problem(psprintf("%s %s", core_problem(), CORE_PATCH_HINT));
	return optional("This needs the optional core-hook.patch.");
}

static Absence
without_stagger(void)
{
	if (core_is_stagger_patched() && core_stagger_problem() != NULL)
		return problem(psprintf("%s %s", core_stagger_problem(), STAGGER_PATCH_HINT));
	return optional(core_stagger_problem() != NULL ? "Not needed: full-page images are logged as usual." : NULL);
}

/* On a patched server it overlaps the fsyncs, however the files are opened. */
static Absence
without_libaio(void)
{
	if (core_problem() != NULL && libaio_writing_problem() != NULL)
		return optional("Not needed: the kernel writes in the background.");
	return problem(at_cost(aio_queue_problem(), "Writes and fsyncs go one at a time."));
}

static Absence
without_overlapped_sync(void)
{
	return core_problem() != NULL ? without_hooks() : problem(at_cost(aio_queue_problem(), "Files are synced one at a time."));
}

static Absence
without_readahead(void)
{
	if (core_problem() != NULL)
		return without_hooks();
	if (readahead_policy == READAHEAD_OS)
		return optional("The kernel decides.  Set bulk_io.readahead to choose another policy.");
	return problem(adviser_problem());
}

static Absence
without_write_behind(void)
{
	if (core_problem() != NULL)
		return without_hooks();
	if (!write_behind)
		return optional("Set bulk_io.write_behind to on.");
	if (settings.elevator == NULL || settings.engine == ENGINE_SINGLE)
		return optional("Nothing is combined under the elevator off or the engine single.");
	return optional(NULL);
}

static Absence
without_cleaner(void)
{
	if (cleaner_status().active)
		return optional(NULL);
	if (cleaner_mode == CLEANER_AUTO)
		return optional("It runs only beside early writeback, to keep the background writer from sending bursts.");
	if (cleaner_mode == CLEANER_OFF)
		return optional("It is off.  bulk_io_advice() says when bulk_io.cleaner would help.");
	return problem(WORKER_IS_MISSING);
}

static Absence
without_yield(void)
{
	if (!settings.yield)
		return optional("Set bulk_io.yield to on.");
	if (!enableFsync)
		return optional("With fsync off, commits do not wait for the disk.");
	if (settings.elevator == NULL)
		return optional("With bulk_io.elevator off, core writes checkpoints, and does not give way.");
	if (engine_files_are_direct() || writeback_wait_problem(false) == NULL)
		return optional(NULL);
	return problem(at_cost(writeback_wait_problem(false),
						   "The extension cannot tell what is in flight, so it cannot give way to clients; see page_cache."));
}

static Absence
without_writeback(void)
{
	if (early_writeback_objection() != NULL)
		return optional(early_writeback_objection());
	if (!worker_is_running())
		return problem(WORKER_IS_MISSING);
	return optional(!early_writeback_status().stands_aside ? NULL :
					"Clients evict the same pages so often that the kernel is left to gather them, and its bursts can be felt.  More shared_buffers would help.");
}

static const char *
describe_writeback(void)
{
	const double megabyte = 1024.0 * 1024 / BLCKSZ;
	EarlyWritebackStatus status = early_writeback_status();

	return psprintf("While there are clients, the kernel's cache goes out in pieces; up to %.0f MB so far.  The kernel would wait %.0f s%s.",
					(double) status.blocks / megabyte, status.flusher.expiry / 1000,
					isinf(status.flusher.threshold) ? "" : psprintf(", or until %.0f MB are dirty", status.flusher.threshold / megabyte));
}

static Absence
without_preallocation(void)
{
	if (preallocator_objection() != NULL)
		return optional(preallocator_objection());
	return problem(at_cost(worker_is_running() ? preallocator_problem() : WORKER_IS_MISSING, "Commits wait whenever PostgreSQL makes a WAL file itself."));
}

/* Nobody can mend a kernel that is too old, so that is no problem. */
static Absence
without_page_cache(void)
{
	const char *reason = page_cache_cachestat_problem();

	if (reason == NULL || page_cache_probe_problem() == NULL)
		return optional(NULL);
	return optional(at_cost(at_cost(reason, page_cache_probe_problem()),
							"What the kernel has yet to write is a guess, so it goes out in larger pieces, and estimates of time are rougher."));
}

static const char *
page_cache_method(void)
{
	const char *reason = page_cache_cachestat_problem();

	return reason == NULL ? "The kernel counts the pages that it has yet to write." :
		at_cost(reason, "Dirty pages are found by probing instead, which takes more CPU time while they are written.");
}

/* Walks are a problem only where the files are many. */
static Absence
without_dirty_files(void)
{
	Absence		absence;

	absence.reason = at_cost(dirty_files_problem(&absence.is_problem),
							 "Drains and estimates list the whole data directory, which takes time for each file.");
	return absence;
}

static Absence
without_checkpoints(void)
{
	if (core_problem() != NULL && !worker_is_running())
		return problem(at_cost(WORKER_IS_MISSING, "Until then core writes spread checkpoints."));
	return optional(settings.elevator != NULL ? NULL : "Set bulk_io.elevator to something other than off.");
}

static Absence
without_statistics(void)
{
	if (core_problem() == NULL || (log_checkpoints && log_min_messages <= ERROR))
		return optional(NULL);
	return problem("Set log_checkpoints to on, and let LOG messages into the log; until then core's figures are NULL, and a short checkpoint may get no row.");
}

static Absence
without_combining(void)
{
	return optional(engine_combining_problem());
}

static Absence
without_limit(Deadline deadline)
{
	if (deadline_limit(deadline) == 0)
		return optional(psprintf("No limit is set.  Set %s to a time if you need one.", deadline_setting(deadline)));
	return deadline_problem(deadline) != NULL ? problem(deadline_problem(deadline)) : while_disabled();
}

static Absence
without_shutdown_limit(void)
{
	return without_limit(DEADLINE_SHUTDOWN);
}

static Absence
without_recovery_limit(void)
{
	return without_limit(DEADLINE_RECOVERY);
}

static Absence
without_worker(void)
{
	return problem(worker_is_running() ? NULL :
				   at_cost(WORKER_IS_MISSING, "Checkpoints are as safe as ever, but nothing is done in the background."));
}

static Absence
without_bulk_work(void)
{
	if (pacer_exemption(&settings) != NULL)
		return optional(pacer_exemption(&settings));
	if (session_priority == PRIORITY_CLIENT)
		return optional("With bulk_io.priority set to client, nothing is bulk work.");
	return problem(at_cost(worker_is_running() ? visits_problem() : WORKER_IS_MISSING, "Bulk work runs at full speed."));
}

/* "absence" may be NULL, and is asked only if the library was preloaded. */
static void
emit_feature(Rows *rows, const char *feature, Absence (*absence) (void), const char *if_active)
{
	Absence		found = {0};

	if (!history_is_ready())
		found = problem(NOT_PRELOADED_HINT);
	else if (absence != NULL)
		found = absence();

	put_text(rows, feature);
	put_bool(rows, found.reason == NULL);
	put_text(rows, found.reason != NULL ? found.reason : if_active);
	put_text(rows, found.reason == NULL ? "working" : found.is_problem ? "problem" : "optional");
	rows_emit(rows);
}

/* The same for a feature that bulk_io.enabled turns off. */
static void
emit_activity(Rows *rows, const char *feature, Absence (*absence) (void), const char *if_active)
{
	emit_feature(rows, feature, history_is_ready() && !extension_is_enabled() ? while_disabled : absence, if_active);
}

/* Works without the preload, since that is one of the things that it reports. */
Datum
bulk_io_status(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);
	bool		is_hooked = core_problem() == NULL;

	emit_feature(&rows, "preload", NULL, "Version " BULK_IO_VERSION " of the library was loaded at server start.");
	emit_activity(&rows, "checkpoints", without_checkpoints,
				  is_hooked ? "The checkpointer writes through the elevator." :
				  "The worker writes spread checkpoints ahead of core, and a session its own CHECKPOINT.");
	emit_activity(&rows, "yield", without_yield, "Background writing gives way to clients.");
	emit_feature(&rows, "checkpoint_statistics", without_statistics, "Each checkpoint gets a row in bulk_io_checkpoints.");
	emit_activity(&rows, "combined_writes", without_combining,
				  psprintf("One write takes up to %d adjacent pages.", Min(BLOCKS_PER_CALL, MAX_RUN_BLOCKS)));
	emit_feature(&rows, "core_hook", without_hooks, "Checkpoints and relation flushes go through the elevator.");
	emit_activity(&rows, "libaio", without_libaio,
				  libaio_writing_problem() == NULL ? "The engines auto and libaio write asynchronously." :
				  "It overlaps fsyncs.  Writes go to the kernel's cache, and have no need of it.");
	emit_activity(&rows, "overlapped_sync", without_overlapped_sync, "The engines auto and libaio sync several files at a time.");
	emit_activity(&rows, "write_behind", without_write_behind, "This session's rings are written in runs.");
	emit_feature(&rows, "max_shutdown_time", without_shutdown_limit, "The backlog is kept small enough for a fast shutdown to end in time.");
	emit_feature(&rows, "max_recovery_time", without_recovery_limit, "Checkpoints come often enough for a recovery to end in time.");
	emit_activity(&rows, "cleaner", without_cleaner,
				  is_hooked ? "Evictions wake the cleaner." : "The cleaner polls, as the server lacks the hook that wakes it.");
	emit_activity(&rows, "readahead", without_readahead, "This session's reads follow bulk_io.readahead.");
	emit_feature(&rows, "core_stagger", without_stagger,
				 stagger_fpw ? "The server has core-stagger.patch, and bulk_io.stagger_fpw is on." :
				 "The server has core-stagger.patch; bulk_io.stagger_fpw is off.");
	emit_feature(&rows, "page_cache", without_page_cache, page_cache_method());
	emit_feature(&rows, "dirty_files", without_dirty_files, history_is_ready() ? dirty_files_describe() : NULL);
	emit_activity(&rows, "writeback", without_writeback, history_is_ready() ? describe_writeback() : NULL);
	emit_activity(&rows, "preallocate_wal", without_preallocation, !history_is_ready() ? NULL :
				  psprintf("While there are clients, WAL files are made before they are needed; " INT64_FORMAT " so far.", preallocator_files_made()));
	emit_activity(&rows, "bulk_work", without_bulk_work, "Vacuum, loads, index builds, large statements and backups give way to clients.");
	emit_feature(&rows, "stalls", without_worker, track_io_timing ? "The clients' latency and their stalls are recorded." :
				 "The clients' latency and their stalls are recorded.  The percentiles of reads need track_io_timing.");
	emit_feature(&rows, "enabled", while_disabled, "The extension writes and paces as its other settings say.");
	emit_feature(&rows, "worker", without_worker, "One process, \"bulk_io worker\", does all of the background work.");
	PG_RETURN_VOID();
}
