/*
 * ordering.c
 *	  Time one built-in elevator on shuffled entries, without a server.
 *
 * Usage: ordering ELEVATOR COUNT
 *
 * Prints the seconds taken, and the kB by which the peak memory grew.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "elevator/builtin.h"
#include "portability/instr_time.h"

#define TABLESPACES 4
#define RELATIONS 64

static const BulkIOElevator *const elevators[] = {
	&fifo_elevator, &sorted_elevator, &tablespace_rr_elevator, &partitioned_elevator,
};

/* Whole relations, their pages scattered over the pool. */
static void
fill_shuffled(BulkIOEntry *entries, uint32 count)
{
	pg_prng_state random;

	pg_prng_seed(&random, 1);
	for (uint32 i = 0; i < count; i++)
	{
		uint64		place = pg_prng_uint64_range(&random, 0, i);

		entries[i] = entries[place];
		entries[place] = (BulkIOEntry)
		{
			.tablespace = 1 + i % TABLESPACES,
				.database = 1,
				.relfilenode = 1 + i % RELATIONS,
				.block = i / RELATIONS,
				.buffer = i,
		};
	}
}

/* Equal for every order of the same entries. */
static uint64
fingerprint(const BulkIOEntry *entries, uint32 count)
{
	uint64		sum = 0;

	for (uint32 i = 0; i < count; i++)
		sum += (uint64) entries[i].buffer * entries[i].buffer + entries[i].block;
	return sum;
}

/* Unlike getrusage(), this leaves out the process that started us. */
static long
peak_kb(void)
{
	FILE	   *status = fopen("/proc/self/status", "r");
	char		line[256];
	long		kb = 0;

	if (status == NULL)
		exit(1);
	while (fgets(line, sizeof(line), status) != NULL)
	{
		if (strncmp(line, "VmHWM:", 6) == 0)
			kb = strtol(line + 6, NULL, 10);
	}
	(void) fclose(status);
	return kb;
}

static int
measure(const BulkIOElevator *elevator, uint32 count)
{
	const BulkIOOrderOptions options = {.max_run = 128,.partitions = 16};
	BulkIOEntry *entries = calloc(count, sizeof(BulkIOEntry));
	instr_time	start;
	instr_time	elapsed;
	uint64		expected;
	long		peak;
	bool		intact;

	if (entries == NULL)
		return 1;
	fill_shuffled(entries, count);
	expected = fingerprint(entries, count);

	peak = peak_kb();
	INSTR_TIME_SET_CURRENT(start);
	elevator->order(entries, count, &options);
	INSTR_TIME_SET_CURRENT(elapsed);
	INSTR_TIME_SUBTRACT(elapsed, start);
	peak = peak_kb() - peak;

	intact = fingerprint(entries, count) == expected;
	free(entries);
	printf("%.9f %ld\n", INSTR_TIME_GET_DOUBLE(elapsed), peak);
	return intact ? 0 : 1;
}

int
main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < lengthof(elevators); i++)
	{
		if (strcmp(argv[1], elevators[i]->name) == 0)
			return measure(elevators[i], (uint32) strtoul(argv[2], NULL, 10));
	}
	fprintf(stderr, "usage: %s ELEVATOR COUNT\n", argv[0]);
	return 2;
}
