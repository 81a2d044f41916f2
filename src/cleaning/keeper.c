/*
 * keeper.c
 *	  The worker's tasks that keep the limits on shutdown and recovery.
 *
 * While a limit is set, a check runs several times a second.  It renews the
 * limit's estimate, and posts that with what stands in the limit's way.  The
 * thresholds for acting on it are in deadline/rules.c.
 *
 * For a recovery the check asks for checkpoints, whose schedules follow the
 * estimate.  It first asks without flags, which core may skip.  If none has
 * begun by the time the rules ask again, a primary forces one.
 *
 * For a stop it wakes a task that writes, in batches, until the estimate is low
 * enough: first what the kernel holds, since those pages have left the pool
 * already, and then the buffers that have gone longest without a change.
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

#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "base/clock.h"
#include "base/worker.h"
#include "deadline/costs.h"
#include "deadline/estimate.h"
#include "deadline/rules.h"
#include "deadline/state.h"
#include "deadline/wal_sample.h"
#include "elevator/entries.h"
#include "engine/dirty_files.h"
#include "postmaster/bgwriter.h"
#include "server/processes.h"
#include "write/drain.h"
#include "write/pipeline.h"

/* Checks are further apart under a long limit, and where they are costly. */
#define SHORTEST_PAUSE_MS 100
#define LONGEST_PAUSE_MS 1000
#define CHECKS_PER_LIMIT 50.0
#define PAUSE_PER_COST 25
#define SURVEY_PAUSE_PER_COST 100

/*
 * While the server shows no activity, a recovery's estimate lasts for this share of the
 * quiet so far, but for no more than so many times what it cost.
 */
#define QUIET_LIFE_SHARE 0.25
#define QUIET_LIFE_PER_COST 2000

/* A batch must outlast a volume's burst credit, and end before its estimate is stale. */
#define SHORTEST_BATCH_MS 250
#define LONGEST_BATCH_MS 500
#define MAX_BATCH_PAGES 16384

/* Fewer pages, unless they took long, would measure the latency of one request. */
#define PROBE_PAGES 128
#define PROBE_EVERY_MS 10000

/* A time that is off by this factor is checked again soon. */
#define SURPRISE 1.5
#define PROBE_AGAIN_MS 500

/* Enough to fill most devices, and little enough that a stop finds the queue short. */
#define KEEPERS_DEPTH 64

/* Above this share of the limit, the keeper hurries. */
#define NEAR_LIMIT 0.95

/* 200 IOPS and 20 MB/s. */
static const Terms slowest_disk = {{[DISK_REQUESTS] = 5,[DISK_FURTHER_PAGES] = 0.4}};

static const char *const events[DEADLINES] = {"a fast shutdown", "a recovery from a crash"};

/* Starts as zeroes, and again when a limit changes. */
static struct
{
	int			limits[DEADLINES];
	Backlog		backlog;
	bool		backlog_is_fresh;	/* the last check made a survey */
	Estimate	estimates[DEADLINES];
	Risk		risks[DEADLINES];
	Cadence		cadence;
	XLogRecPtr	redo;			/* of the last completed checkpoint */
	bool		has_asked;		/* for one that has not begun */
	double		probe_at;

	/* The signs of activity, as last seen. */
	double		wal;
	int64		hand;
	double		active_at;
	double		surveyed_at;
	double		may_survey_at;
	double		renew_at;		/* the estimates; 0 for at once */
}			check;

static Task checking;
static Task writing;
static Pacer pacer;
static bool has_reloaded;

/* By working_time(). */
static double batch_began;

/* The batch that is being drained, and the time's worth at which it ends. */
static Drain drain;
static double drain_enough;

/* The likely reason why the estimate is over its limit, or would be. */
static const char *
obstacle_to(Deadline deadline, const Estimate *estimate)
{
	if (!extension_is_enabled())
		return "With \"bulk_io.enabled\" off, nothing is done to keep the limit.";
	if (!rules_leave_room(deadline_limit(deadline), estimate->fixed) && estimate->unlogged > estimate->fixed / 2)
		return psprintf("Emptying the unlogged tables and indexes alone takes %.1f s.", estimate->unlogged / 1000);
	if (!rules_leave_room(deadline_limit(deadline), estimate->fixed))
		return psprintf(deadline == DEADLINE_RECOVERY ?
						"Syncing the %d files of the data directory alone takes %.1f s; set \"recovery_init_sync_method\" to \"syncfs\"." :
						"Syncing %d changed files and recycling WAL alone take %.1f s.",
						estimate->files, estimate->fixed / 1000);
	if (deadline == DEADLINE_SHUTDOWN)
		return "Pages have been dirtied faster than the disk can write them.";

	return psprintf("%s%s", estimate->costly < (estimate->total - estimate->fixed) / 2 ? "" :
					psprintf("Of that, %.1f s are for tables and databases that were dropped, truncated, created or changed.  ",
							 estimate->costly / 1000),
					RecoveryInProgress() ?
					"A standby can make no restartpoint before its primary makes a checkpoint; set the limit there too." :
					"WAL has been written faster than checkpoints can make it obsolete.");
}

/* Post the limit's state.  An alarm is counted and logged only when it is raised. */
static void
judge(Deadline deadline, double now)
{
	const Estimate *estimate = &check.estimates[deadline];
	double		limit = deadline_limit(deadline);
	DeadlineState state = {estimate->total, rules_finish_by(limit, estimate->fixed)};

	strlcpy(state.obstacle, obstacle_to(deadline, estimate), sizeof(state.obstacle));
	deadline_post(deadline, &state);

	if (!rules_judge_risk(&check.risks[deadline], now, estimate->total > limit))
		return;
	deadline_count_alarm(deadline);
	ereport(LOG,
			errmsg("%s would take longer than \"%s\"", events[deadline], deadline_setting(deadline)),
			errdetail_internal("%s", deadline_problem_in(deadline, &state)));
}

static void
request_checkpoint(int flags)
{
	/* Core's own line has no word for this cause. */
	if (log_checkpoints && !check.has_asked)
		ereport(LOG,
				errmsg("requesting a %s to keep \"%s\"", RecoveryInProgress() ? "restartpoint" : "checkpoint",
					   deadline_setting(DEADLINE_RECOVERY)),
				errdetail("A recovery from a crash would take %.1f s, and the limit is %.1f s.",
						  check.estimates[DEADLINE_RECOVERY].total / 1000, max_recovery_time / 1000.0));

	if (flags & CHECKPOINT_FORCE)
		deadline_note_force();
	RequestCheckpoint(flags);
	check.has_asked = true;
}

/*
 * Judge the limit on recovery, by a new estimate if "renews" is set, and request
 * a checkpoint if one is due.  In that order, as a checkpointer that has yet to
 * reload knows of the limit only by what we post.
 */
static void
watch_recovery(double now, bool renews)
{
	Estimate   *estimate = &check.estimates[DEADLINE_RECOVERY];
	XLogRecPtr	redo;
	TimeLineID	timeline;
	double		limit = deadline_limit(DEADLINE_RECOVERY);
	int			flags = 0;
	bool		is_running;
	bool		is_wanted;

	/*
	 * In this order, or the estimate might be from before a checkpoint that
	 * has ended.
	 */
	GetOldestRestartPoint(&redo, &timeline);
	is_running = GetRedoRecPtr() != redo && checkpointer_wait_event() != WAIT_EVENT_CHECKPOINTER_MAIN;
	if (renews || redo != check.redo)
		*estimate = estimate_recovery();
	judge(DEADLINE_RECOVERY, now);

	/* One may have come and gone between two checks. */
	if (check.cadence.began == 0 && !XLogRecPtrIsInvalid(check.redo) && redo != check.redo)
		check.cadence.began = now;
	check.redo = redo;

	check.has_asked &= check.cadence.began == 0;
	is_wanted = rules_want_checkpoint(&check.cadence, now, is_running, limit, estimate->fixed, estimate->total - estimate->copying);
	if (!extension_is_enabled())
	{
		check.has_asked = false;
		return;
	}

	/*
	 * Core skips it if nothing is new since the last one ended, however much
	 * was while that ran.
	 */
	if (check.has_asked && !RecoveryInProgress())
		flags |= CHECKPOINT_FORCE;

	/*
	 * With no elevator, only this flag takes a checkpoint off core's
	 * schedule. It does so for one that is running too.
	 */
	if (settings.elevator == NULL)
	{
		flags |= CHECKPOINT_IMMEDIATE;
		is_wanted |= checkpointer_wait_event() == WAIT_EVENT_CHECKPOINT_WRITE_DELAY &&
			rules_checkpoint_is_due(limit, estimate->fixed, estimate->total - estimate->copying);
	}
	if (is_wanted)
		request_checkpoint(flags);
}

/* By how much the estimate of a stop is above where writing begins. */
static double
shutdown_excess(void)
{
	const Estimate *estimate = &check.estimates[DEADLINE_SHUTDOWN];

	return max_shutdown_time > 0 ? estimate->total - rules_write_above(max_shutdown_time, estimate->fixed) : 0;
}

static bool
probe_is_due(Deadline deadline)
{
	const Estimate *estimate = &check.estimates[deadline];
	double		limit = deadline_limit(deadline);

	return limit > 0 && clock_ms() >= check.probe_at && estimate->fixed + model_time(&slowest_disk, &estimate->disk_work) >= limit;
}

/*
 * Bring the backlog up to date.  A few new dirty pages may not show in a
 * refresh for long, so any other activity is followed by a survey too.
 */
static void
renew_backlog(double now)
{
	if (check.active_at > check.surveyed_at && now >= check.may_survey_at)
		backlog_survey(&check.backlog);
	else if (!backlog_refresh(&check.backlog))
		return;
	check.backlog_is_fresh = true;
	check.active_at = check.surveyed_at = now;
	check.may_survey_at = now + (clock_ms() - now) * SURVEY_PAUSE_PER_COST;
}

/*
 * Has anything that the estimates depend on changed since the last call?  What
 * the kernel writes back does not show here, but can only lower them.
 */
static bool
shows_activity(double now)
{
	double		wal = wal_to_replay();
	int64		hand = pool_hand_position();

	if (wal != check.wal || hand != check.hand || check.renew_at == 0 || check.estimates[DEADLINE_RECOVERY].copying > 0)
		check.active_at = now;
	check.wal = wal;
	check.hand = hand;

	check.backlog_is_fresh = false;
	if (max_shutdown_time > 0)
		renew_backlog(now);
	return check.active_at == now;
}

static double
check_limits(void)
{
	double		now = clock_ms();
	double		pause = LONGEST_PAUSE_MS;
	double		least_pause;
	bool		is_active;
	bool		renews;

	if (!deadline_is_set())
		return UNTIL_WOKEN;

	is_active = shows_activity(now);
	least_pause = fmax((clock_ms() - now) * PAUSE_PER_COST, is_active ? SHORTEST_PAUSE_MS : WORKER_TICK_MS);
	renews = is_active || now >= check.renew_at;

	/*
	 * This is cheap, and an index build on an unlogged table shows nowhere
	 * else.
	 */
	if (max_shutdown_time > 0)
	{
		check.estimates[DEADLINE_SHUTDOWN] = estimate_shutdown(&check.backlog);
		judge(DEADLINE_SHUTDOWN, now);
	}
	if (max_recovery_time > 0)
		watch_recovery(now, renews);
	if (renews)
		check.renew_at = now + fmin((now - check.active_at) * QUIET_LIFE_SHARE, (clock_ms() - now) * QUIET_LIFE_PER_COST);

	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		if (deadline_limit(deadline) > 0)
			pause = Min(pause, deadline_limit(deadline) / CHECKS_PER_LIMIT);
	}

	if (extension_is_enabled() && (shutdown_excess() > 0 || probe_is_due(DEADLINE_SHUTDOWN) || probe_is_due(DEADLINE_RECOVERY)))
		worker_wake(&writing);
	return Max(pause, least_pause);
}

static void
reload(void)
{
	const DeadlineState none = {0};

	has_reloaded = true;
	check.renew_at = 0;
	if (check.limits[DEADLINE_SHUTDOWN] == max_shutdown_time && check.limits[DEADLINE_RECOVERY] == max_recovery_time)
		return;

	memset(&check, 0, sizeof(check));
	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		check.limits[deadline] = deadline_limit(deadline);
		if (deadline_limit(deadline) == 0)
			deadline_post(deadline, &none);
	}
}

/* A clock that stands still while we sleep or other tasks run, as the disk then runs dry. */
static double
working_time(void)
{
	return worker_clock_ms() - pacer.slept;
}

/* However long it took to prepare, a batch gets its time. */
static void
begin_batch(void)
{
	batch_began = working_time();
	worker_renew_turn();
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

	/* On a disk that has become slower, this is also how we learn of it. */
	own->stopped = worker_turn_is_over();
	if (drain_enough > 0)
	{
		if (drain.blocks == 0)
			begin_batch();

		/*
		 * The next drain starts from the top, and a blind one cannot skip
		 * what is done.
		 */
		own->stopped |= model_time(&costs.disk, &work) >= drain_enough;
		own->stopped &= drain.blocks > 0 && (!drain.is_blind || worker_is_awaited());
	}
	own->stopped |= has_reloaded;
}

static Terms
drain_batch(double worth)
{
	FileList	files = dirty_files_list();
	Terms		unknown = {0};

	memset(&drain, 0, sizeof(drain));
	if (files.tags == NULL)
		return unknown;
	drain.pacer = &pacer;
	drain.plausible = (int64) dirty_files_totals().cached_pages;
	drain_enough = worth;
	begin_batch();
	drain_files(&drain, files.tags, files.count);
	drain_enough = 0;

	dirty_files_note_drained(pacer.stopped ? (double) drain.blocks : INFINITY);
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
	double		in_pool;
	double		pages;
	double		time;
	Terms		work;
	Measurement batch;

	pacer.exemption = pacer_exemption(&settings);
	pacer.pressure = estimate->total > NEAR_LIMIT * deadline_limit(cause) ? PRESSURE_HURRIED : PRESSURE_STEADY;
	memset(pacer.pages, 0, sizeof(pacer.pages));
	pacer.stopped = has_reloaded = false;
	(void) writeback_skipped_wait();

	/* Choosing by stale ages might find no page old enough. */
	if (!check.backlog_is_fresh)
		backlog_survey(&check.backlog);
	check.backlog_is_fresh = false;
	in_pool = model_time(&costs.disk, &check.backlog.work);

	if (estimate->cached > Min(worth, in_pool))
		work = drain_batch(worth);
	else
		work = write_batch((int) Min(Max(check.backlog.pages * worth / Max(in_pool, 1), PROBE_PAGES), MAX_BATCH_PAGES), cause);
	pacer_pause(&pacer);
	time = working_time() - batch_began;
	pages = work.of[DISK_REQUESTS] + work.of[DISK_FURTHER_PAGES];

	check.probe_at = clock_ms() + PROBE_EVERY_MS;
	check.renew_at = check.may_survey_at = 0;
	if (pages < PROBE_PAGES / (Max(time, model_time(&costs.disk, &work)) < SHORTEST_BATCH_MS ? 2.0 : 16.0))
		return false;
	batch = pacer_measurement(&pacer, work, time);
	if (!writeback_skipped_wait() && fabs(log(estimate_learn_disk(&batch))) > log(SURPRISE))
		check.probe_at = clock_ms() + PROBE_AGAIN_MS;
	return true;
}

static bool
probe(Deadline deadline)
{
	check.backlog_is_fresh |= backlog_refresh(&check.backlog);
	if (check.backlog.pages < PROBE_PAGES && dirty_files_totals().cached_pages < PROBE_PAGES)
	{
		check.probe_at = clock_ms() + 4 * PROBE_AGAIN_MS;
		return false;
	}

	/* The nearer the limit, the more it matters that the measure is right. */
	return run_batch(SHORTEST_BATCH_MS * pow(Min(2 * check.estimates[deadline].total / deadline_limit(deadline), 1), 2), deadline);
}

/* One batch to a turn.  The check that follows it decides on the next. */
static double
write_if_needed(void)
{
	double		excess = shutdown_excess();
	bool		has_written = false;

	if (!extension_is_enabled())
		return UNTIL_WOKEN;

	if (excess > 0)
		has_written = run_batch(Min(Max(excess, SHORTEST_BATCH_MS), LONGEST_BATCH_MS), DEADLINE_SHUTDOWN);
	else if (probe_is_due(DEADLINE_SHUTDOWN))
		has_written = probe(DEADLINE_SHUTDOWN);
	else if (probe_is_due(DEADLINE_RECOVERY))
		has_written = probe(DEADLINE_RECOVERY);

	if (has_written)
		worker_wake(&checking);
	return UNTIL_WOKEN;
}

static void
begin_pacer(void)
{
	static const PacerSource source = {.class = CLASS_DEADLINE,.interrupts = pacer_interrupts};

	pacer.source = &source;
	pacer.max_depth = KEEPERS_DEPTH;
	pacer_begin(&pacer, "deadline", 0);
}

/* A recovery is learnt from even while no limit is set. */
static Task checking = {
	.name = "deadline check",
	.wait = WAIT_KEEPER_MAIN,
	.step = check_limits,
	.start = estimate_learn_replay,
	.reload = reload,
};

static Task writing = {
	.name = "deadline keeper",
	.span = SPAN_BATCH,
	.role = WRITES_FOR_BGWRITER,
	.step = write_if_needed,
	.start = begin_pacer,
};

WORKER_TASK(checking)
WORKER_TASK(writing)
