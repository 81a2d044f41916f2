/*
 * bulk_io_elevator.c
 *	  Start-up and wiring.  src/README.md describes the parts.
 *
 * The library works in one of two ways, chosen once in _PG_init().  If the
 * server has a usable core-hook.patch, core calls us from its checkpoints,
 * relation flushes, evictions and reads.  Otherwise the worker and a hook on
 * the CHECKPOINT command write ahead of the checkpointer, and we learn of
 * core's part from its log lines.  The worker is registered in both cases.
 *
 * Start-up has three steps.  _PG_init() installs the hooks and defines the
 * settings.  When core asks for the sizes of shared memory, every library has
 * been loaded, so only then do we collect the elevators and check the
 * configured one.  Last, core hands out the memory, and it repeats that step
 * after a crash.
 */
#include "postgres.h"

#include "base/core.h"
#include "base/waits.h"
#include "base/worker.h"
#include "bulk/visits.h"
#include "bulk/work.h"
#include "checkpoint/command.h"
#include "checkpoint/core_log.h"
#include "checkpoint/hooked.h"
#include "checkpoint/job.h"
#include "checkpoint/tracker.h"
#include "checkpoint/request.h"
#include "checkpoint/stagger.h"
#include "cleaning/cleaner.h"
#include "cleaning/flush.h"
#include "cleaning/ring.h"
#include "deadline/costly.h"
#include "deadline/costs.h"
#include "deadline/replay.h"
#include "engine/aio_queue.h"
#include "engine/devices.h"
#include "engine/dirty_files.h"
#include "engine/wal_file.h"
#include "engine/writeback.h"
#include "pace/clients.h"
#include "pace/governor.h"
#include "readahead/adviser.h"
#include "stats/activity.h"
#include "stats/history.h"
#include "stats/latency.h"
#include "stats/progress.h"
#include "stats/wait_counts.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"

PG_MODULE_MAGIC_EXT(.name = "bulk_io_elevator",.version = BULK_IO_VERSION);

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;

/*
 * Called once to request shared memory, and again to set it up; see
 * base/reserve.h.
 */
static void
reserve_all(void)
{
	/* First, as costs_reserve() tells it what was saved. */
	governor_reserve();

	activity_reserve();
	aio_queue_reserve();
	clients_reserve();
	costly_reserve();
	costs_reserve();
	devices_reserve();
	dirty_files_reserve();
	history_reserve();
	interval_reserve();
	latency_reserve();
	progress_reserve();
	request_reserve();
	settings_reserve();
	visits_reserve();
	wait_counts_reserve();
	worker_reserve();
	writeback_reserve();
	if (core_problem() == NULL)
		checkpoint_reserve();
	else
		tracker_reserve();
}

static void
on_shmem_request(void)
{
	if (next_shmem_request_hook != NULL)
		next_shmem_request_hook();

	/* The first moment at which every library has been loaded. */
	registry_init();
	settings_check_elevator();
	core_log_install_hook();
	reserve_all();
}

static void
on_shmem_startup(void)
{
	if (next_shmem_startup_hook != NULL)
		next_shmem_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	reserve_all();
	LWLockRelease(AddinShmemInitLock);
	waits_register();
}

/*
 * Core passes no relations for a checkpoint, and "count" is then the number of
 * buffers that it has marked.  Otherwise it is about to flush "count"
 * relations.
 */
static bool
on_bulk_io(SMgrRelation *relations, int count, int flags)
{
	if (relations == NULL)
		return checkpoint_write(count, flags);

	flush_for_core(relations, count);
	return false;
}

static void
on_victim(Buffer victim, bool dirty, BufferAccessStrategy strategy, bool from_ring)
{
	dirty_files_note_writes();
	if (!from_ring)
		cleaner_note_victim(victim, dirty);
	else if (dirty)
		ring_write_behind(victim, strategy);
}

static void
on_read(const ReadBuffersOperation *operation, BlockNumber first, int count)
{
	clients_note_read();
	adviser_before_read(operation, first, count);
}

/* No other process of ours sees both the start and every reload. */
static void
on_worker_reload(void)
{
	stray_settings_report();
	governor_publish_ceilings();
	options_publish_servers();
}

static Task reloading = {.name = "settings",.reload = on_worker_reload};

WORKER_TASK(reloading)

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
	{
		ereport(WARNING,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(NOT_PRELOADED_MESSAGE),
				errhint(NOT_PRELOADED_HINT));
		return;
	}

	ereport(LOG, errmsg("loading bulk_io_elevator %s", BULK_IO_VERSION));

	if (core_connect())
	{
		*core.write_hook = on_bulk_io;
		*core.sync_hook = checkpoint_sync;
		*core.synced_hook = checkpoint_file_synced;
		*core.done_hook = checkpoint_done;
		*core.victim_hook = on_victim;
		*core.read_hook = on_read;
		*core.request_hook = request_add_ticket;
	}
	else
	{
		if (core_is_patched())
			ereport(WARNING,
					errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("bulk_io_elevator will work as on an unpatched server"),
					errdetail_internal("%s", core_problem()),
					errhint(CORE_PATCH_HINT));
	}

	if (core_stagger_problem() == NULL)
		*core.stagger_hook = stagger_decide;

	aio_queue_init();
	dirty_files_init();
	writeback_init();
	wal_file_init();
	writer_init();
	job_init();
	limit_assign_hook = replay_follow_limits;
	settings_define();
	command_install_hook();
	clients_install_hooks();
	costly_install_hooks();
	work_install_hooks();
	worker_register();

	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = on_shmem_request;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = on_shmem_startup;
}
