/*
 * policy.c
 *	  What to tell the kernel before a read.  Pure.
 *
 * The only advice ever given is WILLNEED.  Asking for exactly the blocks about
 * to be read turns readahead off for that one read: it finds its pages in the
 * cache, and only a miss sets readahead going.  Unlike RANDOM, that leaves
 * nothing on a descriptor, so it works whichever process does the reading, and
 * there is nothing to undo.
 *
 * Recent reads are sorted into runs, several to a file.  Under "adaptive":
 *
 *	a lone read			nothing; the kernel does not read ahead of those
 *	a short run			the blocks wanted, and as many as the last two runs had
 *	long, and dense		nothing; the kernel's growing window is the cheapest
 *	long, with gaps		a growing window, since gaps throw the kernel off
 *	long, backward		a growing window, since the kernel has none
 *
 * Under "sequential" every run gets a growing window.  Any session may choose
 * the policy, so under none does a lone read bring in more than itself.
 */
#include "postgres.h"

#include "readahead/policy.h"

static bool
same_file(const Read *a, const Read *b)
{
	return RelFileLocatorEquals(a->locator, b->locator) && a->fork == b->fork;
}

/*
 * The blocks between the run's last read and this one, going in that
 * direction.
 */
static int64
gap_to(const ReadRun *run, const Read *read, int direction)
{
	if (direction > 0)
		return (int64) read->first - ((int64) run->last.first + run->last.count);
	return (int64) run->last.first - ((int64) read->first + read->count);
}

/*
 * If the read continues the run in this direction, account for the gap between
 * them and return true.  The caller adds the read itself.
 */
static bool
extend(ReadRun *run, const Read *read, int direction)
{
	int64		gap = gap_to(run, read, direction);

	if (run->direction == -direction || gap < 0 || gap > (read->parallel ? MAX_PARALLEL_GAP : MAX_GAP))
		return false;

	run->direction = direction;
	if (read->parallel)
		run->length += gap;
	else
		run->skipped += gap;
	return true;
}

/* The run that this read continues, or a new one in place of the stalest. */
static ReadRun *
find_run(ReadHistory *history, const Read *read)
{
	ReadRun    *stalest = history->runs;
	const ReadRun *previous = NULL;
	ReadRun		fresh = {0};

	for (ReadRun *run = history->runs; run < history->runs + TRACKED_RUNS; run++)
	{
		if (run->used < stalest->used)
			stalest = run;
		if (run->used == 0 || !same_file(&run->last, read))
			continue;
		if (extend(run, read, 1) || extend(run, read, -1))
			return run;
		if (previous == NULL || run->used > previous->used)
			previous = run;
	}

	if (previous != NULL)
	{
		fresh.follows_long = previous->length > SHORT_RUN;
		fresh.length_before = previous->skipped == 0 ? previous->length : 0;
		fresh.expected = Min(Min(fresh.length_before, previous->length_before), SHORT_RUN);
	}
	*stalest = fresh;
	return stalest;
}

/*
 * Keep about "window" blocks asked for ahead of the run, within the segment of
 * its last read.  While more than half a window remains, the advice is empty.
 */
static Advice
advise_window(ReadRun *run, int direction, int64 window)
{
	const Read *read = &run->last;
	int64		segment = read->first - read->first % RELSEG_SIZE;
	int64		from = read->first;
	int64		to = from + read->count;
	bool		covered = run->advised_from <= from && to <= run->advised_to;
	Advice		advice = {.decision = direction > 0 ? DECISION_FORWARD : DECISION_BACKWARD};

	if (covered && (direction > 0 ? run->advised_to - to : from - run->advised_from) > window / 2)
		return advice;

	if (direction > 0)
	{
		from = covered ? run->advised_to : from;
		to = Min(Max(from + window, to), Min(segment + RELSEG_SIZE, (int64) MaxBlockNumber + 1));
	}
	else
	{
		to = covered ? run->advised_from : to;
		from = Max(Min(to - window, from), segment);
	}

	run->advised_from = covered ? Min(run->advised_from, from) : from;
	run->advised_to = covered ? Max(run->advised_to, to) : to;
	advice.first = (BlockNumber) from;
	advice.count = (int) (to - from);
	return advice;
}

/*
 * Ask for the blocks of the read and, if the run has no gaps, for as many more
 * as it is expected to have.  One such request is as fast as the kernel's
 * readahead, and reads less in vain.
 */
static Advice
advise_short(ReadRun *run)
{
	const Read *read = &run->last;
	Advice		advice = {0};

	if (read->first < run->advised_from || read->first + read->count > run->advised_to)
		advice = advise_window(run, run->direction, read->count + (run->skipped == 0 ? Max(run->expected - run->length, 0) : 0));
	advice.decision = DECISION_EXACT;
	return advice;
}

Advice
readahead_decide(ReadHistory *history, ReadaheadPolicy policy, const Read *read)
{
	const Advice nothing = {.decision = DECISION_KERNEL};
	const Advice exact = {DECISION_EXACT, read->first, read->count};
	ReadRun    *run;

	/* Scans, maintenance and pg_prewarm keep their speed under every policy. */
	if (policy == READAHEAD_OS || read->bulk || read->count > SHORT_RUN)
		return nothing;
	if (policy == READAHEAD_RANDOM)
		return exact;

	run = find_run(history, read);
	run->last = *read;
	run->length += read->count;
	run->used = ++history->clock;

	if (run->direction == 0)
		return nothing;
	if (policy == READAHEAD_SEQUENTIAL)
		return advise_window(run, run->direction, Min(SEQUENTIAL_GROWTH * run->length, MAX_WINDOW));
	if (run->length <= SHORT_RUN && !run->follows_long)
		return advise_short(run);
	if (read->streamed || (run->direction > 0 && run->skipped * 8 <= run->length))
		return nothing;
	return advise_window(run, run->direction, Min(2 * (run->length + run->skipped), MAX_WINDOW));
}
