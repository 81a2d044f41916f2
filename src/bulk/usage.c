/*
 * usage.c
 *	  The I/O that this process has caused.
 *
 * Core counts a block as read even if the kernel had it, and counts nothing of
 * a base backup's reads or of an index build's writes.  So those come from the
 * kernel's accounting, which includes its readahead.
 */
#include "postgres.h"

#include <math.h>
#include <sys/resource.h>

#include "base/kernel_files.h"
#include "bulk/usage.h"
#include "executor/instrument.h"
#include "server/processes.h"

/* The unit of getrusage(). */
#define SECTOR_BYTES 512.0

/* Blocks that the kernel had make up for no more than this of what it reads ahead. */
#define READAHEAD_BYTES (16.0 * 1024 * 1024)

/*
 * Under io_method = worker, auxiliary processes do our reads.  We take theirs
 * for ours, as far as we have asked for as many bytes.
 */
static double
read_for_us(double asked)
{
	static double counted;
	static double unclaimed;
	double		total = 0;
	double		ours;

	if (asked == 0)
	{
		/* What they read meanwhile is for others. */
		counted = unclaimed = 0;
		return 0;
	}
	for (int i = 0; i < NUM_AUXILIARY_PROCS; i++)
	{
		int			pid = GetPGProcByNumber(MaxBackends + i)->pid;

		total += pid != 0 ? fmax(kernel_file_process_io(pid, "read_bytes: "), 0) : 0;
	}
	unclaimed = Min(unclaimed, READAHEAD_BYTES) + asked;
	ours = counted > 0 ? Min(Max(total - counted, 0), unclaimed) : 0;
	unclaimed -= ours;
	counted = total;
	return ours;
}

Usage
usage_take(void)
{
	static Usage counted;
	static int64 blocks_read;
	struct rusage kernels;
	Usage		totals;
	Usage		usage;

	getrusage(RUSAGE_SELF, &kernels);
	totals.of[USAGE_WAL] = (double) pgWalUsage.wal_bytes;
	totals.of[USAGE_READ] = (double) kernels.ru_inblock * SECTOR_BYTES;
	totals.of[USAGE_EVICTED] = (double) pgBufferUsage.shared_blks_written * BLCKSZ;
	totals.of[USAGE_CACHED] = (double) kernels.ru_oublock * SECTOR_BYTES;
	for (int kind = 0; kind < USAGES; kind++)
		usage.of[kind] = totals.of[kind] - counted.of[kind];
	counted = totals;

	if (reads_are_delegated())
		usage.of[USAGE_READ] += read_for_us((double) (pgBufferUsage.shared_blks_read - blocks_read) * BLCKSZ);
	blocks_read = pgBufferUsage.shared_blks_read;
	return usage;
}
