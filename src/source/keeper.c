/*
 * keeper.c
 *	  A background worker that keeps the limits on shutdown and recovery.
 *
 * It exists only while a limit is set.  Several times a second it estimates both
 * times.  For a recovery it asks for checkpoints, whose timetables follow the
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
 * hurried checkpoint does, but the limits win over the ceilings.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/waits.h"
#include "deadline/census.h"
#include "deadline/costs.h"
#include "deadline/lookout.h"
#include "elevator/entries.h"
#include "postmaster/bgwriter.h"
#include "postmaster/interrupt.h"
#include "source/background.h"
#include "source/keeper.h"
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

static Lookout lookout;
static Pacer pacer;
static double probe_at;

static double batch_began;

/* The batch that is being drained, and the time's worth at which it ends. */
static Drain drain;
static double drain_enough;

void
keeper_launch(void)
{
	static double allowed_at;

	if (!deadline_is_set())
		allowed_at = 0;
	else if (!board_has_keeper() && clock_ms() >= allowed_at)
		allowed_at = clock_ms() + (background_launch("bulk_io deadline keeper", "bulk_io_keeper_main") ? RELAUNCH_MS : 0);
}

static void
do_chores(void)
{
	static double reported;

	background_chores();
	if (FirstCallSinceLastCheckpoint())
		smgrdestroyall();

	/* Core's own rate limit goes by transactions, and we run none. */
	if (clock_ms() - reported >= REPORT_INTERVAL_MS)
	{
		pgstat_report_stat(true);
		reported = clock_ms();
	}
	if (clock_ms() >= lookout.next_look)
		lookout_look(&lookout);
}

static Terms
drained_work(void)
{
	return disk_work((double) drain.blocks, (double) drain.requests);
}

static void
pacer_chores(Pacer *own, bool slept)
{
	Costs		costs = costs_read();
	Terms		work = drained_work();

	do_chores();

	own->stopped = clock_ms() - batch_began >= BATCH_TIMEOUT_MS;
	if (drain_enough > 0)
	{
		/* The next drain starts from the top, and a blind one cannot skip what is done. */
		own->stopped |= model_time(&costs.disk, &work) >= drain_enough;
		own->stopped &= drain.blocks > 0 && !drain.is_blind;
	}
	own->stopped |= ConfigReloadPending;
}

static Terms
drain_batch(double worth)
{
	FileList	files = census_changed_files();
	Terms		unknown = {0};

	drain = (Drain)
	{
		.pacer = &pacer,.plausible = PG_INT64_MAX
	};
	drain_enough = worth;
	for (int first = 0; first < files.count; first += DRAIN_MAX_FILES)
		drain_files(&drain, files.tags + first, Min(files.count - first, DRAIN_MAX_FILES));
	drain_enough = 0;

	census_note_drained(pacer.stopped ? (double) drain.blocks : INFINITY);
	return drain.is_blind ? unknown : drained_work();
}

static Terms
write_batch(int wanted, Deadline cause)
{
	/* Whatever checkpoint_flush_after says, a page left in the kernel's cache is no gain. */
	static const int flush_after = 1;
	BulkIOEntry *entries = palloc_array(BulkIOEntry, wanted + BACKLOG_SLACK);
	int			count = backlog_choose(&lookout.backlog, entries, wanted);
	WriteRecord record;
	Pipeline	pipeline = {.settings = settings,.pacer = &pacer,.record = &record};
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.dirt = DIRTY_ANY,
		.io_context = IOCONTEXT_NORMAL,
		.flush_after = &flush_after,
	};
	int			runs = 0;

	pipeline.settings.elevator = DEFAULT_ELEVATOR;
	(void) elevator_order(DEFAULT_ELEVATOR, entries, count, (BulkIOOrderOptions) {MAX_RUN_BLOCKS, 1});
	for (int i = 0; i < count; i += run_length(entries + i, count - i, MAX_RUN_BLOCKS))
		runs++;

	record_start(&record, "keeper", "");
	pipeline_begin(&pipeline, options);
	pipeline_write(&pipeline, entries, count);
	pipeline_end(&pipeline);

	board_charge(cause, (Price) {.buffers = record.counts.buffers});
	return disk_work((double) record.counts.buffers, (double) record.counts.buffers * runs / Max(count, 1));
}

/* Write this much time's worth of the backlog, and learn from it.  False if there was next to none. */
static bool
run_batch(double worth, Deadline cause)
{
	const Estimate *estimate = &lookout.estimates[cause];
	Costs		costs = costs_read();
	double		in_pool;
	double		time;
	Terms		work;

	backlog_survey(&lookout.backlog);
	in_pool = model_time(&costs.disk, &lookout.backlog.work);
	pacer.yields = settings.yield && enableFsync;
	pacer.pressure = estimate->total > NEAR_LIMIT * deadline_limit(cause) ? PRESSURE_HURRIED : STEADY_PRESSURE;
	pacer.stopped = false;

	/* While it sleeps, the disk has nothing of ours to do. */
	batch_began = clock_ms();
	time = batch_began - pacer.slept;
	if (estimate->cached > Min(worth, in_pool))
		work = drain_batch(worth);
	else
		work = write_batch((int) Min(Max(lookout.backlog.pages * worth / Max(in_pool, 1), PROBE_PAGES), MAX_BATCH_PAGES), cause);
	time = clock_ms() - pacer.slept - time;

	probe_at = clock_ms() + PROBE_EVERY_MS;
	lookout.next_look = 0;
	if (work.of[DISK_REQUESTS] + work.of[DISK_FURTHER_PAGES] < (time < SHORTEST_BATCH_MS ? PROBE_PAGES / 2 : PROBE_PAGES / 16))
	{
		probe_at = clock_ms() + PROBE_AGAIN_MS;
		return false;
	}
	if (fabs(log(estimate_learn_disk(&work, time))) > log(SURPRISE))
		probe_at = clock_ms() + PROBE_AGAIN_MS;
	return true;
}

/* The nearer the limit, the more it matters that the measure is right. */
static bool
probe(Deadline deadline)
{
	const Estimate *estimate = &lookout.estimates[deadline];
	double		limit = deadline_limit(deadline);

	if (limit == 0 || clock_ms() < probe_at || estimate->fixed + model_time(&slowest_disk, &estimate->disk_work) < limit)
		return false;
	return run_batch(SHORTEST_BATCH_MS * pow(Min(2 * estimate->total / limit, 1), 2), deadline);
}

static bool
shorten_shutdown(void)
{
	const Estimate *estimate = &lookout.estimates[DEADLINE_SHUTDOWN];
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
	memset(&lookout, 0, sizeof(lookout));
	probe_at = 0;
}

static void
on_exit_leave(int code, Datum arg)
{
	board_keeper_leaves();
}

void
bulk_io_keeper_main(Datum arg)
{
	static const PacerSource source = {.chores = pacer_chores};
	MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "bulk_io keeper", ALLOCSET_DEFAULT_SIZES);

	background_start(on_exit_leave);
	if (!board_keeper_arrives())
		return;
	pacer.source = &source;
	pacer.max_depth = KEEPERS_DEPTH;
	pacer_begin(&pacer, 0);

	while (deadline_is_set())
	{
		MemoryContextSwitchTo(memory);
		do_chores();
		if (!shorten_shutdown() && !probe(DEADLINE_SHUTDOWN) && !probe(DEADLINE_RECOVERY))
			sleep_on_latch(Max(lookout.next_look - clock_ms() + 1, 10), wait_event_for(WAIT_KEEPER_MAIN));
		if (ConfigReloadPending)
			reload();
		MemoryContextReset(memory);
	}
}
