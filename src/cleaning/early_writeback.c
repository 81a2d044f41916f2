/*
 * early_writeback.c
 *	  The worker's tasks that send what others leave in the kernel's cache.
 *
 * The kernel's flusher hands the device all of a file's dirty pages at once,
 * and so does the fsync that ends an index build.  Neither can be held back,
 * and the moment of the flusher's visit cannot be seen.  So while there are
 * clients, we keep the backlog small all the time: whenever it would be felt, a
 * sweep drains each changed file once.
 *
 * A sweep is cut into short turns, since an unpatched server's checkpoint
 * waits for each.  It goes on where it stopped, so that no part of a busy file
 * is starved.
 *
 * Writing early forgoes what the cache saves on blocks that are written again.
 * Two cases are costly, and are left alone: the zeroes with which a file has
 * just been extended, and clients that evict the same blocks at a high rate.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/worker.h"
#include "cleaning/early_writeback.h"
#include "engine/dirty_files.h"
#include "engine/engine.h"
#include "write/drain.h"

#define TURN_MS 100

/* Between checks while there are no clients, and while we stand aside. */
#define QUIET_PAUSE_MS 250
#define ASIDE_PAUSE_MS 5000

#define FLUSHER_LIFE_MS 10000

/* Long, so that clients that catch up after a stall do not look like a flood. */
#define EVICTIONS_MEMORY_MS 10000

/* A sweep is followed by a rest of so many times its CPU time. */
#define REST_PER_CPU 3
#define REST_PER_FRUITLESS_CPU 50

/* The zeroes at a file's end are left for so long, but no more than a COPY's ring holds. */
#define TAIL_AGE_MS 500
#define TAIL_BLOCKS (16 * 1024 * 1024 / BLCKSZ)

/* Bulk work waits while the sweeps have more than this to send. */
#define BEHIND_BLOCKS (8.0 * 1024 * 1024 / BLCKSZ)

typedef struct SharedStatus
{
	pg_atomic_uint64 blocks;
	pg_atomic_uint32 stands_aside;
	pg_atomic_uint32 is_behind;
} SharedStatus;

typedef struct Growth
{
	FileTag		tag;
	int			length;
	double		measured;
	int			settled;		/* the length before that */
} Growth;

static SharedStatus *shared;
static Task checking;
static Task sweeping;

/* Of the blocks that short transactions cause to be evicted. */
static Average evictions;

static Pacer pacer;
static double turn_began;
static double rest_until;

static struct
{
	FileList	files;			/* "tags" is NULL between sweeps */
	int			next;
	Drain		drain;
	Walk		walk;
	double		began;
	double		cpu;
	int64		tails;			/* the dirty blocks that it has left there */
}			sweep;

/* Of the last whole sweep. */
static int64 tails;

/* Of the files that sweeps have met.  Forgetting one only delays its tail. */
static HTAB *growths;

static void
init_shared(void *memory)
{
	shared = memory;
	pg_atomic_init_u64(&shared->blocks, 0);
	pg_atomic_init_u32(&shared->stands_aside, false);
	pg_atomic_init_u32(&shared->is_behind, false);
}

const char *
early_writeback_objection(void)
{
	if (!writeback_enabled)
		return "Set bulk_io.writeback to on.";
	if (engine_files_are_direct())
		return "Not needed: under direct I/O, nothing is left in the kernel's cache.";
	return pacer_exemption(&settings) != NULL ? pacer_exemption(&settings) : writeback_wait_problem(true);
}

EarlyWritebackStatus
early_writeback_status(void)
{
	EarlyWritebackStatus status = {(int64) pg_atomic_read_u64(&shared->blocks), pg_atomic_read_u32(&shared->stands_aside), flusher_read("")};

	return status;
}

static bool
is_wanted(void)
{
	return extension_is_enabled() && governor_has_steady_clients(ANY_DEVICE) && early_writeback_objection() == NULL;
}

bool
early_writeback_is_active(void)
{
	return is_wanted() && !pg_atomic_read_u32(&shared->stands_aside);
}

bool
early_writeback_is_behind(double own_blocks)
{
	return own_blocks > BEHIND_BLOCKS && pg_atomic_read_u32(&shared->is_behind);
}

/* Counting the backlog can take long, so that is left to the other task. */
static double
check(void)
{
	double		now = clock_ms();

	(void) average_rate(&evictions, now, (double) dirty_files_scattered(), EVICTIONS_MEMORY_MS);
	if (!is_wanted())
	{
		pg_atomic_write_u32(&shared->stands_aside, false);
		pg_atomic_write_u32(&shared->is_behind, false);
		return QUIET_PAUSE_MS;
	}
	if (now >= rest_until && sweep.files.tags == NULL)
		worker_wake(&sweeping);
	return WORKER_TICK_MS;
}

static Flusher
present_flusher(void)
{
	static Flusher flusher;
	static double expires;

	if (clock_ms() >= expires)
	{
		/* A later expiry gains nothing, as an fsync can come at any time. */
		flusher = flusher_read("");
		flusher.expiry = Min(flusher.expiry, USUAL_EXPIRY_MS);
		expires = clock_ms() + FLUSHER_LIFE_MS;
	}
	return flusher;
}

/* Set the pressure.  Returns whether the backlog is worth beginning a sweep for. */
static bool
judge_backlog(void)
{
	Flusher		flusher = present_flusher();
	FileTotals	totals = dirty_files_totals_with_breaks();
	Terms		costs = governor_costs();
	Terms		work = disk_work(totals.cached_pages, totals.cached_runs);
	double		time = model_time(&costs, &work);
	bool		is_due = early_writeback_is_due(&flusher, totals.cached_pages, time);

	pg_atomic_write_u32(&shared->stands_aside, is_due && early_writeback_is_wasteful(&flusher, &costs, evictions.rate, totals.cached_spread));
	pg_atomic_write_u32(&shared->is_behind, totals.cached_pages > (double) tails + BEHIND_BLOCKS);
	pacer.pressure = early_writeback_pressure(&flusher, totals.cached_pages, time);
	sweep.drain.plausible = (int64) totals.cached_pages;
	return is_due;
}

static double
cpu_time(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (double) (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 + (double) (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
}

/* How much of the file to drain: all but zeroes that have just been added. */
static int
settled_length(const FileTag *tag)
{
	int			length = writeback_file_blocks(tag);
	double		now = clock_ms();
	bool		is_known;
	Growth	   *growth = hash_search(growths, tag, HASH_ENTER, &is_known);
	Range		tail = {*tag};
	int			dirty;

	if (!is_known || now - growth->measured >= TAIL_AGE_MS)
	{
		growth->settled = is_known ? growth->length : 0;
		growth->length = length;
		growth->measured = now;
	}
	tail.first = Min(Max(growth->settled, length - TAIL_BLOCKS), length);
	tail.count = length - tail.first;

	/* An index build or a rewrite adds its pages whole. */
	if (tail.count == 0 || !writeback_block_is_new(tag, length - 1))
		return length;
	dirty = writeback_count_dirty(&tail, 0);
	sweep.tails += dirty >= 0 ? dirty : tail.count;
	return tail.first;
}

static void
begin_sweep(void)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	HASHCTL		options = {.keysize = sizeof(FileTag),.entrysize = sizeof(Growth)};
	Drain		drain = {&pacer, sweep.drain.plausible,.is_routine = true};

	memset(&sweep, 0, sizeof(sweep));
	sweep.began = clock_ms();
	sweep.drain = drain;
	sweep.files = dirty_files_list();
	MemoryContextSwitchTo(caller);

	if (growths == NULL || hash_get_num_entries(growths) > DIRTY_FILES_CAPACITY)
	{
		hash_destroy(growths);
		growths = hash_create("bulk_io file growth", 64, &options, HASH_ELEM | HASH_BLOBS);
	}
}

/* Returns false if the turn was over before the sweep. */
static bool
sweep_on(void)
{
	for (; drain_walk(&sweep.drain, &sweep.walk); sweep.next++)
	{
		const FileTag *tag = &sweep.files.tags[sweep.next];

		if (sweep.next == sweep.files.count)
			return true;
		sweep.walk = drain_plan_walk(&sweep.drain, tag, settled_length(tag));
	}
	return false;
}

/* End any sweep, and begin no other until then. */
static double
rest(double until)
{
	if (sweep.files.tags != NULL)
		pfree(sweep.files.tags);
	sweep.files.tags = NULL;
	pacer_pause(&pacer);
	pg_atomic_write_u32(&shared->is_behind, false);
	rest_until = until;
	return UNTIL_WOKEN;
}

/* Returns whether the sweep is over. */
static bool
write_for_a_turn(void)
{
	double		cpu = cpu_time();
	int64		sent;
	bool		is_over;

	turn_began = worker_clock_ms();
	if (sweep.files.tags == NULL)
		begin_sweep();
	sent = sweep.drain.blocks;
	pacer.rates = settings.rates;
	pacer.stopped = false;

	/*
	 * A WAL receiver's flushes are sampled, and a short sweep would miss
	 * them.
	 */
	pacer.presumes_clients = RecoveryInProgress();
	is_over = sweep.files.tags == NULL || sweep_on();
	pacer_finish_all(&pacer);

	sent = sweep.drain.blocks - sent;
	pg_atomic_fetch_add_u64(&shared->blocks, sent);
	dirty_files_note_drained(is_over && sweep.drain.is_blind ? INFINITY : (double) sent);

	/* The former includes the tasks that have run within this turn. */
	sweep.cpu += fmin(cpu_time() - cpu, worker_clock_ms() - turn_began);
	return is_over;
}

static double
take_turn(void)
{
	bool		is_due;
	bool		was_fruitless;

	if (!is_wanted())
		return rest(0);
	is_due = judge_backlog();
	if (pg_atomic_read_u32(&shared->stands_aside))
		return rest(clock_ms() + ASIDE_PAUSE_MS);
	if (!is_due && sweep.files.tags == NULL)
		return rest(clock_ms() + WORKER_TICK_MS);

	worker_renew_turn();
	if (!write_for_a_turn())
		return 0;

	/* A backlog that no sweep can send must not keep us busy. */
	tails = sweep.tails;
	was_fruitless = sweep.drain.blocks + tails < sweep.drain.plausible / 16;
	return rest(sweep.began + sweep.cpu * (1 + (was_fruitless ? REST_PER_FRUITLESS_CPU : REST_PER_CPU)));
}

static void
pacer_interrupts(Pacer *own, bool slept)
{
	own->stopped = worker_turn_is_over() || worker_clock_ms() - turn_began >= TURN_MS;
}

static void
begin_pacer(void)
{
	static const PacerSource source = {.class = CLASS_BACKGROUND,.interrupts = pacer_interrupts};

	pacer.source = &source;
	pacer_begin(&pacer, "writeback", 0);
}

static Task checking = {
	.name = "writeback check",
	.step = check,
	.shared_size = sizeof(SharedStatus),
	.init_shared = init_shared,
};

static Task sweeping = {
	.name = "writeback",
	.span = SPAN_BATCH,
	.role = WRITES_FOR_BGWRITER,
	.step = take_turn,
	.start = begin_pacer,
};

WORKER_TASK(checking)
WORKER_TASK(sweeping)
