/*
 * activity.c
 *	  Counters of the readahead policy and of writes, in shared memory.
 *
 * Every read and eviction counts here, so one set of counters would be a
 * contended cache line.  Instead each process adds atomically to one of many
 * copies, chosen by its number, and a reader sums them.  Nothing is locked, so
 * neither a reading nor a reset is atomic across the copies.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "port/atomics.h"
#include "server/compat.h"
#include "stats/activity.h"

#define COPIES 64
#define FIRST_CLEANER_COUNTER (DECISIONS * READ_COUNTERS)
#define SESSIONS_PAGES (FIRST_CLEANER_COUNTER + CLEANER_COUNTERS)
#define AHEAD_BUFFERS (SESSIONS_PAGES + 1)
#define AHEAD_MS (SESSIONS_PAGES + 2)
#define FIRST_TRAFFIC (SESSIONS_PAGES + 3)
#define COUNTERS (FIRST_TRAFFIC + TRAFFICS)

typedef union CounterSet
{
	pg_atomic_uint64 values[COUNTERS];
	char		padding[CACHELINEALIGN(COUNTERS * sizeof(pg_atomic_uint64))];
} CounterSet;

static CounterSet *copies;

static void
zero_counters(int count, void (*set) (volatile pg_atomic_uint64 *, uint64))
{
	for (int copy = 0; copy < COPIES; copy++)
	{
		for (int i = 0; i < count; i++)
			set(&copies[copy].values[i], 0);
	}
}

void
activity_reserve(void)
{
	copies = reserve_memory("bulk_io activity", COPIES * sizeof(CounterSet));
	if (copies != NULL)
		zero_counters(COUNTERS, pg_atomic_init_u64);
}

void
activity_reset(void)
{
	zero_counters(SESSIONS_PAGES, pg_atomic_write_u64);
}

static void
add(unsigned int counter, int64 amount)
{
	if (amount != 0)
		pg_atomic_fetch_add_u64(&copies[(uint32) MyProcNumber % COPIES].values[counter], amount);
}

static int64
sum(unsigned int counter)
{
	uint64		total = 0;

	for (int copy = 0; copy < COPIES; copy++)
		total += pg_atomic_read_u64(&copies[copy].values[counter]);
	return (int64) total;
}

void
activity_count_read(Decision decision, int blocks, int advised)
{
	add(decision * READ_COUNTERS + READ_REQUESTS, 1);
	add(decision * READ_COUNTERS + READ_BLOCKS, blocks);
	add(decision * READ_COUNTERS + READ_ADVICE_CALLS, advised > 0);
	add(decision * READ_COUNTERS + READ_BLOCKS_ADVISED, advised);
}

void
activity_count_cleaner(CleanerCounter counter, int64 amount)
{
	add(FIRST_CLEANER_COUNTER + counter, amount);
}

void
activity_count_sessions_pages(int64 pages)
{
	add(SESSIONS_PAGES, pages);
}

int64
activity_of_sessions(void)
{
	return sum(SESSIONS_PAGES);
}

void
activity_count_traffic(Traffic traffic, int64 bytes)
{
	add(FIRST_TRAFFIC + traffic, bytes);
}

int64
activity_of_traffic(Traffic traffic)
{
	return sum(FIRST_TRAFFIC + traffic);
}

void
activity_count_ahead(Ahead ahead)
{
	add(AHEAD_BUFFERS, ahead.buffers);
	add(AHEAD_MS, ahead.ms);
}

Ahead
activity_take_ahead(void)
{
	Ahead		ahead = {0};

	for (int copy = 0; copy < COPIES; copy++)
	{
		ahead.buffers += (int64) pg_atomic_exchange_u64(&copies[copy].values[AHEAD_BUFFERS], 0);
		ahead.ms += (int64) pg_atomic_exchange_u64(&copies[copy].values[AHEAD_MS], 0);
	}
	return ahead;
}

int64
activity_of_reads(Decision decision, ReadCounter counter)
{
	return sum(decision * READ_COUNTERS + counter);
}

int64
activity_of_cleaner(CleanerCounter counter)
{
	return sum(FIRST_CLEANER_COUNTER + counter);
}
