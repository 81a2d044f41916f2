/*
 * adviser.c
 *	  Applies the readahead policy to the buffer manager's reads.
 */
#include "postgres.h"

#include "access/xact.h"
#include "postmaster/bgworker.h"
#include "readahead/adviser.h"
#include "readahead/policy.h"
#include "server/files.h"

/*
 * Linux drops the part of a request beyond the device's limit, which is never
 * less than this.
 */
#define PIECE_BLOCKS (128 * 1024 / BLCKSZ)

const char *
adviser_problem(void)
{
#ifdef USE_PREFETCH
	if (io_direct_flags & IO_DIRECT_DATA)
		return "There is no readahead under direct I/O.";
	return NULL;
#else
	return "The server was built without posix_fadvise().";
#endif
}

/*
 * Autoprewarm reads in bulk, but uses no strategy by which we could tell.  It
 * reads whatever scatter of pages the pool last held.
 */
static bool
is_autoprewarm(void)
{
	return MyBgworkerEntry != NULL && strcmp(MyBgworkerEntry->bgw_library_name, "pg_prewarm") == 0;
}

void
adviser_before_read(const ReadBuffersOperation *operation, BlockNumber first, int count)
{
	static ReadHistory history;
	ReadSource	source;
	Read		read;
	Advice		advice;

	if (readahead_policy == READAHEAD_OS || !extension_is_enabled() || adviser_problem() != NULL)
		return;

	source = files_read_source(operation);
	read.locator = locator_of_smgr(source.relation);
	read.fork = source.fork;
	read.first = first;
	read.count = count;
	read.bulk = source.has_strategy || is_autoprewarm();
	read.streamed = source.is_streamed;
	read.parallel = IsInParallelMode();

	advice = readahead_decide(&history, readahead_policy, &read);
	for (int done = 0; done < advice.count; done += PIECE_BLOCKS)
	{
		int			size = Min(advice.count - done, PIECE_BLOCKS);

		/* What will be read first is asked for first. */
		(void) smgrprefetch(source.relation, read.fork,
							advice.first + (advice.decision == DECISION_BACKWARD ? advice.count - done - size : done), size);
	}
	activity_count_read(advice.decision, count, advice.count);
}
