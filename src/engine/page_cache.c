/*
 * page_cache.c
 *	  Asking the kernel which blocks of a file it has yet to write.
 *
 * Linux 6.5 answers that with cachestat().  Older kernels and many container
 * profiles lack it, so there we probe.
 *
 * A direct read has to wait until its range is written back.  With RWF_NOWAIT
 * it fails with EAGAIN instead, and since Linux 5.13 only if a page of the
 * range is dirty or under writeback.  We read into memory that cannot be
 * written, so that a clean range fails too, with EFAULT, before anything goes
 * to the device.  Bisection turns these answers into positions and counts.
 *
 * That is how ext4 and XFS behave, but not in every version or with every
 * mount option.  So each process first tries it out on each file system.
 */
#include "postgres.h"

#include <fcntl.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/system_calls.h"
#include "common/hashfn.h"
#include "engine/page_cache.h"

/* The C library has no wrapper. */
#ifndef SYS_cachestat
#define SYS_cachestat 451
#endif

/*
 * The most that one probe covers.  The kernel keeps writers out of the file
 * while it looks at each cached page, which for this many takes under 1 ms.
 */
#define PROBE_BLOCKS 4096

/*
 * A writer's lock on the file fails a probe, too.  We outwait it this long.  A
 * writer that the kernel throttles can hold it for longer.
 */
#define LOCKED_FOR_MS 250
#define LOCKED_PAUSE_USECS 50

#define MAX_FILE_SYSTEMS 64

typedef struct CacheCounts
{
	uint64		cached;
	uint64		dirty;
	uint64		in_writeback;
	uint64		evicted;
	uint64		lately_evicted;
} CacheCounts;

/* One question, which takes many probes. */
typedef struct Search
{
	int			fd;
	double		lock_patience;	/* milliseconds left */
	int			exact;			/* blocks to count before estimating */
	bool		has_failed;
} Search;

static const char *cachestat_problem;
static const char *probe_problem;
static void *unwritable;

static int
try_cachestat(void)
{
	return syscall(SYS_cachestat, -1, NULL, NULL, 0) < 0 ? errno : 0;
}

/* Not the wrapper, which hides ENOSYS. */
static int
try_preadv2(void)
{
	return syscall(SYS_preadv2, -1, NULL, 0, 0L, 0L, 0) < 0 ? errno : 0;
}

static int
try_fstatfs(void)
{
	struct statfs ignored;

	return fstatfs(-1, &ignored) < 0 ? errno : 0;
}

void
page_cache_init(void)
{
	cachestat_problem = system_call_problem("cachestat", try_cachestat, EBADF);
	if (cachestat_problem == NULL)
		return;

	probe_problem = system_call_problem("preadv2", try_preadv2, EBADF);
	if (probe_problem == NULL)
		probe_problem = system_call_problem("fstatfs", try_fstatfs, EBADF);
	if (probe_problem != NULL)
		return;

	unwritable = mmap(NULL, (size_t) PROBE_BLOCKS * BLCKSZ, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (unwritable == MAP_FAILED)
		probe_problem = "The server ran out of address space as it started.";
}

const char *
page_cache_cachestat_problem(void)
{
	return cachestat_problem;
}

int
page_cache_access(void)
{
	return cachestat_problem != NULL && probe_problem == NULL ? O_RDONLY | O_DIRECT | O_NOATIME : O_RDONLY;
}

static bool
ask_cachestat(int fd, const Range *range, CacheCounts *pages)
{
	uint64		bytes[2] = {(uint64) range->first * BLCKSZ, (uint64) range->count * BLCKSZ};

	return syscall(SYS_cachestat, fd, bytes, pages, 0) == 0;
}

/* Returns 0 for clean blocks, EAGAIN if they may not be, or another errno. */
static int
probe(int fd, int first, int count)
{
	struct iovec nowhere = {unwritable, (size_t) count * BLCKSZ};

	return preadv2(fd, &nowhere, 1, (off_t) first * BLCKSZ, RWF_NOWAIT) >= 0 || errno == EFAULT ? 0 : errno;
}

static int
probe_scratch_file(int fd)
{
	int			result = fcntl(fd, F_SETFL, O_DIRECT) == 0 ? probe(fd, 0, 1) : errno;

	return fcntl(fd, F_SETFL, 0) == 0 ? result : errno;
}

/*
 * Do probes work in this directory?  In a file without a name, a cached block
 * must show as clean until it is written to.  Returns -1 if that cannot be
 * tried just now, as on a full disk.
 */
static int
try_probes_in(const char *directory)
{
	int			fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
	int			works = -1;
	struct statfs file_system;
	char		byte = 0;

	if (fd < 0)
		return errno == EOPNOTSUPP ? false : -1;

	/* Btrfs would pass, and then call every compressed extent dirty. */
	if (fstatfs(fd, &file_system) != 0 || (file_system.f_type != EXT4_SUPER_MAGIC && file_system.f_type != XFS_SUPER_MAGIC))
		works = false;
	else if (ftruncate(fd, BLCKSZ) == 0 && pread(fd, &byte, 1, 0) == 1)
	{
		if (probe_scratch_file(fd) != 0)
			works = false;
		else if (pwrite(fd, &byte, 1, 0) == 1)
			works = probe_scratch_file(fd) == EAGAIN;
	}
	close(fd);
	return works;
}

const char *
page_cache_probe_problem(void)
{
	static int	works = -1;

	if (probe_problem == NULL && works < 0)
		works = try_probes_in("global");
	if (works == false)
		return "Probing the cache instead needs Linux 5.13, and direct reads on ext4 or XFS.";
	return probe_problem;
}

/* Can this file be probed?  The answer is remembered for its file system. */
static bool
can_probe(const Segment *segment)
{
	static struct
	{
		dev_t		device;
		bool		works;
	}			known[MAX_FILE_SYSTEMS];
	static uint32 tried;
	struct stat status;
	SegmentPath directory;
	int			works;

	if (probe_problem != NULL || fstatat(segment->fd, "", &status, AT_EMPTY_PATH | AT_STATX_DONT_SYNC) != 0)
		return false;
	for (uint32 i = 0; i < Min(tried, MAX_FILE_SYSTEMS); i++)
	{
		if (known[i].device == status.st_dev)
			return known[i].works;
	}

	directory = segment->path;
	get_parent_directory(directory.str);
	works = try_probes_in(directory.str);
	if (works < 0)
		return false;
	known[tried % MAX_FILE_SYSTEMS].device = status.st_dev;
	known[tried++ % MAX_FILE_SYSTEMS].works = works;
	return works;
}

static Search
begin_search(const Segment *segment, int exact)
{
	Search		search = {segment->fd, LOCKED_FOR_MS, exact, !can_probe(segment)};

	return search;
}

/*
 * Bring the block's extent into memory.  A probe that had to do so would wait
 * for the disk with writers locked out, on ext4, or fail as if it had found a
 * dirty page, on XFS.
 */
static void
load_extent(int fd, int block)
{
	struct fiemap map = {.fm_start = (uint64) block * BLCKSZ,.fm_length = BLCKSZ};

	(void) ioctl(fd, FS_IOC_FIEMAP, &map);
}

/*
 * Is any of these blocks dirty or being written?  A probe beyond the end of the
 * segment can fail only for a writer's lock, and so tells that case apart.
 */
static bool
has_unwritten(Search *search, int first, int count)
{
	while (!search->has_failed)
	{
		int			result;
		double		paused;

		load_extent(search->fd, first);
		result = probe(search->fd, first, count);
		if (result != EAGAIN || probe(search->fd, RELSEG_SIZE, 1) != EAGAIN)
		{
			search->has_failed = result != 0 && result != EAGAIN;
			return result == EAGAIN;
		}
		paused = clock_ms();
		pg_usleep(LOCKED_PAUSE_USECS);
		search->lock_patience -= clock_ms() - paused;
		search->has_failed = search->lock_patience <= 0;
	}
	return false;
}

/*
 * Count the unwritten blocks of a range that has some.  Once enough have been
 * counted exactly, one of two halves that both have some stands for the other.
 * A hash chooses it, so that the same cache gives the same estimate.
 */
static int
count_unwritten(Search *search, int first, int count)
{
	int			half = count / 2;
	bool		in_lower;
	bool		in_upper;
	int			found;

	if (count == 1)
	{
		search->exact--;
		return 1;
	}

	in_lower = has_unwritten(search, first, half);
	in_upper = has_unwritten(search, first + half, count - half);
	if (in_lower && in_upper && search->exact < 0)
	{
		bool		is_upper = murmurhash32(first + half) & 1;

		return Min(2 * count_unwritten(search, first + is_upper * half, is_upper ? count - half : half), count);
	}

	found = in_lower ? count_unwritten(search, first, half) : 0;
	return found + (in_upper ? count_unwritten(search, first + half, count - half) : 0);
}

int
page_cache_count_dirty(const Segment *segment, const Range *range, int exact)
{
	int			end = range->first + range->count;
	int			dirty = 0;
	CacheCounts pages;
	Search		search;

	if (cachestat_problem == NULL)
	{
		if (!ask_cachestat(segment->fd, range, &pages))
			return -1;
		return (int) Min((pages.dirty * getpagesize() + BLCKSZ - 1) / BLCKSZ, (uint64) range->count);
	}

	search = begin_search(segment, exact);
	for (int first = range->first; first < end; first += PROBE_BLOCKS)
	{
		if (has_unwritten(&search, first, Min(end - first, PROBE_BLOCKS)))
			dirty += count_unwritten(&search, first, Min(end - first, PROBE_BLOCKS));
	}
	return search.has_failed ? -1 : dirty;
}

int
page_cache_is_in_writeback(const Segment *segment, const Range *range)
{
	CacheCounts pages;

	return ask_cachestat(segment->fd, range, &pages) ? pages.in_writeback > 0 : -1;
}

int
page_cache_count_leading_clean(const Segment *segment, const Range *range)
{
	Search		search = begin_search(segment, 0);
	int			clean = 0;
	int			stride = PROBE_BLOCKS;

	while (clean < range->count && stride > 0)
	{
		stride = Min(stride, range->count - clean);
		if (has_unwritten(&search, range->first + clean, stride))
			stride /= 2;
		else
			clean += stride;
	}
	return search.has_failed ? -1 : clean;
}
