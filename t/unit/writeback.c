/*
 * writeback.c
 *	  The kernel's rules are read rightly, and early writeback's follow from them.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cleaning/early_writeback.h"
#include "property.h"

#define IS_NEAR(a, b) (fabs((a) - (b)) <= 0.01 * fabs(b))

/* 3,000 IOPS and 125 MB/s. */
static const Terms volume = {{[DISK_REQUESTS] = 1 / 3.0,[DISK_FURTHER_PAGES] = 0.06}};

static void put(const char *name, const char *format,...) pg_attribute_printf(2, 3);

static void
put(const char *name, const char *format,...)
{
	char		path[MAXPGPATH];
	FILE	   *file;
	va_list		arguments;

	snprintf(path, sizeof(path), "%s/%s", getenv("BULK_IO_SCRATCH"), name);
	get_parent_directory(path);
	REQUIRE(pg_mkdir_p(path, S_IRWXU) == 0);
	snprintf(path, sizeof(path), "%s/%s", getenv("BULK_IO_SCRATCH"), name);
	file = fopen(path, "w");
	REQUIRE(file != NULL);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
	REQUIRE(fclose(file) == 0);
}

/* Half of the limit is used, and half of that by files. */
static void
limit_cgroup(const char *folder, const char *by, double bytes)
{
	char		name[MAXPGPATH];

	for (int i = 0; i < 2; i++)
	{
		const char *kind = i == 0 ? "max" : "high";

		snprintf(name, sizeof(name), "sys/fs/cgroup%s/memory.%s", folder, kind);
		if (strcmp(kind, by) == 0)
			put(name, "%.0f\n", bytes);
		else
			put(name, "max\n");
	}
	snprintf(name, sizeof(name), "sys/fs/cgroup%s/memory.current", folder);
	put(name, "%.0f\n", bytes / 2);
	snprintf(name, sizeof(name), "sys/fs/cgroup%s/memory.stat", folder);
	put(name, "anon 1\ninactive_file %.0f\nactive_file %.0f\n", bytes / 16, bytes * 3 / 16);
}

void
check_flusher(void)
{
	const char *const folders[] = {"", "/pod", "/pod/server"};
	const char *root = getenv("BULK_IO_SCRATCH");
	int			centisecs = random_between(1, 100000);
	int			pages = 1 << random_between(18, 28);
	int			limited = random_between(0, lengthof(folders));
	double		host = (double) pages * getpagesize();
	double		limit = host * random_between(1, 24) / 16;
	Flusher		flusher;

	put("proc/sys/vm/dirty_expire_centisecs", "%d\n", centisecs);
	put("proc/vmstat", "nr_free_pages_blocks 7\nnr_free_pages %d\nnr_inactive_file %d\nnr_active_file %d\n"
		"nr_dirty_threshold %d\nnr_dirty_background_threshold %d\n", pages / 2, pages / 4, pages / 4, pages / 5, pages / 10);
	put("proc/self/cgroup", "4:memory:/other\n0::/pod/server\n");
	for (int i = 0; i < (int) lengthof(folders); i++)
		limit_cgroup(folders[i], i != limited ? "nothing" : random_between(0, 1) ? "max" : "high", limit);

	flusher = flusher_read(root);
	REQUIRE(flusher.expiry == 10.0 * centisecs);
	REQUIRE(IS_NEAR(flusher.threshold * BLCKSZ, (limited < (int) lengthof(folders) ? Min(0.75 * limit, host) : host) / 10));

	/* Inside a container, its own cgroup is the top one. */
	put("proc/self/cgroup", "0::/\n");
	REQUIRE(IS_NEAR(flusher_read(root).threshold * BLCKSZ, (limited == 0 ? Min(0.75 * limit, host) : host) / 10));

	flusher = flusher_read("/nonexistent");
	REQUIRE(flusher.expiry == USUAL_EXPIRY_MS && isinf(flusher.threshold));
}

void
check_average(void)
{
	Average		average = {0};
	double		memory = random_between(1000, 10000);
	double		rate = random_between(1, 100000) / 100.0;
	double		start = random_between(0, 1 << 30);
	double		now = 1;

	/* What was counted before the first call is no rate. */
	REQUIRE(average_rate(&average, now, start, memory) == 0);
	while (now < 10 * memory)
	{
		now += random_between(0, 500);
		REQUIRE(average_rate(&average, now, start + rate * (now - 1), memory) <= 1.001 * rate);
	}
	REQUIRE(IS_NEAR(average.rate, rate));

	/* A stall that is then caught up on leaves it near where it was. */
	(void) average_rate(&average, now + memory / 4, start + rate * (now - 1), memory);
	now += memory / 3;
	REQUIRE(fabs(average_rate(&average, now, start + rate * (now - 1), memory) / rate - 1) < 0.05);
}

void
check_early_writeback(void)
{
	Flusher		usual = {USUAL_EXPIRY_MS, 200000};
	Flusher		tight = {USUAL_EXPIRY_MS, random_between(8, 100)};
	double		blocks = random_between(1, 1 << 20);
	double		spread = random_between(1, 100000);
	double		flood = random_between(3000, 50000) / 1000.0;

	REQUIRE(early_writeback_is_due(&usual, blocks, blocks / 3) == (blocks > 30));
	REQUIRE(early_writeback_is_due(&tight, tight.threshold / 2, 0));
	REQUIRE(early_writeback_pressure(&tight, tight.threshold / 2, 0) == PRESSURE_STEADY);
	REQUIRE(early_writeback_pressure(&usual, blocks, blocks / 3) <= early_writeback_pressure(&usual, 2 * blocks, blocks));
	REQUIRE(early_writeback_pressure(&usual, blocks, blocks) < PRESSURE_HURRIED);

	/* Only what is both costly and saved by the cache is left to it. */
	REQUIRE(!early_writeback_is_wasteful(&usual, &volume, random_between(0, 900) / 1000.0, spread));
	REQUIRE(early_writeback_is_wasteful(&usual, &volume, flood, spread));
	REQUIRE(!early_writeback_is_wasteful(&usual, &volume, flood, 1e8));
	REQUIRE(!early_writeback_is_wasteful(&tight, &volume, flood, 1000 + spread));
}
