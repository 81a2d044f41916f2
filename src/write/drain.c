/*
 * drain.c
 *	  Emptying the kernel's cache of what others wrote, in paced pieces.
 *
 * Evictions and COPY leave dirty pages in the kernel, and an fsync hands all
 * of a file's to the device at once.  So we first walk each file, and send it
 * in pieces that the pacer allows.
 *
 * The kernel can count the dirty pages in a range, but not list them.  The
 * walk keeps a stride: it halves that until a range holds no more than one
 * piece, and doubles it after a range that held little.  Where the kernel
 * cannot even count, each range is taken to be all dirty, and is waited for at
 * once; the wait then shows whether it held anything.  Clean stretches are then
 * crossed in strides so long that a pass takes a few steps for each block that
 * the server is likely to have left, however large the files are.
 *
 * The count can be far too high, too: a large folio counts as all dirty when
 * one of its blocks is.  So that a ceiling does not make a checkpoint wait for
 * hours over bytes that were never written, a size that is in doubt is charged
 * only up to what the server is likely to have left in the cache.
 *
 * The files are dirtied again meanwhile, so there are further passes for as
 * long as each is much shorter than the last.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/shortage.h"
#include "engine/page_cache.h"
#include "engine/writeback.h"
#include "server/counters.h"
#include "storage/bufmgr.h"
#include "write/drain.h"

#define UNIT_BLOCKS ((double) UNIT_BYTES / BLCKSZ)

/* As many as core offers at a time. */
#define BATCH_FILES 512

/*
 * The checkpointer's interrupts empty the queue of sync requests, which core does
 * after every ten fsyncs.  The drain takes over their waiting, so it does too.
 */
#define FILES_PER_INTERRUPT_CHECK 10

/* The kernel writes whole folios, and none crosses a multiple of this. */
#define FOLIO_BLOCKS (2 * 1024 * 1024 / BLCKSZ)

/*
 * Probing for a folio empties the queue.  After one that was not there, so
 * many pieces go without.
 */
#define PIECES_WITHOUT_FOLIO 16

/* For a file that has not been counted.  Halving from its whole size would scan it twice more. */
#define FIRST_STRIDE 1024

/* So many adjacent dirty blocks may be one folio. */
#define SUSPECT_BLOCKS 4

/* Sizes in doubt are charged regardless, until that has cost so much time. */
#define BENEFIT_OF_DOUBT_MS 5000

/* A range that is back sooner cannot have been to any device. */
#define CLEAN_RANGE_MS 0.05

/* A blind walk's steps for each block that it is likely to find. */
#define BLIND_STEPS_PER_BLOCK 2

/* After a pass that found so little, the fsyncs will find less. */
#define LITTLE_BLOCKS (256 * 1024 / BLCKSZ)

/*
 * Of the first pass's time, what a hurried checkpoint spends on all the later
 * ones.
 */
#define HURRIED_EXTRA_SHARE 0.25

static int
likely_requests(int dirty, int count)
{
	return (int) ceil(likely_runs(dirty, count));
}

/*
 * The size of a range with so many dirty blocks, as a share of the largest
 * piece allowed.
 */
static double
share_of_piece(const Pacer *pacer, int dirty, int count)
{
	int			requests = likely_requests(dirty, count);
	double		share = controller_units(requests, (double) dirty * BLCKSZ) / pacer_max_units(pacer);

	share = Max(share, (double) dirty / ceiling_max_run(&pacer->rates));
	return Max(share, requests / ceiling_max_writes(&pacer->rates));
}

/*
 * Add a piece to the drain's totals, and charge it to the ceilings.  A piece
 * whose size is in doubt is charged as one block, once the drain has exceeded
 * what is plausible and the ceilings have delayed it for long enough.
 */
static void
charge(Drain *drain, int blocks, int requests, bool in_doubt)
{
	double		throttled = drain->pacer->waited[BRAKE_CEILING];

	if (drain->blocks == 0)
	{
		drain->throttled_before = throttled;
		drain->pacer->is_new_work = !drain->is_routine;
	}
	drain->blocks += blocks;
	drain->requests += requests;

	if (in_doubt && drain->blocks > drain->plausible && throttled - drain->throttled_before > BENEFIT_OF_DOUBT_MS)
		blocks = requests = 1;
	pacer_charge(drain->pacer, blocks, requests);
}

/* The dirty blocks of "beyond", if a folio may reach into it from before. */
static int
count_rest_of_folio(const Range *beyond)
{
	Range		edge = {beyond->tag, beyond->first - 1, 2};

	return beyond->count > 0 && writeback_count_dirty(&edge, edge.count) == edge.count ? writeback_count_dirty(beyond, 0) : 0;
}

/*
 * How many blocks at the start of "beyond", which had so many dirty ones, have
 * gone with the range before it?  That has just been started.
 */
static int
count_gone_along(Drain *drain, const Range *beyond, int dirty)
{
	Range		last = {beyond->tag, beyond->first - 1, 1};
	int			along;

	if (page_cache_cachestat_problem() == NULL)
	{
		int			left = writeback_count_dirty(beyond, 0);

		return left < 0 ? 0 : dirty - left;
	}

	/*
	 * To a probe, they look dirty until they have been written.  A folio that
	 * is dirty again so soon is not worth a write for each of its pieces.
	 */
	pacer_finish_all(drain->pacer);
	along = writeback_count_dirty(&last, 1) > 0 ? beyond->count : writeback_count_leading_clean(beyond);
	if (along == 0)
		drain->unprobed_pieces = PIECES_WITHOUT_FOLIO;
	return along;
}

/*
 * Start writeback of a range that has so many dirty blocks, and account for
 * it.  The range is extended by any blocks that went with it as part of a
 * folio.  Returns false if writeback could not be started.
 */
static bool
send_counted(Drain *drain, Range *range, int dirty)
{
	Pacer	   *pacer = drain->pacer;
	int			end = range->first + range->count;
	Range		beyond = {range->tag, end, (int) TYPEALIGN(FOLIO_BLOCKS, end) - end};
	int			dirty_beyond = drain->unprobed_pieces > 0 ? 0 : count_rest_of_folio(&beyond);
	int			requests = likely_requests(dirty, range->count);
	instr_time	io_start = pgstat_prepare_io_time(track_io_timing);
	double		units = controller_units(requests, (double) dirty * BLCKSZ);
	int			along;

	if (!pacer_start_writeback(pacer, range))
		return false;
	counters_add_writeback(io_start, dirty);
	pacer_track(pacer, range, units);

	/* What follows in the same folio goes too, and must be paid for. */
	drain->unprobed_pieces = Max(drain->unprobed_pieces - 1, 0);
	along = dirty_beyond > 0 ? count_gone_along(drain, &beyond, dirty_beyond) : 0;
	if (along > 0)
	{
		beyond.count = along;
		range->count += along;
		along = Min(along, dirty_beyond);
		dirty += along;
		units = controller_units(requests, (double) dirty * BLCKSZ) - units;
		counters_add_writeback(pgstat_prepare_io_time(track_io_timing), along);
		pacer_track(pacer, &beyond, units);
	}
	charge(drain, dirty, requests, dirty >= SUSPECT_BLOCKS * requests);
	return true;
}

/*
 * Take one step through a file whose dirty pages the kernel will not count:
 * send the next piece, wait for it, and judge from the wait whether it held
 * anything.  Returns false if the rest of the file is to be left to the fsync.
 */
static bool
step_blindly(Drain *drain, Walk *walk)
{
	Pacer	   *pacer = drain->pacer;
	Range	   *range = &walk->range;
	double		piece = Min(2 * pacer_max_units(pacer), ceiling_max_writes(&pacer->rates)) * UNIT_BLOCKS;
	int			blocks;
	double		units;
	double		start;

	if (has_ceiling(&pacer->rates))
		piece = Min(piece, ceiling_max_run(&pacer->rates));

	/* Clean stretches are crossed faster, at the risk of one larger piece. */
	range->count = (int) Min(Max(piece, walk->stride), walk->end - range->first);
	blocks = Min(range->count, MAX_RUN_BLOCKS);
	units = controller_units(1, (double) blocks * BLCKSZ);

	start = clock_ms();
	if (!pacer_start_writeback(pacer, range))
		return false;
	writeback_track(range, pacer->device, units);
	pacer_finish_all(pacer);
	range->first += range->count;

	if (clock_ms() - start < CLEAN_RANGE_MS)
		walk->stride = Min(2 * range->count, walk->longest_blind_stride);
	else
	{
		walk->stride = 1;
		pacer_note_sent(pacer, units, 0);
		charge(drain, blocks, (int) units, true);
	}
	return true;
}

/*
 * Take one step through a file: either halve the stride, because the next
 * range holds too much, or send that range and move past it.  If the kernel
 * will not count, the drain goes on blindly.  Returns false if the rest of the
 * file is to be left to the fsync.
 */
static bool
step(Drain *drain, Walk *walk)
{
	Range	   *range = &walk->range;
	int			dirty;
	double		share;

	range->count = Min(walk->stride, walk->end - range->first);
	dirty = writeback_count_dirty(range, (int) Min(pacer_max_units(drain->pacer) * UNIT_BLOCKS, MAX_RUN_BLOCKS));
	if (dirty < 0)
	{
		drain->is_blind = walk->is_blind = true;
		walk->stride = walk->longest_blind_stride > MAX_RUN_BLOCKS ? walk->longest_blind_stride : 1;
		return true;
	}

	share = share_of_piece(drain->pacer, dirty, range->count);
	if (share > 1 && range->count > 1)
	{
		walk->stride = range->count / 2;
		return true;
	}

	if (dirty > 0 && !send_counted(drain, range, dirty))
		return false;
	range->first += range->count;
	if (share <= 0.5)
		walk->stride = Min(2 * walk->stride, RELSEG_SIZE);
	return true;
}

/*
 * About how many dirty blocks the file has, or all of its blocks if the kernel
 * will not say.  The latter are added to *unknown.
 */
static int
blocks_to_send(const FileTag *tag, double *unknown)
{
	Range		whole = {*tag, 0, tag->handler == SYNC_HANDLER_MD ? writeback_file_blocks(tag) : 0};
	int			dirty = whole.count > 0 ? writeback_count_dirty(&whole, 0) : 0;

	if (dirty >= 0)
		return dirty;
	*unknown += whole.count;
	return whole.count;
}

static void
visit_file(Drain *drain, const FileTag *tag)
{
	pacer_aim(drain->pacer, tag->rlocator);
	if (++drain->files_visited % FILES_PER_INTERRUPT_CHECK == 0)
		pacer_request_interrupt_check(drain->pacer);
}

static bool
goes_on(const Drain *drain, double deadline)
{
	return !drain->pacer->stopped && clock_ms() < deadline;
}

/* For a pass over so many blocks that the kernel may not count. */
static int
longest_blind_stride(const Drain *drain, double blocks)
{
	return (int) Min(Max(blocks / (BLIND_STEPS_PER_BLOCK * (double) (drain->plausible + 1)), MAX_RUN_BLOCKS), RELSEG_SIZE);
}

/* Take a step of either kind.  Returns false if the walk has ended, or the rest is left. */
static bool
walk_on(Drain *drain, Walk *walk)
{
	return walk->range.first < walk->end && pacer_is_binding(drain->pacer) &&
		(walk->is_blind ? step_blindly(drain, walk) : step(drain, walk));
}

/*
 * Walk each of at most BATCH_FILES files once, stopping early at the deadline
 * or when the pacer stops, and passing over devices on which it does not bind.  The files are counted first, so
 * that progress can be given as a share.  Waits for all that it has sent, and
 * returns how many blocks that was.
 */
static int64
pass(Drain *drain, const FileTag *tags, int count, double deadline)
{
	int			expected[BATCH_FILES] = {0};
	int64		before = drain->blocks;
	double		total = 0;
	double		unknown = 0;
	double		passed = 0;
	int			blind_stride;

	for (int i = 0; i < count && goes_on(drain, deadline); i++)
	{
		visit_file(drain, &tags[i]);
		if (!pacer_is_binding(drain->pacer))
			continue;
		total += expected[i] = blocks_to_send(&tags[i], &unknown);
		pacer_wait(drain->pacer);
	}

	blind_stride = longest_blind_stride(drain, unknown);
	for (int i = 0; i < count; passed += expected[i++])
	{
		Walk		walk = {{tags[i]}, RELSEG_SIZE, blind_stride};

		if (expected[i] == 0)
			continue;
		visit_file(drain, &tags[i]);
		walk.end = writeback_file_blocks(&tags[i]);
		while (goes_on(drain, deadline) && walk_on(drain, &walk))
		{
			double		share = (passed + (double) expected[i] * walk.range.first / walk.end) / total;

			drain->share_done = Max(drain->share_done, share);
			pacer_wait(drain->pacer);
		}
	}

	/* The next pass's probes would take what is in flight for dirty. */
	pacer_finish_all(drain->pacer);
	return drain->blocks - before;
}

/*
 * Make passes over the files.  The first has no deadline.  Each later one may
 * take only as long as the one before, and is the last if it uses over three
 * quarters of what it is allowed.
 */
static void
drain_batch(Drain *drain, const FileTag *tags, int count)
{
	double		first_start = clock_ms();
	double		first_end = 0;
	double		allowed = INFINITY;

	drain->share_done = 0;
	pacer_wait(drain->pacer);
	for (;;)
	{
		double		start = clock_ms();
		int64		sent = pass(drain, tags, count, start + allowed);
		double		end = clock_ms();

		if (sent <= LITTLE_BLOCKS || end - start > 0.75 * allowed)
			break;
		if (first_end == 0)
			first_end = end;

		allowed = end - start;
		if (drain->pacer->pressure >= PRESSURE_HURRIED)
			allowed = Min(allowed, first_end + HURRIED_EXTRA_SHARE * (first_end - first_start) - end);
	}
}

void
drain_files(Drain *drain, const FileTag *tags, int count)
{
	for (int first = 0; first < count; first += BATCH_FILES)
	{
		/* The storage manager takes some memory for each relation, or fails. */
		if (first > 0 && !shortage_has_room())
		{
			shortage_note_errno(ENOMEM);
			break;
		}
		drain_batch(drain, tags + first, Min(count - first, BATCH_FILES));
	}
}

Walk
drain_plan_walk(const Drain *drain, const FileTag *tag, int end)
{
	Walk		walk = {{*tag}, FIRST_STRIDE, longest_blind_stride(drain, end), end};

	return walk;
}

bool
drain_walk(Drain *drain, Walk *walk)
{
	if (walk->end > 0)
		pacer_aim(drain->pacer, walk->range.tag.rlocator);
	do
		pacer_wait(drain->pacer);
	while (!drain->pacer->stopped && walk_on(drain, walk));
	return !drain->pacer->stopped;
}
