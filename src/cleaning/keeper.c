/*
 * keeper.c
 *	  A background worker that keeps the limits on shutdown and recovery.
 *
 * It exists only while a limit is set.  Several times a second it estimates both
 * times.  For a recovery it asks for checkpoints, whose schedules follow the
 * estimate.  For a stop it writes, in batches, until the estimate is low enough:
 * first what the kernel holds, since those pages have left the pool already, and
 * then the buffers that have gone longest without a change.
 *
 * Each batch is timed until it has reached the device, and so measures the disk.
 * Clients take their share of the disk meanwhile and would not during a stop, so
 * the measure errs on the safe side.  When there is nothing to write, a small batch
 * now and then shows whether the disk has become slower; but not while even the
 * slowest disk would keep the limits.
 *
 * To core this is one more background writer.  It yields to clients, at most as a
 * hurried checkpoint does, but the limits win over the ceilings.  While
 * bulk_io.enabled is off it only estimates.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/waits.h"
#include "cleaning/background.h"
#include "cleaning/keeper.h"
#include "deadline/cache_scan.h"
#include "deadline/costs.h"
#include "deadline/check.h"
#include "elevator/entries.h"
#include "postmaster/interrupt.h"
#include "write/drain.h"
#include "write/pipeline.h"

#define RELAUNCH_MS 5000
#define REPORT_INTERVAL_MS 1000

/* A batch must outlast a volume's burst credit, and end before its estimate is stale. */
#define SHORTEST_BATCH_MS 250
#define LONGEST_BATCH_MS 500
#define MAX_BATCH_PAGES 16384

/* On a disk that has become slower, a batch is cut short so that we learn of it. */
#define BATCH_TIMEOUT_MS 1000

/* Fewer pages, unless they took long, would measure the latency of one request. */
#define PROBE_PAGES 128
#define PROBE_EVERY_MS 10000

/* A time that is off by this factor is checked again soon. */
#define SURPRISE 1.5
#define PROBE_AGAIN_MS 500

/* Enough to fill most devices, and little enough that a stop finds the queue short. */
#define KEEPERS_DEPTH 64

/* Of the limit.  Below it, the clients' tolerance is a hurried writer's, but nothing more is owed. */
#define NEAR_LIMIT 0.95
#define STEADY_PRESSURE (0.9 * PRESSURE_HURRIED)

/* 200 IOPS and 20 MB/s. */
static const Terms slowest_disk = {{[DISK_REQUESTS] = 5,[DISK_FURTHER_PAGES] = 0.4}};

static DeadlineCheck check;
static Pacer pacer;
static double probe_at;

/* When the batch began, by the clock and by working_time(). */
static double batch_began;
static double batch_began_working;
static double time_in_interrupts;

/* The batch that is being drained, and the time's worth at which it ends. */
static Drain drain;
static double drain_enough;

void
keeper_launch(void)
{
	static double allowed_at;
	static bool was_refused;
	bool		is_refused;

	if (!deadline_is_set())
	{
		allowed_at = 0;
		was_refused = false;
	}
	if (!deadline_is_set() || deadline_has_keeper() || clock_ms() < allowed_at)
		return;

	is_refused = !background_launch("bulk_io deadline keeper", "bulk_io_keeper_main");
	allowed_at = clock_ms() + (is_refused ? KEEPER_LAUNCH_MS / 2.0 : RELAUNCH_MS);
	for (Deadline deadline = 0; deadline < DEADLINES && is_refused && !was_refused; deadline++)
	{
		if (deadline_limit(deadline) == 0)
			continue;
		deadline_count_alarm(deadline);
		ereport(LOG,
				errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("\"%s\" cannot be kept without a free background worker slot", deadline_setting(deadline)),
				errhint("You might need to increase \"%s\".", "max_worker_processes"));
	}
	was_refused = is_refused;
}

static void
process_interrupts(void)
{
	background_interrupts();
	background_close_files();
	(void) background_report(REPORT_INTERVAL_MS);
	if (clock_ms() >= check.next_check)
		deadline_check(&check);
}

/* A clock that stands still while we sleep or see to other things, as the disk then runs dry. */
static double
working_time(void)
{
	return clock_ms() - pacer.slept - time_in_interrupts;
}

static void
begin_batch(void)
{
	batch_began = clock_ms();
	batch_began_working = working_time();
}

static Terms
drained_work(void)
{
	return disk_work((double) drain.blocks, (double) drain.requests);
}

static void
pacer_interrupts(Pacer *own, bool slept)
{
	Costs		costs = costs_read();
	Terms		work = drained_work();
	double		start = clock_ms();

	process_interrupts();
	time_in_interrupts += clock_ms() - start;

	own->stopped = clock_ms() - batch_began >= BATCH_TIMEOUT_MS;
	if (drain_enough > 0)
	{
		if (drain.blocks == 0)
			begin_batch();

		/*
		 * The next drain starts from the top, and a blind one cannot skip
		 * what is done.
		 */
		own->stopped |= model_time(&costs.disk, &work) >= drain_enough;
		own->stopped &= drain.blocks > 0 && !drain.is_blind;
	}
	own->stopped |= ConfigReloadPending;
}

static Terms
drain_batch(double worth)
{
	FileList	files = cache_scan_changed_files();
	Terms		unknown = {0};

	memset(&drain, 0, sizeof(drain));
	drain.pacer = &pacer;
	drain.plausible = (int64) cache_scan_read().cached_pages;
	drain_enough = worth;
	begin_batch();
	drain_files(&drain, files.tags, files.count);
	drain_enough = 0;

	cache_scan_note_drained(pacer.stopped ? (double) drain.blocks : INFINITY);
	return drain.is_blind ? unknown : drained_work();
}

static Terms
write_batch(int wanted, Deadline cause)
{
	/*
	 * Whatever checkpoint_flush_after says, a page left in the kernel's cache
	 * is no gain.
	 */
	static const int flush_after = 1;
	BulkIOEntry *entries = palloc_array(BulkIOEntry, wanted + BACKLOG_SLACK);
	int			count = backlog_choose(&check.backlog, entries, wanted);
	WriteRecord record;
	Pipeline	pipeline = {.settings = settings,.pacer = &pacer,.record = &record};
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.dirt = DIRTY_ANY,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = &flush_after,
	};
	BulkIOOrderOptions order = {MAX_RUN_BLOCKS, 1};
	int			runs = 0;

	pipeline.settings.elevator = DEFAULT_ELEVATOR;
	(void) elevator_order(DEFAULT_ELEVATOR, entries, count, order);
	for (int i = 0; i < count; i += run_length(entries + i, count - i, MAX_RUN_BLOCKS))
		runs++;

	record_start(&record, "keeper", "");
	pipeline_begin(&pipeline, options);
	begin_batch();
	pipeline_write(&pipeline, entries, count);
	pipeline_end(&pipeline);

	deadline_charge(cause, record.counts.buffers, 0);
	return disk_work((double) record.counts.buffers, (double) record.counts.buffers * runs / Max(count, 1));
}

/* Write this much time's worth of the backlog, and learn from it.  False if there was next to none. */
static bool
run_batch(double worth, Deadline cause)
{
	const Estimate *estimate = &check.estimates[cause];
	Costs		costs = costs_read();
	double		in_pool = model_time(&costs.disk, &check.backlog.work);
	double		pages;
	double		time;
	Terms		work;
	Measurement batch;

	pacer.exemption = pacer_exemption(&settings);
	pacer.pressure = estimate->total > NEAR_LIMIT * deadline_limit(cause) ? PRESSURE_HURRIED : STEADY_PRESSURE;
	pacer.stopped = false;
	memset(pacer.pages, 0, sizeof(pacer.pages));

	if (estimate->cached > Min(worth, in_pool))
		work = drain_batch(worth);
	else
		work = write_batch((int) Min(Max(check.backlog.pages * worth / Max(in_pool, 1), PROBE_PAGES), MAX_BATCH_PAGES), cause);
	pacer_pause(&pacer);
	time = working_time() - batch_began_working;
	pages = work.of[DISK_REQUESTS] + work.of[DISK_FURTHER_PAGES];

	probe_at = clock_ms() + PROBE_EVERY_MS;
	check.next_check = 0;
	if (pages < PROBE_PAGES / (Max(time, model_time(&costs.disk, &work)) < SHORTEST_BATCH_MS ? 2.0 : 16.0))
		return false;
	batch = pacer_measurement(&pacer, work, time);
	if (!writeback_skipped_wait() && fabs(log(estimate_learn_disk(&batch))) > log(SURPRISE))
		probe_at = clock_ms() + PROBE_AGAIN_MS;
	return true;
}

static bool
probe(Deadline deadline)
{
	const Estimate *estimate = &check.estimates[deadline];
	double		limit = deadline_limit(deadline);

	if (limit == 0 || clock_ms() < probe_at || estimate->fixed + model_time(&slowest_disk, &estimate->disk_work) < limit)
		return false;

	backlog_survey(&check.backlog);
	if (check.backlog.pages < PROBE_PAGES && cache_scan_read().cached_pages < PROBE_PAGES)
	{
		probe_at = clock_ms() + 4 * PROBE_AGAIN_MS;
		return false;
	}

	/* The nearer the limit, the more it matters that the measure is right. */
	return run_batch(SHORTEST_BATCH_MS * pow(Min(2 * estimate->total / limit, 1), 2), deadline);
}

static bool
shorten_shutdown(void)
{
	const Estimate *estimate = &check.estimates[DEADLINE_SHUTDOWN];
	double		excess = estimate->total - rules_write_above(max_shutdown_time, estimate->fixed);

	if (max_shutdown_time == 0 || excess <= 0)
		return false;
	return run_batch(Min(Max(excess, SHORTEST_BATCH_MS), LONGEST_BATCH_MS), DEADLINE_SHUTDOWN);
}

static void
reload(void)
{
	int			shutdown = max_shutdown_time;
	int			recovery = max_recovery_time;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	if (max_shutdown_time == shutdown && max_recovery_time == recovery)
		return;
	memset(&check, 0, sizeof(check));
	probe_at = 0;
}

static void
on_exit_leave(int code, Datum arg)
{
	deadline_keeper_leaves();
}

void
bulk_io_keeper_main(Datum arg)
{
	static const PacerSource source = {.class = CLASS_DEADLINE,.interrupts = pacer_interrupts};
	MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "bulk_io keeper", ALLOCSET_DEFAULT_SIZES);

	background_start(on_exit_leave);
	if (!deadline_keeper_arrives())
		return;
	pacer.source = &source;
	pacer.max_depth = KEEPERS_DEPTH;
	pacer_begin(&pacer, "deadline", 0);

	while (deadline_is_set())
	{
		MemoryContextSwitchTo(memory);
		process_interrupts();
		if (!extension_is_enabled() || !(shorten_shutdown() || probe(DEADLINE_SHUTDOWN) || probe(DEADLINE_RECOVERY)))
			sleep_on_latch(Max(check.next_check - clock_ms() + 1, 10), wait_event_for(WAIT_KEEPER_MAIN));
		if (ConfigReloadPending)
			reload();
		MemoryContextReset(memory);
	}
}
