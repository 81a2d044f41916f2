/*
 * cleaner.c
 *	  The worker's tasks that clean buffers just before they are evicted.
 *
 * The clock hand evicts the first buffer that is unpinned and unused, and only
 * the hand lowers usage counts.  So once a stretch ahead of it has been
 * cleaned, it holds no dirty victim until the hand has passed.  The cleaner
 * extends that stretch to the lead that cleaner.h gives, and sleeps.
 *
 * Core's background writer does the same, but then starts the writeback of 64
 * scattered pages at once, which on a cloud volume takes 20 ms.  So by default
 * the cleaner runs while early writeback does, to get to those pages first.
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
#include "base/worker.h"
#include "cleaning/cleaner.h"
#include "cleaning/early_writeback.h"
#include "engine/dirty_files.h"
#include "postmaster/bgwriter.h"
#include "stats/activity.h"
#include "write/pipeline.h"

/*
 * The buffers that are scanned and ordered at a time.  A larger batch would
 * delay those that the hand reaches first.
 */
#define BATCH_BUFFERS 512
#define BATCH_REST_MS 1

/* After a turn in which a ceiling or the clients let nothing through. */
#define HELD_BACK_REST_MS 20

#define IDLE_SLEEP_MS 2000
#define UNWANTED_SLEEP_MS 500

/* Victims from the free list lie anywhere, and ring the alarm for nothing. */
#define FALSE_ALARM_SLEEP_MS 10

typedef struct SharedCleaner
{
	pg_atomic_uint32 active;

	/*
	 * Wake the cleaner for a victim at least this far past the hand; 0 for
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
	bool		has_moved;		/* since the last rest */
	bool		is_resting;
	bool		is_deaf;		/* to false alarms, during this rest */
} Sweep;

static SharedCleaner *shared;
static Task watching;
static Task cleaning;

static Sweep sweep;
static Pacer pacer;
static Settings chosen;
static bool settings_are_stale;
static int64 bgwriter_seen;

static void
init_shared(void *memory)
{
	shared = memory;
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
		worker_wake(&watching);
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
deactivate(void)
{
	pg_atomic_write_u32(&shared->active, false);
	pg_atomic_write_u32(&shared->alarm_distance, 0);
}

static void
activate(void)
{
	int64		hand = pool_hand_position();

	sweep = (Sweep)
	{
		.hand = hand,.sampled_hand = hand,.sampled = clock_ms()
	};
	bgwriter_seen = counters_bgwriter_buffers();
	pg_atomic_write_membarrier_u32(&shared->active, true);
}

/* Does the background writer hand the device its pages, many at a time? */
static bool
bgwriter_sends_bursts(void)
{
	return bgwriter_lru_maxpages > 0 && bgwriter_flush_after > 0;
}

static bool
is_wanted(void)
{
	if (cleaner_mode == CLEANER_AUTO)
		return extension_is_enabled() && bgwriter_sends_bursts() && early_writeback_is_active();
	return cleaner_mode == CLEANER_ON && extension_is_enabled();
}

/* Far enough to leave the background writer nothing, with two of its rounds to spare. */
static double
lead_time(void)
{
	return bgwriter_sends_bursts() ? Max(BgWriterDelay * (bgwriter_lru_multiplier + 2), CLEANER_LEAD_MS) : CLEANER_LEAD_MS;
}

/*
 * Read the clock hand's position, and update the demand and the lead.  Returns
 * by how many buffers the clean stretch is to be extended.
 */
static int
observe(void)
{
	int64		hand = pool_hand_position();
	int64		bgwriter = counters_bgwriter_buffers();
	double		now = clock_ms();
	int			missing;

	/* The count of passes has 32 bits. */
	if (hand < sweep.hand)
		sweep.sampled_hand = sweep.cleaned_to = hand;

	if (now - sweep.sampled >= DEMAND_SAMPLE_MS)
	{
		sweep.demand = cleaner_demand(sweep.demand, hand - sweep.sampled_hand, now - sweep.sampled);
		sweep.sampled_hand = hand;
		sweep.sampled = now;
	}
	sweep.lead = cleaner_lead_for(sweep.demand, lead_time(), NBuffers);
	sweep.cleaned_to = Max(sweep.cleaned_to, hand);
	sweep.has_moved |= hand != sweep.hand;
	sweep.hand = hand;

	pg_atomic_write_u64(&shared->demand, (uint64) sweep.demand);
	pg_atomic_write_u32(&shared->lead, sweep.lead);
	activity_count_cleaner(CLEANER_BGWRITER_WRITES, bgwriter - bgwriter_seen);
	bgwriter_seen = bgwriter;

	/* Topping up by a few buffers would mean never sleeping. */
	missing = (int) (hand + sweep.lead - sweep.cleaned_to);
	return missing > sweep.lead / 32 ? missing : 0;
}

/*
 * How long until there may be more to clean.  With the core patch, this sets
 * the alarm by which cleaner_note_victim() wakes us.  Without it we can only
 * poll.
 */
static double
rest(void)
{
	double		interval = cleaner_poll_interval(sweep.demand, sweep.lead);
	bool		has_moved = sweep.has_moved;

	sweep.is_deaf = core_problem() == NULL && !sweep.is_deaf && !has_moved && pool_has_free_buffers();
	if (sweep.is_deaf)
		return FALSE_ALARM_SLEEP_MS;

	sweep.has_moved = false;
	sweep.is_resting = true;
	if (core_problem() != NULL)
		return interval;

	pg_atomic_write_u32(&shared->alarm_hand, sweep.hand % NBuffers);
	pg_atomic_write_membarrier_u32(&shared->alarm_distance, Max(sweep.lead / (has_moved ? 2 : 16), 1));
	return has_moved ? interval : IDLE_SLEEP_MS;
}

static double
watch_hand(void)
{
	if (!is_wanted())
	{
		deactivate();
		return cleaner_mode == CLEANER_AUTO ? UNWANTED_SLEEP_MS : UNTIL_WOKEN;
	}
	if (!pg_atomic_read_u32(&shared->active))
		activate();

	pg_atomic_write_u32(&shared->alarm_distance, 0);
	activity_count_cleaner(CLEANER_WAKEUPS, sweep.is_resting);
	sweep.is_resting = false;
	if (observe() == 0)
		return rest();
	worker_wake(&cleaning);
	return UNTIL_WOKEN;
}

static void
pacer_interrupts(Pacer *own, bool slept)
{
	own->stopped = settings_are_stale || worker_turn_is_over();
}

static void
note_reload(void)
{
	settings_are_stale = true;
}

static void
follow_settings(void)
{
	static const PacerSource source = {.class = CLASS_BACKGROUND,.interrupts = pacer_interrupts};

	chosen = settings;
	if (chosen.elevator == NULL)
		chosen.elevator = DEFAULT_ELEVATOR;

	pacer_pause(&pacer);
	pacer = (Pacer)
	{
		&source, settings.rates, pacer_exemption(&settings)
	};
	if (!engine_files_are_direct())
		pacer.exemption = "It writes only to the kernel's cache, as clients would have.";
	pacer_begin(&pacer, "cleaner", 0);
	settings_are_stale = false;
}

/*
 * Extend the clean stretch by up to "buffers", stopping at the end of a batch
 * or of the pool, and return how many pages that wrote.  If the turn is over
 * first, the stretch stays as it was, and the next batch finds what is left.
 */
static int64
clean_batch(int buffers)
{
	static BulkIOEntry entries[BATCH_BUFFERS];
	WriteRecord record;
	Pipeline	pipeline = {.settings = chosen,.pacer = &pacer,.record = &record};
	WriterOptions options = {
		.max_pins = writer_background_pins(),
		.dirt = DIRTY_UNUSED,
		.io_context = IOCONTEXT_NORMAL,
	};
	PoolScan	scan = scan_pool(DIRTY_UNUSED);
	int64		from = sweep.cleaned_to;
	int			length = Min(Min(buffers, BATCH_BUFFERS), NBuffers - (int) (from % NBuffers));

	scan.next = (int) (from % NBuffers);
	scan.end = scan.next + length;
	pacer.stopped = false;

	record_start(&record, "cleaner", "");
	pipeline_begin(&pipeline, options);
	pipeline_write(&pipeline, entries, pipeline_plan(&pipeline, &scan, entries, BATCH_BUFFERS));
	pipeline_end(&pipeline);

	/* An elevator that has failed is not tried again. */
	chosen.elevator = pipeline.settings.elevator;
	if (!pacer.stopped)
		sweep.cleaned_to = Max(sweep.cleaned_to, from + length);

	dirty_files_add_writes(record.counts.buffers);
	activity_count_cleaner(CLEANER_PAGES, record.counts.buffers);
	activity_count_cleaner(CLEANER_WRITES, record.counts.writes);
	return record.counts.buffers;
}

static double
clean(void)
{
	int			missing = is_wanted() && pg_atomic_read_u32(&shared->active) ? observe() : 0;

	while (missing > 0)
	{
		if (settings_are_stale)
			follow_settings();
		if (clean_batch(missing) == 0 && pacer.stopped)
			return HELD_BACK_REST_MS;

		/* Within another task, the next turn would first empty its queue. */
		if (missing <= BATCH_BUFFERS || missing < sweep.lead * 3 / 4 || worker_turn_is_over())
			break;
		missing = observe();
	}

	if (missing > BATCH_BUFFERS)
		return missing < sweep.lead * 3 / 4 ? BATCH_REST_MS : 0;
	pacer_pause(&pacer);
	worker_wake(&watching);
	return UNTIL_WOKEN;
}

static Task watching = {
	.name = "clock sweep watch",
	.wait = WAIT_CLEANER_MAIN,
	.step = watch_hand,
	.exit = deactivate,
	.shared_size = sizeof(SharedCleaner),
	.init_shared = init_shared,
};

static Task cleaning = {
	.name = "cleaner",
	.span = SPAN_SHORT,
	.role = WRITES_FOR_BGWRITER,
	.wait = WAIT_CLEANER_MAIN,
	.step = clean,
	.reload = note_reload,
};

WORKER_TASK(watching)
WORKER_TASK(cleaning)
