/*
 * slow_device.c
 *	  A simulated disk: one file in memory, served through FUSE at a set speed.
 *
 * Usage: slow_device BYTES LIMITS_FILE MOUNT_POINT
 *
 * It serves one request at a time, each taking a fixed time plus its size over
 * the bandwidth.  Seeks are free.  LIMITS_FILE holds two doubles, the seconds
 * for a request and for a byte, and may change at any moment.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define DISK_PATH "/disk"

static char *image;
static size_t image_size;
static int	limits_file;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static double busy_until;

static void
wait_for_turn(size_t size)
{
	double		cost[2];
	double		now;
	double		done;
	struct timespec time;

	if (pread(limits_file, cost, sizeof(cost), 0) != sizeof(cost))
		return;
	clock_gettime(CLOCK_MONOTONIC, &time);
	now = (double) time.tv_sec + (double) time.tv_nsec / 1e9;

	pthread_mutex_lock(&queue_lock);
	done = (busy_until > now ? busy_until : now) + cost[0] + cost[1] * (double) size;
	busy_until = done;
	pthread_mutex_unlock(&queue_lock);

	time.tv_sec = (time_t) done;
	time.tv_nsec = (long) ((done - (double) time.tv_sec) * 1e9);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
		continue;
}

static int
disk_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	memset(status, 0, sizeof(*status));
	status->st_nlink = 1;
	if (strcmp(path, "/") == 0)
		status->st_mode = S_IFDIR | 0700;
	else if (strcmp(path, DISK_PATH) == 0)
	{
		status->st_mode = S_IFREG | 0600;
		status->st_size = (off_t) image_size;
	}
	else
		return -ENOENT;
	return 0;
}

static int
disk_open(const char *path, struct fuse_file_info *file)
{
	/* A cache between the loop device and here would hide the limits. */
	file->direct_io = 1;
	return 0;
}

static size_t
part_within_image(size_t size, off_t offset)
{
	size_t		room = (size_t) offset < image_size ? image_size - (size_t) offset : 0;

	return size < room ? size : room;
}

static int
disk_read(const char *path, char *buffer, size_t size, off_t offset, struct fuse_file_info *file)
{
	size = part_within_image(size, offset);
	memcpy(buffer, image + offset, size);
	wait_for_turn(size);
	return (int) size;
}

static int
disk_write(const char *path, const char *buffer, size_t size, off_t offset, struct fuse_file_info *file)
{
	size = part_within_image(size, offset);
	memcpy(image + offset, buffer, size);
	wait_for_turn(size);
	return (int) size;
}

int
main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = disk_getattr,
		.open = disk_open,
		.read = disk_read,
		.write = disk_write,
	};

	if (argc != 4)
	{
		(void) fprintf(stderr, "usage: %s BYTES LIMITS_FILE MOUNT_POINT\n", argv[0]);
		return 2;
	}
	image_size = strtoull(argv[1], NULL, 10);
	image = calloc(1, image_size);
	limits_file = open(argv[2], O_RDONLY);
	if (image == NULL || limits_file < 0)
	{
		perror(argv[0]);
		return 1;
	}

	/* This returns once mounted; a daemon serves until the unmount. */
	argv[1] = argv[3];
	return fuse_main(2, argv, &operations, NULL);
}
