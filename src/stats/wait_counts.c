/*
 * wait_counts.c
 *	  How long the clients' commits and reads have taken, until the worker collects that.
 *
 * Each process adds to counters of its own, which outlive it and may wrap
 * around.  The worker sums them, and takes the difference from its last sum.
 * Slow waits are rare, and so all processes share the counters of those.
 */
#include "postgres.h"

#include <math.h>

#include "base/reserve.h"
#include "port/atomics.h"
#include "server/compat.h"
#include "stats/wait_counts.h"
#include "storage/shmem.h"

/* Times are microseconds. */
typedef struct Counters
{
	volatile uint64 count;
	volatile uint64 time;
	pg_atomic_uint64 longest;	/* since the worker took it */
	volatile uint32 buckets[WAIT_BUCKETS];
} Counters;

typedef struct SharedCounts
{
	volatile double thresholds[WAIT_KINDS];

	/* Each is a maximum, so the start is stored as its complement. */
	pg_atomic_uint64 slow_began;
	pg_atomic_uint64 slow_ended;
	pg_atomic_uint64 slow_longest;
	pg_atomic_uint64 slow_commits;

	/*
	 * The last sums.  They are here so that a new worker counts nothing
	 * twice.
	 */
	Counters	taken[WAIT_KINDS];

	Counters	of_process[FLEXIBLE_ARRAY_MEMBER][WAIT_KINDS];
} SharedCounts;

static SharedCounts *shared;

void
wait_counts_reserve(void)
{
	shared = reserve_memory("bulk_io wait counts", offsetof(SharedCounts, of_process) + mul_size(MaxBackends, sizeof(shared->of_process[0])));
	if (shared == NULL)
		return;
	pg_atomic_init_u64(&shared->slow_began, 0);
	pg_atomic_init_u64(&shared->slow_ended, 0);
	pg_atomic_init_u64(&shared->slow_longest, 0);
	pg_atomic_init_u64(&shared->slow_commits, 0);
	for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
	{
		shared->thresholds[kind] = SHORTEST_STALL_MS;
		for (int i = 0; i < MaxBackends; i++)
			pg_atomic_init_u64(&shared->of_process[i][kind].longest, 0);
	}
}

static uint64
usecs(double ms)
{
	return (uint64) (ms * 1000);
}

static void
raise_to(pg_atomic_uint64 *maximum, uint64 value)
{
	uint64		known = pg_atomic_read_u64(maximum);

	while (value > known && !pg_atomic_compare_exchange_u64(maximum, &known, value))
		;
}

static void
add(WaitKind kind, int64 count, double time)
{
	Counters   *own = &shared->of_process[MyProcNumber][kind];

	if (time > 0)
	{
		own->buckets[wait_bucket_of(time / (double) count)] += (uint32) count;
		own->time += usecs(time);
		raise_to(&own->longest, usecs(time / (double) count));
	}
	pg_write_barrier();
	own->count += count;
}

/* Returns whether it is slow.  The end goes last, as the worker takes it first. */
static bool
note_if_slow(WaitKind kind, double began, double ended)
{
	if (ended - began < shared->thresholds[kind])
		return false;
	raise_to(&shared->slow_longest, usecs(ended - began));
	raise_to(&shared->slow_began, ~usecs(began));
	raise_to(&shared->slow_ended, usecs(ended));
	return true;
}

void
wait_counts_add_commit(double began, double ended)
{
	add(WAITS_FOR_COMMITS, 1, Max(ended - began, 0.001));
	if (note_if_slow(WAITS_FOR_COMMITS, began, ended))
		pg_atomic_fetch_add_u64(&shared->slow_commits, 1);
}

void
wait_counts_add_reads(int64 blocks, double time)
{
	add(WAITS_FOR_READS, blocks, time);
}

void
wait_counts_note_ongoing(WaitKind kind, double began, double now)
{
	raise_to(&shared->of_process[MyProcNumber][kind].longest, usecs(now - began));
	(void) note_if_slow(kind, began, now);
}

void
wait_counts_set_threshold(WaitKind kind, double ms)
{
	shared->thresholds[kind] = ms;
}

SlowWaits
wait_counts_take_slow(void)
{
	SlowWaits	slow = {.commits = (int64) pg_atomic_exchange_u64(&shared->slow_commits, 0)};
	uint64		began;

	slow.ended = (double) pg_atomic_exchange_u64(&shared->slow_ended, 0) / 1000;
	if (slow.ended == 0)
		return slow;

	/* The last call may have taken the other parts of this wait. */
	began = pg_atomic_exchange_u64(&shared->slow_began, 0);
	slow.began = began != 0 ? (double) ~began / 1000 : slow.ended;
	slow.longest = (double) pg_atomic_exchange_u64(&shared->slow_longest, 0) / 1000;
	return slow;
}

WaitSummary
wait_counts_take(WaitKind kind)
{
	Counters   *taken = &shared->taken[kind];
	WaitSummary summary = {0};
	uint64		count = 0;
	uint64		time = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		Counters   *own = &shared->of_process[i][kind];

		count += own->count;
		time += own->time;
		if (pg_atomic_read_u64(&own->longest) > 0)
			summary.longest = fmax(summary.longest, (double) pg_atomic_exchange_u64(&own->longest, 0) / 1000);
	}
	if (count == taken->count)
		return summary;
	summary.count = (int64) (count - taken->count);
	summary.time = (double) (time - taken->time) / 1000;
	taken->count = count;
	taken->time = time;

	pg_read_barrier();
	for (int i = 0; i < MaxBackends; i++)
	{
		for (int bucket = 0; bucket < WAIT_BUCKETS && shared->of_process[i][kind].time > 0; bucket++)
			summary.buckets[bucket] += shared->of_process[i][kind].buckets[bucket];
	}
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
	{
		summary.buckets[bucket] -= taken->buckets[bucket];
		taken->buckets[bucket] += summary.buckets[bucket];
	}
	return summary;
}
