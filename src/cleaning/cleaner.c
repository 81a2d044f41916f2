/*
 * cleaner.c
 *	  A background worker that cleans buffers just before they are evicted.
 *
 * The clock hand evicts the first buffer that is unpinned and unused, and only
 * the hand lowers usage counts.  So once a stretch ahead of it has been
 * cleaned, it holds no dirty victim until the hand has passed.  The cleaner
 * extends that stretch to the lead that cleaner_lead.c gives, and sleeps.
 *
 * It must cost the clients less than writing for themselves would.  So like
 * them it starts no writeback: an evicted page is often read and dirtied again
 * before the kernel would have written it.  While the hand moves it wakes by
 * the clock, because a session that wakes it is apt to lose its CPU to it in
 * mid-transaction.  Only from idle, or if the hand gets halfway through the
 * clean stretch, does an eviction wake it; that needs the core patch.  After a
 * stall it makes up its lead in small batches, with a rest after each.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/reserve.h"
#include "base/waits.h"
#include "base/settings.h"
#include "cleaning/background.h"
#include "cleaning/cleaner.h"
#include "cleaning/cleaner_lead.h"
#include "cleaning/keeper.h"
#include "deadline/state.h"
#include "deadline/estimate.h"
#include "pace/cached.h"
#include "postmaster/interrupt.h"
#include "server/counters.h"
#include "stats/activity.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "write/pipeline.h"

/*
 * The buffers that are scanned and ordered at a time.  A larger batch would
 * delay those that the hand reaches first.
 */
#define BATCH_BUFFERS 512
#define BATCH_REST_MS 1

/* Even with nothing to do, it must report and close dropped files. */
#define IDLE_SLEEP_MS 2000
#define REPORT_INTERVAL_MS 500

/* Victims from the free list lie anywhere, and ring the alarm for nothing. */
#define FALSE_ALARM_SLEEP_MS 10

typedef struct SharedCleaner
{
	pg_atomic_uint32 active;
	ProcNumber	worker;

	/*
	 * Wake the worker for a victim at least this far past the hand; 0 for
	 * never.
	 */
	pg_atomic_uint32 alarm_distance;
	pg_atomic_uint32 alarm_hand;

	pg_atomic_uint64 demand;
	pg_atomic_uint32 lead;
} SharedCleaner;

/* Positions count the hand's steps since start-up, over all its laps. */
typedef struct Sweep
{
	int64		hand;
	int64		cleaned_to;
	int64		sampled_hand;
	double		sampled;
	double		demand;
	int			lead;
} Sweep;

static SharedCleaner *shared;

void
cleaner_register(void)
{
	background_register("bulk_io cleaner", "bulk_io_cleaner_main");
}

void
cleaner_reserve(void)
{
	shared = reserve_memory("bulk_io cleaner", sizeof(SharedCleaner));
	if (shared == NULL)
		return;

	shared->worker = INVALID_PROC_NUMBER;
	pg_atomic_init_u32(&shared->active, false);
	pg_atomic_init_u32(&shared->alarm_distance, 0);
	pg_atomic_init_u32(&shared->alarm_hand, 0);
	pg_atomic_init_u64(&shared->demand, 0);
	pg_atomic_init_u32(&shared->lead, 0);
}

void
cleaner_note_victim(Buffer victim, bool dirty)
{
	uint32		distance;

	if (!pg_atomic_read_u32(&shared->active))
		return;
	if (dirty)
		activity_count_cleaner(CLEANER_BACKEND_WRITES, 1);

	distance = pg_atomic_read_u32(&shared->alarm_distance);
	if (distance == 0)
		return;

	/* A dirty victim means that the hand has got through the clean stretch. */
	if ((dirty || (victim - 1 + NBuffers - pg_atomic_read_u32(&shared->alarm_hand)) % NBuffers >= distance) &&
		pg_atomic_exchange_u32(&shared->alarm_distance, 0) != 0)
		SetLatch(&GetPGProcByNumber(shared->worker)->procLatch);
}

CleanerStatus
cleaner_status(void)
{
	CleanerStatus status = {false, NOT_OBSERVED, NOT_OBSERVED};

	if (pg_atomic_read_u32(&shared->active))
	{
		status.active = true;
		status.demand = (int64) pg_atomic_read_u64(&shared->demand);
		status.lead = (int) pg_atomic_read_u32(&shared->lead);
	}
	return status;
}

static void
deactivate(int code, Datum arg)
{
	pg_atomic_write_u32(&shared->active, false);
	pg_atomic_write_u32(&shared->alarm_distance, 0);
}

/*
 * Read the clock hand's position, and update the demand and the lead.  Returns
 * true if the hand has moved since the last call.
 */
static bool
observe(Sweep *sweep)
{
	int64		hand = pool_hand_position();
	bool		moved = hand != sweep->hand;
	double		now = clock_ms();

	/* The count of passes has 32 bits. */
	if (hand < sweep->hand)
		sweep->sampled_hand = sweep->cleaned_to = hand;

	if (now - sweep->sampled >= DEMAND_SAMPLE_MS)
	{
		sweep->demand = cleaner_demand(sweep->demand, hand - sweep->sampled_hand, now - sweep->sampled);
		sweep->sampled_hand = hand;
		sweep->sampled = now;
	}
	sweep->lead = cleaner_lead_for(sweep->demand, NBuffers);
	sweep->cleaned_to = Max(sweep->cleaned_to, hand);
	sweep->hand = hand;

	pg_atomic_write_u64(&shared->demand, (uint64) sweep->demand);
	pg_atomic_write_u32(&shared->lead, sweep->lead);
	return moved;
}

/*
 * Extend the clean stretch by up to "buffers", stopping at the end of a batch
 * or of the pool.  May sleep for a ceiling or for the clients.
 */
static void
clean_batch(Pipeline *pipeline, Sweep *sweep, int buffers)
{
	static BulkIOEntry entries[BATCH_BUFFERS];
	OrderCounts before = pipeline->order.counts;
	PoolScan	scan = scan_pool(DIRTY_UNUSED);

	scan.next = (int) (sweep->cleaned_to % NBuffers);
	scan.end = Min(scan.next + Min(buffers, BATCH_BUFFERS), NBuffers);
	sweep->cleaned_to += scan.end - scan.next;

	pipeline_write(pipeline, entries, pipeline_plan(pipeline, &scan, entries, BATCH_BUFFERS));
	activity_count_cleaner(CLEANER_PAGES, pipeline->order.counts.buffers - before.buffers);
	cached_note_writes();
	activity_count_cleaner(CLEANER_WRITES, pipeline->order.counts.writes - before.writes);
}

/* The background writer's part in evictions, since the last call. */
static int64
bgwriter_writes(void)
{
	static int64 seen;
	int64		before = seen;

	seen = counters_bgwriter_buffers();
	return seen - before;
}

static void
process_interrupts(void)
{
	background_interrupts();
	background_close_files();
	keeper_launch();
	if (pg_atomic_read_u32(&shared->active) && background_report(REPORT_INTERVAL_MS))
		activity_count_cleaner(CLEANER_BGWRITER_WRITES, bgwriter_writes());
}

static void
pacer_interrupts(Pacer *pacer, bool slept)
{
	process_interrupts();
	pacer->stopped = ConfigReloadPending;
}

/*
 * Sleep until there may be more to clean.  With the core patch, first set the
 * alarm by which cleaner_note_victim() wakes us.  Without it we can only poll.
 */
static void
rest(const Sweep *sweep, bool hand_moved)
{
	uint32		event = wait_event_for(WAIT_CLEANER_MAIN);
	double		interval = cleaner_poll_interval(sweep->demand, sweep->lead);

	if (core_problem() != NULL)
		sleep_on_latch(interval, event);
	else
	{
		if (!hand_moved && pool_has_free_buffers())
			pg_usleep(FALSE_ALARM_SLEEP_MS * 1000L);

		pg_atomic_write_u32(&shared->alarm_hand, sweep->hand % NBuffers);
		pg_atomic_write_membarrier_u32(&shared->alarm_distance, Max(sweep->lead / (hand_moved ? 2 : 16), 1));
		sleep_on_latch(hand_moved ? interval : IDLE_SLEEP_MS, event);
		pg_atomic_write_u32(&shared->alarm_distance, 0);
	}
	activity_count_cleaner(CLEANER_WAKEUPS, 1);
}

/*
 * Clean under the current settings until a reload is pending, which the caller
 * must then process, or the extension is turned off.  Allocates in the current
 * memory context.
 */
static void
clean_until_reload(void)
{
	static const PacerSource source = {.class = CLASS_BACKGROUND,.interrupts = pacer_interrupts};
	WriteRecord record;

	Pacer		pacer = {&source, settings.rates, engine_files_are_direct() ? pacer_exemption(&settings) : "It writes only to the kernel's cache, as clients would have."};
	Pipeline	pipeline = {.settings = settings,.pacer = &pacer,.record = &record};
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.dirt = DIRTY_UNUSED,
		.io_context = IOCONTEXT_NORMAL,
	};
	Sweep		sweep = {.hand = pool_hand_position(),.sampled = clock_ms()};
	bool		hand_moved = false;

	if (pipeline.settings.elevator == NULL)
		pipeline.settings.elevator = DEFAULT_ELEVATOR;
	record_start(&record, "cleaner", "");
	sweep.sampled_hand = sweep.hand;
	pacer_begin(&pacer, "cleaner", 0);
	pipeline_begin(&pipeline, options);
	(void) bgwriter_writes();
	pg_atomic_write_membarrier_u32(&shared->active, true);

	while (!ConfigReloadPending && extension_is_enabled())
	{
		int			missing;

		process_interrupts();
		hand_moved |= observe(&sweep);
		missing = (int) Max(sweep.hand + sweep.lead - sweep.cleaned_to, 0);

		/* Topping up by a few buffers would mean never sleeping. */
		if (missing > sweep.lead / 32)
		{
			clean_batch(&pipeline, &sweep, missing);
			if (missing > BATCH_BUFFERS && missing < sweep.lead * 3 / 4)
				sleep_on_latch(BATCH_REST_MS, wait_event_for(WAIT_CLEANER_MAIN));
		}
		else
		{
			pacer_pause(&pacer);
			rest(&sweep, hand_moved);
			hand_moved = false;
		}
	}

	pipeline_end(&pipeline);
	pacer_pause(&pacer);
	pgstat_report_stat(true);
	smgrdestroyall();
}

void
bulk_io_cleaner_main(Datum arg)
{
	MemoryContext memory = AllocSetContextCreate(TopMemoryContext, "bulk_io cleaner",
												 ALLOCSET_DEFAULT_SIZES);

	background_start(deactivate);
	shared->worker = MyProcNumber;

	/* No other process of ours sees both the start and every reload. */
	MemoryContextSwitchTo(memory);
	stray_settings_report();
	estimate_learn_replay();

	for (;;)
	{
		MemoryContextSwitchTo(memory);
		governor_publish_ceilings();
		options_publish_servers();
		if (cleaner_enabled && extension_is_enabled())
			clean_until_reload();
		else
		{
			deactivate(0, 0);

			/*
			 * First, as the wake-up that brought a reload may have brought
			 * more.
			 */
			process_interrupts();
			if (!ConfigReloadPending)
				sleep_on_latch(deadline_is_set() ? KEEPER_LAUNCH_MS : INT_MAX, wait_event_for(WAIT_CLEANER_MAIN));
		}

		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
			stray_settings_report();
		}
		MemoryContextReset(memory);
	}
}
