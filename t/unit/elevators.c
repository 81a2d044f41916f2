/*
 * elevators.c
 *	  Every elevator returns a permutation, in its stated order.
 */
#include "postgres.h"

#include <math.h>

#include "elevator/builtin.h"
#include "elevator/entries.h"
#include "property.h"

#define MAX_ENTRIES 3000
#define MAX_TABLESPACES 40

static BulkIOEntry input[MAX_ENTRIES];
static BulkIOEntry output[MAX_ENTRIES];

/* Written out again, so as not to test the comparator against itself. */
static bool
precedes(const BulkIOEntry *a, const BulkIOEntry *b)
{
	const uint32 left[] = {a->tablespace, a->database, a->relfilenode, a->fork, a->block};
	const uint32 right[] = {b->tablespace, b->database, b->relfilenode, b->fork, b->block};

	for (size_t i = 0; i < lengthof(left); i++)
	{
		if (left[i] != right[i])
			return left[i] < right[i];
	}
	return false;
}

static bool
is_listed(const BulkIOEntry *entry, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (input[i].block == entry->block && !precedes(&input[i], entry) && !precedes(entry, &input[i]))
			return true;
	}
	return false;
}

/* Runs in few files with equal numbers, around the ends of segments and of the range. */
static int
generate(void)
{
	static const int sizes[] = {0, 1, 2, 30, 400, MAX_ENTRIES};
	static const BlockNumber places[] = {0, RELSEG_SIZE - 150, 2 * RELSEG_SIZE - 20, MaxBlockNumber - 500};
	static const Oid numbers[] = {1259, 16384, 0x80000001, 0xFFFFFFFF};
	int			wanted = sizes[random_between(0, lengthof(sizes) - 1)];
	int			tablespaces = random_between(0, 1) ? random_between(1, 3) : MAX_TABLESPACES;
	int			longest = random_between(0, 1) ? 3 : 300;
	int			count = 0;

	while (count < wanted)
	{
		BulkIOEntry entry = {
			.tablespace = random_between(0, tablespaces - 1),
			.database = numbers[random_between(0, 3)],
			.relfilenode = numbers[random_between(0, 3)],
			.fork = random_between(0, 3) == 0 ? random_between(1, MAX_FORKNUM) : 0,
			.block = places[random_between(0, 3)] + random_between(0, 200),
		};

		for (int left = random_between(1, longest); left > 0 && count < wanted; left--, entry.block++)
		{
			if (!is_listed(&entry, count))
				input[count++] = entry;
		}
	}

	for (int i = 0; i < count; i++)
	{
		int			other = random_between(i, count - 1);
		BulkIOEntry chosen = input[other];

		input[other] = input[i];
		input[i] = chosen;
		input[i].buffer = i;
	}
	return count;
}

static void
order_and_check_permutation(const BulkIOElevator *elevator, int count, const BulkIOOrderOptions *options)
{
	bool		seen[MAX_ENTRIES] = {0};

	memcpy(output, input, sizeof(input));
	elevator->order(output, count, options);
	for (int i = 0; i < count; i++)
	{
		int			buffer = output[i].buffer;

		REQUIRE(buffer < count && !seen[buffer]);
		REQUIRE(memcmp(&output[i], &input[buffer], offsetof(BulkIOEntry, rank)) == 0);
		seen[buffer] = true;
	}
}

static void
check_runs(int count, int max_run)
{
	for (int i = 0; i < count; i++)
	{
		int			length = run_length(output + i, count - i, max_run);
		const BulkIOEntry *last = &output[i + length - 1];
		BulkIOEntry expected = output[i];

		expected.block += length - 1;
		REQUIRE(length <= max_run && last->block / RELSEG_SIZE == output[i].block / RELSEG_SIZE);
		REQUIRE(!precedes(last, &expected) && !precedes(&expected, last));
	}
}

static void
check_round_robin(const BulkIOEntry *entries, int count, int max_run)
{
	int			total[MAX_TABLESPACES] = {0};
	int			done[MAX_TABLESPACES] = {0};
	int			in_run[MAX_TABLESPACES] = {0};
	const BulkIOEntry *last[MAX_TABLESPACES] = {0};

	for (int i = 0; i < count; i++)
		total[entries[i].tablespace]++;

	for (const BulkIOEntry *entry = entries; entry < entries + count; entry++)
	{
		Oid			t = entry->tablespace;

		REQUIRE(last[t] == NULL || precedes(last[t], entry));

		/* No other tablespace cuts into a run. */
		if (last[t] != NULL && in_run[t] < max_run && bulk_io_continues_run(last[t], entry))
			REQUIRE(last[t] == entry - 1);
		else
			in_run[t] = 0;
		in_run[t]++;
		done[t]++;
		last[t] = entry;

		/*
		 * Nor does any get further ahead of another than their runs force it
		 * to.
		 */
		for (int other = 0; other < MAX_TABLESPACES; other++)
		{
			if (total[other] > 0)
				REQUIRE(fabs((double) done[t] / total[t] - (double) done[other] / total[other]) <=
						(double) max_run / total[t] + (double) max_run / total[other]);
		}
	}
}

static void
check_partitions(int count, const BulkIOOrderOptions *options)
{
	int			start = 0;

	for (int end = 1; end <= count; end++)
	{
		uint32		group = partition_of(&output[start], options->partitions);
		BulkIOEntry chunk_start = output[end - 1];

		chunk_start.block -= chunk_start.block % 128;
		REQUIRE(partition_of(&chunk_start, options->partitions) == group);
		REQUIRE(group < (uint32) options->partitions);
		if (end < count && partition_of(&output[end], options->partitions) == group)
			continue;

		REQUIRE(end == count || partition_of(&output[end], options->partitions) > group);
		check_round_robin(output + start, end - start, options->max_run);
		start = end;
	}
}

/* Ranked by their slots in src/stagger.md, to which t/stagger/format.pl holds core. */
static void
check_slots(void)
{
	const BulkIOEntry known[] = {
		{.tablespace = 1663,.database = 5,.relfilenode = 16384,.block = 0,.rank = 55},
		{.tablespace = 1663,.database = 5,.relfilenode = 16384,.block = 128,.rank = 26},
		{.tablespace = 1664,.database = 0,.relfilenode = 1260,.block = 127,.rank = 44},
		{.tablespace = 16500,.database = 16401,.relfilenode = 4000000000,.block = 131072,.rank = 52},
	};

	for (size_t i = 0; i < lengthof(known); i++)
		REQUIRE(partition_of(&known[i], PARTITION_SLOTS) == known[i].rank);
}

void
check_elevators(void)
{
	BulkIOOrderOptions options = {1 << random_between(0, 7), random_between(1, 64)};
	int			count = generate();

	order_and_check_permutation(&fifo_elevator, count, &options);
	for (int i = 0; i < count; i++)
		REQUIRE(output[i].buffer == i);

	order_and_check_permutation(&sorted_elevator, count, &options);
	for (int i = 1; i < count; i++)
		REQUIRE(precedes(&output[i - 1], &output[i]));
	check_runs(count, options.max_run);

	order_and_check_permutation(&tablespace_rr_elevator, count, &options);
	check_round_robin(output, count, options.max_run);

	order_and_check_permutation(&partitioned_elevator, count, &options);
	check_partitions(count, &options);
	check_slots();
}
