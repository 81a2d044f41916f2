/*
 * readahead.c
 *	  The readahead policy, on traces of reads.
 */
#include "postgres.h"

#include "property.h"
#include "readahead/policy.h"

#define MAX_SCANS 6
#define STEPS 1500

typedef struct Trace
{
	Read		read;
	int			stride;
	int64		low;			/* what has been advised */
	int64		high;
	int			calls;
} Trace;

static Advice
decide(ReadHistory *history, ReadaheadPolicy policy, const Read *read)
{
	Advice		advice = readahead_decide(history, policy, read);

	REQUIRE(advice.count >= 0 && advice.count <= MAX_WINDOW);
	if (advice.count > 0)
	{
		int64		last = (int64) advice.first + advice.count - 1;

		REQUIRE(advice.first / RELSEG_SIZE == read->first / RELSEG_SIZE);
		REQUIRE(last / RELSEG_SIZE == read->first / RELSEG_SIZE && last <= MaxBlockNumber);
		REQUIRE(policy != READAHEAD_OS && !read->bulk);
	}
	return advice;
}

static void
check_any_reads(void)
{
	static const BlockNumber places[] = {0, RELSEG_SIZE - 30, MaxBlockNumber - 60};
	ReadHistory history = {0};

	for (int i = 0; i < STEPS; i++)
	{
		Read		read = {
			.locator.relNumber = random_between(1, 2),
			.first = places[random_between(0, 2)] + random_between(0, 60),
			.bulk = random_between(0, 9) == 0,
			.streamed = random_between(0, 1),
			.parallel = random_between(0, 1),
		};
		int			room = (int) Min(RELSEG_SIZE - read.first % RELSEG_SIZE, MaxBlockNumber - read.first + 1);
		ReadaheadPolicy policy = random_between(READAHEAD_OS, READAHEAD_SEQUENTIAL);
		Advice		advice;

		read.count = read.streamed ? random_between(1, Min(room, 16)) : 1;
		advice = decide(&history, policy, &read);
		if (policy == READAHEAD_RANDOM && !read.bulk && !read.streamed)
			REQUIRE(advice.first == read.first && advice.count == 1);
	}
}

/* Short runs with gaps are asked for exactly, but for their first block. */
static void
check_short_runs(void)
{
	ReadHistory history = {0};

	for (int run = 0; run < 100; run++)
	{
		Read		read = {.first = run * 1000 + 500,.count = 1};
		int			direction = random_between(0, 1) ? 1 : -1;

		REQUIRE(decide(&history, READAHEAD_ADAPTIVE, &read).count == 0);
		for (int left = random_between(0, SHORT_RUN - 1); left > 0; left--)
		{
			Advice		advice;

			read.first += direction * random_between(2, MAX_GAP + 1);
			advice = decide(&history, READAHEAD_ADAPTIVE, &read);
			REQUIRE(advice.first == read.first && advice.count == 1);
		}
	}
}

/* From the third on, ranges of one length take one request each, and nothing is wasted. */
static void
check_like_ranges(void)
{
	ReadHistory history = {0};
	int			length = random_between(2, SHORT_RUN);
	int			direction = random_between(0, 1) ? 1 : -1;

	for (int run = 0; run < 100; run++)
	{
		Read		read = {.first = run * 1000 + 500,.count = 1};
		int			calls = 0;
		int			advised = 0;

		for (int i = 0; i < length; i++, read.first += direction)
		{
			Advice		advice = decide(&history, READAHEAD_ADAPTIVE, &read);

			calls += advice.count > 0;
			advised += advice.count;
		}
		REQUIRE(advised == length - 1 && (run < 2 || calls == 1));
	}
}

/* No policy that a session can choose turns short reads into long ones. */
static void
check_waste(void)
{
	ReadHistory history = {0};
	ReadaheadPolicy policy = random_between(READAHEAD_OS, READAHEAD_SEQUENTIAL);
	int			longest = random_between(1, 3);
	int			blocks = 0;
	int			advised = 0;

	for (int run = 0; run < 100; run++)
	{
		Read		read = {.first = run * 1000,.count = 1};

		for (int left = random_between(1, longest); left > 0; left--, read.first++, blocks++)
			advised += decide(&history, policy, &read).count;
	}
	REQUIRE(advised <= (longest == 1 ? 1 : 2 * SEQUENTIAL_GROWTH) * blocks);
}

static void
step_scan(ReadHistory *history, Trace *scan, int step)
{
	Advice		advice = decide(history, READAHEAD_ADAPTIVE, &scan->read);

	if (step > SHORT_RUN && scan->stride == 1)
		REQUIRE(advice.decision == DECISION_KERNEL);
	else if (step > SHORT_RUN)
		REQUIRE(advice.decision == (scan->stride > 0 ? DECISION_FORWARD : DECISION_BACKWARD));

	if (advice.count > 0 && advice.decision != DECISION_EXACT)
	{
		int64		end = (int64) advice.first + advice.count;

		/* Nothing is asked for twice, nor far beyond what the run has earned. */
		REQUIRE(scan->calls == 0 || (scan->stride > 0 ? advice.first >= scan->high : end <= scan->low));
		REQUIRE(advice.count <= 2 * (step + 1) * abs(scan->stride));
		scan->low = scan->calls == 0 ? advice.first : Min(scan->low, advice.first);
		scan->high = Max(scan->high, end);
		scan->calls++;
	}
	if (step > SHORT_RUN && scan->stride != 1)
		REQUIRE(scan->low <= scan->read.first && scan->read.first < scan->high);
	scan->read.first += scan->stride;
}

/* Interleaved scans, some of one file, across a segment's end and amid lone reads. */
static void
check_long_runs(void)
{
	ReadHistory history = {0};
	Trace		scans[MAX_SCANS] = {0};
	int			count = random_between(1, MAX_SCANS);

	for (int i = 0; i < count; i++)
	{
		scans[i].stride = random_between(1, MAX_GAP + 1) * (random_between(0, 1) ? 1 : -1);
		scans[i].read.locator.relNumber = random_between(1, 2);
		scans[i].read.first = (i + 1) * RELSEG_SIZE - scans[i].stride * random_between(0, STEPS);
		scans[i].read.count = 1;
	}

	for (int step = 0; step < STEPS; step++)
	{
		Read		lone = {.locator.relNumber = 3,.first = step * 100,.count = 1};

		for (int i = 0; i < count; i++)
			step_scan(&history, &scans[i], step);
		REQUIRE(decide(&history, READAHEAD_ADAPTIVE, &lone).count == 0);
	}

	for (int i = 0; i < count; i++)
		REQUIRE(scans[i].calls <= STEPS * abs(scans[i].stride) / MAX_WINDOW + 10);
}

/* One worker's part of a parallel scan is dense, together with the others'. */
static void
check_parallel_scan(void)
{
	ReadHistory history = {0};
	Read		read = {.count = 1,.parallel = true};

	for (int step = 0; step < STEPS; step++)
	{
		Advice		advice = decide(&history, READAHEAD_ADAPTIVE, &read);

		REQUIRE(step < SHORT_RUN || advice.decision == DECISION_KERNEL);
		read.first += random_between(1, MAX_PARALLEL_GAP + 1);
	}
}

void
check_readahead(void)
{
	check_any_reads();
	check_short_runs();
	check_like_ranges();
	check_waste();
	check_long_runs();
	check_parallel_scan();
}
