/*
 * evidence.c
 *	  What has lately gone on in the server that could stall its clients.
 *
 * A stall is known only once it has lasted, and its cause begins before it.  So
 * while there are clients, the worker keeps sampling the wait events and the
 * bulk work into a ring of short slices.  It also has the kernel's cache counted
 * now and then, since all that shows of the flusher is that pages have gone.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/core.h"
#include "base/kernel_files.h"
#include "base/worker.h"
#include "engine/dirty_files.h"
#include "engine/engine.h"
#include "pace/clients.h"
#include "pace/governor.h"
#include "server/processes.h"
#include "stalls/cause.h"
#include "stalls/evidence.h"
#include "stats/progress.h"
#include "utils/wait_event.h"

#define SLICE_MS 100
#define SLICES (EVIDENCE_MS / SLICE_MS)

/* Of the pieces of bulk work in one slice; the least of further ones is dropped. */
#define SUSPECTS 4

/* A look after a longer gap stands for no more than this. */
#define LONGEST_LOOK_MS 50

/* Work reports its I/O only afterwards, and a checkpoint's goes to the device later. */
#define WORK_LAG_MS 200
#define CHECKPOINT_LEAD_MS 1000

#define COUNT_INTERVAL_MS 500
#define COUNTS 128

/* So long a count of the cache is waited for. */
#define LONGEST_COUNT_WAIT_MS 5000

#define MEGABYTE (1024.0 * 1024)
#define UNIT_BLOCKS ((double) UNIT_BYTES / BLCKSZ)

/* Its usage is only that within the slice. */
typedef struct Suspect
{
	Work		work;
	bool		synced;
} Suspect;

typedef struct Slice
{
	int64		number;
	Evidence	seen;			/* only what wait events show */
	double		checkpoint_bytes;
	double		own_bytes;		/* that the extension wrote or sent */
	Suspect		suspects[SUSPECTS];
} Slice;

static Slice *slices;
static CacheCount counts[COUNTS];
static int64 counts_taken;

/*
 * Each process's work as it was last seen, by its number.  Work that pauses
 * between statements can come back in another slot.
 */
static Work *works;

static Task counting;

static Slice *
slice_at(double now)
{
	int64		number = (int64) (now / SLICE_MS);
	Slice	   *slice = &slices[number % SLICES];

	if (slice->number != number)
		memset(slice, 0, sizeof(Slice));
	slice->number = number;
	return slice;
}

/* Evictions count only once they leave the cache. */
static double
device_bytes(const Work *work)
{
	return work->usage.of[USAGE_WAL] + work->usage.of[USAGE_READ] + (engine_files_are_direct() ? work->usage.of[USAGE_EVICTED] : 0);
}

static void
add_suspect(Suspect *suspects, int count, const Suspect *more)
{
	Suspect    *least = suspects;

	for (Suspect *known = suspects; known < suspects + count; known++)
	{
		if (known->work.pid == more->work.pid && known->work.started_at == more->work.started_at)
		{
			Usage		before = known->work.usage;

			known->work = more->work;
			usage_add(&known->work.usage, before);
			known->synced |= more->synced;
			return;
		}
		if (known->work.pid == 0 || (least->work.pid != 0 && device_bytes(&known->work) < device_bytes(&least->work)))
			least = known;
	}
	if (least->work.pid == 0 || more->synced || device_bytes(&more->work) > device_bytes(&least->work))
		*least = *more;
}

static void
look_at_work(Slice *slice, int syncing_pid)
{
	for (int slot = 1; slot <= progress_work_slots(); slot++)
	{
		Work	   *last;
		Suspect		suspect;

		if (!progress_has_work(slot))
			continue;
		suspect.work = progress_read_work(slot);
		suspect.synced = suspect.work.pid == syncing_pid;
		if (suspect.work.pid == 0 || suspect.work.traffic < TRAFFIC_VACUUM)
			continue;
		last = &works[suspect.work.process];
		if (last->pid != suspect.work.pid || last->started_at != suspect.work.started_at)
			memset(last, 0, sizeof(Work));
		for (int kind = 0; kind < USAGES; kind++)
			suspect.work.usage.of[kind] -= last->usage.of[kind];
		usage_add(&last->usage, suspect.work.usage);
		last->pid = suspect.work.pid;
		last->started_at = suspect.work.started_at;
		if (suspect.synced || device_bytes(&suspect.work) > 0)
			add_suspect(slice->suspects, SUSPECTS, &suspect);
	}
}

/* Returns a process that is in the fsync of a data file, but for the checkpointer; or 0. */
static int
look_at_processes(Evidence *seen, double now, double weight)
{
	static bool made_wal_file;
	bool		makes_wal_file = false;
	bool		is_held = false;
	int			syncing_pid = 0;

	for (int i = 0; i < (int) ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = GetPGProcByNumber(i);
		uint32		event = process_pid(process) != 0 ? process->wait_event_info : 0;
		double		commit_began = i < MaxBackends ? clients_commit_began(i) : 0;

		makes_wal_file |= (event == WAIT_EVENT_WAL_INIT_WRITE || event == WAIT_EVENT_WAL_INIT_SYNC) && process != MyProc;
		if (i < MaxBackends && (event == WAIT_EVENT_DATA_FILE_IMMEDIATE_SYNC || event == WAIT_EVENT_DATA_FILE_SYNC))
			syncing_pid = process->pid;
		if (commit_began == 0 || commit_began >= now)
			continue;
		wait_counts_note_ongoing(WAITS_FOR_COMMITS, commit_began, now);
		is_held |= now - commit_began >= SHORTEST_STALL_MS / 2.0;
		seen->commit_time += weight;
		seen->standby_time += event == WAIT_EVENT_SYNC_REP ? weight : 0;
	}
	seen->held_time += is_held ? weight : 0;
	seen->wal_file_time += makes_wal_file ? weight : 0;
	seen->wal_file_units += makes_wal_file && !made_wal_file ? (double) wal_segment_size / UNIT_BYTES : 0;
	made_wal_file = makes_wal_file;
	seen->checkpoint_synced |= checkpointer_wait_event() == WAIT_EVENT_DATA_FILE_SYNC ||
		(core_problem() == NULL && checkpointer_wait_event() == wait_event_for(WAIT_ASYNC_SYNC));
	return syncing_pid;
}

static double
growth_of(double *last, double total)
{
	double		growth = *last > 0 && total > *last ? total - *last : 0;

	*last = total;
	return growth;
}

/*
 * Core publishes an immediate checkpoint's writes only at its end, so the kernel
 * is asked.  With the patch, our own count has most of them already.
 */
static void
look_at_checkpoints(Slice *slice)
{
	static double written;
	static double ours;
	static double background;
	double		by_core = growth_of(&written, kernel_file_process_io(checkpointer_pid(), "wchar: "));
	double		by_us = growth_of(&ours, 1 + (double) activity_of_traffic(TRAFFIC_CHECKPOINT));

	if (core_problem() == NULL)
		by_core = Max(by_core - by_us, 0);
	activity_count_traffic(TRAFFIC_CHECKPOINT, (int64) by_core);
	ours += by_core;
	slice->checkpoint_bytes += by_core + by_us;
	slice->own_bytes += by_us + growth_of(&background, 1 + (double) activity_of_traffic(TRAFFIC_BACKGROUND));
}

static bool
has_cache(void)
{
	return enableFsync && !engine_files_are_direct();
}

static const CacheCount *
last_count(void)
{
	return &counts[(counts_taken + COUNTS - 1) % COUNTS];
}

static void
look_at_cache(double now)
{
	static double asked_at;
	CacheCount	count = dirty_files_last_count();

	if (count.at - last_count()->at >= COUNT_INTERVAL_MS / 2.0)
		counts[counts_taken++ % COUNTS] = count;
	if (has_cache() && now - Max(count.at, asked_at) >= COUNT_INTERVAL_MS && now >= dirty_files_count_expires() && governor_has_clients())
	{
		asked_at = now;
		worker_wake(&counting);
	}
}

void
evidence_gather(double now)
{
	static double looked_at;
	Slice	   *slice;

	if (slices == NULL)
	{
		works = MemoryContextAllocZero(TopMemoryContext, MaxBackends * sizeof(Work));
		slices = MemoryContextAllocZero(TopMemoryContext, SLICES * sizeof(Slice));
	}
	slice = slice_at(now);
	look_at_work(slice, look_at_processes(&slice->seen, now, Min(now - looked_at, LONGEST_LOOK_MS)));
	if ((int64) (looked_at / SLICE_MS) != slice->number)
	{
		look_at_checkpoints(slice);
		look_at_cache(now);
	}
	looked_at = now;
}

bool
evidence_is_complete(double since)
{
	return !has_cache() || last_count()->at >= since || clock_ms() - since >= LONGEST_COUNT_WAIT_MS;
}

/* The sum of the slices between two moments, in which "suspects" has room for SUSPECTS. */
static Slice
sum_slices(double from, double to)
{
	Slice		sum = {0};

	for (const Slice *slice = slices; slice < slices + SLICES; slice++)
	{
		if (slice->number < (int64) (from / SLICE_MS) || slice->number > (int64) (to / SLICE_MS))
			continue;
		sum.seen.commit_time += slice->seen.commit_time;
		sum.seen.standby_time += slice->seen.standby_time;
		sum.seen.held_time += slice->seen.held_time;
		sum.seen.wal_file_units += slice->seen.wal_file_units;
		sum.seen.wal_file_time += slice->seen.wal_file_time;
		sum.seen.checkpoint_synced |= slice->seen.checkpoint_synced;
		sum.checkpoint_bytes += slice->checkpoint_bytes;
		sum.own_bytes += slice->own_bytes;
		for (const Suspect *suspect = slice->suspects; suspect < slice->suspects + SUSPECTS; suspect++)
		{
			if (suspect->work.pid != 0)
				add_suspect(sum.suspects, SUSPECTS, suspect);
		}
	}
	return sum;
}

static Suspect
chief_suspect(double began, double ended)
{
	Slice		sum = sum_slices(began, ended + WORK_LAG_MS);
	Suspect		chief = sum.suspects[0];

	for (const Suspect *suspect = sum.suspects; suspect < sum.suspects + SUSPECTS; suspect++)
	{
		if (suspect->synced != chief.synced ? suspect->synced : device_bytes(&suspect->work) > device_bytes(&chief.work))
			chief = *suspect;
	}
	return chief;
}

/* A short fsync escapes the samples, but a checkpoint that has completed has made some. */
static bool
has_fsync_between(const CacheCount *before, const CacheCount *after)
{
	Slice		sum = sum_slices(before->at, after->at);
	bool		found = sum.seen.checkpoint_synced || after->checkpointed_at != before->checkpointed_at;

	for (const Suspect *suspect = sum.suspects; suspect < sum.suspects + SUSPECTS; suspect++)
		found |= suspect->synced;
	return found;
}

/*
 * The pages that went from the cache to the device in a stall, but not through
 * the extension.  "largest" is from before the greatest fall.  The counts reach
 * beyond the stall's ends, so if it had no fsync, those around one prove nothing.
 */
static CacheCount
gone_from_cache(double began, double ended, bool had_fsync)
{
	CacheCount	gone = {0};
	double		greatest = 0;

	for (int64 i = Max(counts_taken - COUNTS + 1, 1); i < counts_taken; i++)
	{
		const CacheCount *before = &counts[(i - 1) % COUNTS];
		const CacheCount *after = &counts[i % COUNTS];
		double		fall;

		if (after->at < began - SLICE_MS || before->at > ended || before->is_guess || after->is_guess || began - before->at > EVIDENCE_MS)
			continue;
		fall = before->pages - after->pages - (double) (after->discarded - before->discarded) - sum_slices(before->at, after->at).own_bytes / BLCKSZ;
		if (fall <= 0 || (!had_fsync && has_fsync_between(before, after)))
			continue;
		gone.pages += fall;
		gone.runs += fall * before->runs / before->pages;
		if (fall > greatest)
			gone.largest = before->largest;
		greatest = Max(greatest, fall);
	}
	return gone;
}

static void
blame_work(Stall *stall, const Work *work)
{
	stall->cause = work->traffic == TRAFFIC_BACKUP ? CAUSE_BACKUP : strcmp(work->kind, "autovacuum") == 0 ? CAUSE_AUTOVACUUM : CAUSE_STATEMENT;
	stall->pid = work->pid;
	stall->query_id = work->query_id;
	stall->file = work->relation;
	stall->relation = work->relid;
	strlcpy(stall->command, work->command != NULL ? work->command : "", sizeof(stall->command));
	strlcpy(stall->exemption, work->exemption != NULL ? work->exemption : "", sizeof(stall->exemption));
}

#define DESCRIBE(stall, ...) snprintf((stall)->evidence, sizeof((stall)->evidence), __VA_ARGS__)

void
evidence_explain(Stall *stall, double began, double ended, double baseline)
{
	Evidence	evidence = sum_slices(began, ended).seen;
	double		checkpoint_bytes = sum_slices(began - CHECKPOINT_LEAD_MS, ended + SLICE_MS).checkpoint_bytes;
	Suspect		chief = chief_suspect(began, ended);
	CacheCount	gone = gone_from_cache(began, ended, evidence.checkpoint_synced || chief.synced);
	double		gone_mb = gone.pages * BLCKSZ / MEGABYTE;

	evidence.duration = ended - began;
	evidence.unit_time = baseline;
	evidence.checkpoint_units = checkpoint_bytes / BLCKSZ;
	evidence.work_units = device_bytes(&chief.work) / UNIT_BYTES;
	evidence.work_synced = chief.synced;
	evidence.cache_units = Max(gone.runs, gone.pages / UNIT_BLOCKS);

	switch (cause_of(&evidence))
	{
		case CULPRIT_STANDBY:
			stall->cause = CAUSE_SYNCHRONOUS_STANDBY;
			DESCRIBE(stall, "Commits spent %.0f%% of their wait on a standby's reply.", 100 * evidence.standby_time / evidence.commit_time);
			break;
		case CULPRIT_WAL_FILE:
			stall->cause = CAUSE_WAL_FILE;
			DESCRIBE(stall, "PostgreSQL was seen filling a new WAL file for about %.0f ms.", evidence.wal_file_time);
			break;
		case CULPRIT_CHECKPOINT:
			stall->cause = CAUSE_CHECKPOINT;
			if (evidence.checkpoint_synced && evidence.cache_units > evidence.checkpoint_units)
				stall->file = gone.largest;
			DESCRIBE(stall, "A checkpoint wrote %.1f MB, and its fsyncs sent %.1f MB from the kernel's cache.",
					 checkpoint_bytes / MEGABYTE, evidence.checkpoint_synced ? gone_mb : 0);
			break;
		case CULPRIT_WORK:
			blame_work(stall, &chief.work);
			DESCRIBE(stall, "It wrote %.1f MB of WAL, read %.1f MB from the disk, and synced %.1f MB.",
					 chief.work.usage.of[USAGE_WAL] / MEGABYTE, chief.work.usage.of[USAGE_READ] / MEGABYTE, chief.synced ? gone_mb : 0);
			break;
		case CULPRIT_FLUSHER:
			stall->cause = CAUSE_KERNEL_WRITEBACK;
			stall->file = gone.largest;
			DESCRIBE(stall, "%.1f MB left the kernel's cache at once, and nobody was seen in an fsync.", gone_mb);
			break;
		case CULPRIT_NONE:
			stall->cause = CAUSE_UNKNOWN;
			DESCRIBE(stall, "Too little to explain it: checkpoints wrote %.1f MB, bulk work moved %.1f MB, and %.1f MB were seen to leave the kernel's cache for the disk.",
					 checkpoint_bytes / MEGABYTE, device_bytes(&chief.work) / MEGABYTE, gone_mb);
			break;
	}
}

static double
count_cache(void)
{
	(void) dirty_files_totals_with_breaks();
	return UNTIL_WOKEN;
}

static Task counting = {.name = "cache count",.span = SPAN_BATCH,.step = count_cache};

WORKER_TASK(counting)
