/*
 * flusher.c
 *	  When the kernel writes its cache back by itself.
 *
 * The host's threshold is a share of the memory that is free or caches files.
 * A cgroup of version 2 has a threshold of its own: the same share of what its
 * limits, and those above it, leave for files.  Version 1 has none.
 */
#include "postgres.h"

#include <math.h>
#include <unistd.h>

#include "base/kernel_files.h"
#include "engine/flusher.h"

/* The bytes that files may take in this process's cgroup; NAN if nothing limits them. */
static double
room_in_cgroup(const char *root)
{
	char		name[MAXPGPATH];
	char		folder[MAXPGPATH];
	int			top = snprintf(folder, sizeof(folder), "%s/sys/fs/cgroup", root);
	double		room = NAN;

	if (!kernel_file_line(root, "proc/self/cgroup", "0::", name))
		return NAN;
	strlcat(folder, name, sizeof(folder));
	for (; strlen(folder) >= (size_t) top; *strrchr(folder, '/') = '\0')
	{
		double		limit = fmin(kernel_file_number(folder, "memory.max", ""), kernel_file_number(folder, "memory.high", ""));
		double		files = kernel_file_number(folder, "memory.stat", "active_file ") + kernel_file_number(folder, "memory.stat", "inactive_file ");

		room = fmin(room, limit - kernel_file_number(folder, "memory.current", "") + files);
	}
	return room;
}

static double
host_bytes(const char *root, const char *key)
{
	return kernel_file_number(root, "proc/vmstat", key) * getpagesize();
}

Flusher
flusher_read(const char *root)
{
	double		expiry = 10 * kernel_file_number(root, "proc/sys/vm/dirty_expire_centisecs", "");
	double		room = host_bytes(root, "nr_free_pages ") + host_bytes(root, "nr_active_file ") + host_bytes(root, "nr_inactive_file ");
	double		threshold = host_bytes(root, "nr_dirty_background_threshold ") * fmin(room_in_cgroup(root) / room, 1);
	Flusher		flusher = {isnan(expiry) ? USUAL_EXPIRY_MS : Max(expiry, 1), isnan(threshold) ? INFINITY : Max(threshold / BLCKSZ, 1)};

	return flusher;
}
