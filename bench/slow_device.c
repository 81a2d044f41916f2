/*
 * slow_device.c
 *	  A simulated cloud volume: one file in memory, served through FUSE.
 *
 * Usage: slow_device BYTES LIMITS_FILE MOUNT_POINT
 *
 * Requests are admitted in the order of their arrival, by two independent
 * buckets: one of requests and one of bytes.  An admitted request takes the
 * service time, during which any number of others may be served too.  Seeks
 * are free.  LIMITS_FILE holds a Limits, and may change at any moment; a change
 * applies to the requests that arrive after it.
 *
 * One thread does everything.  It copies a request's data on arrival, works
 * out when the request will be done, and holds back only the reply.  So the
 * number in flight costs no threads, and is not limited by them.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse_lowlevel.h>
#include <math.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#define DISK_NAME "disk"
#define DISK_INODE 2
#define MAX_IN_FLIGHT 4096

/* In seconds, but for the last.  All zeroes is full speed. */
typedef struct Limits
{
	double		per_request;
	double		per_byte;
	double		service_time;
	double		burst;			/* how much unused capacity the buckets keep */
	double		largest_request;	/* in bytes; a larger one counts as
									 * several */
} Limits;

typedef struct Reply
{
	fuse_req_t	request;
	const char *bytes_read;		/* NULL for a write */
	size_t		size;
	double		due;
} Reply;

static char *image;
static size_t image_size;
static const volatile Limits *limits;

/* When each bucket will have paid for all that it has admitted. */
static double requests_paid;
static double bytes_paid;

/* A ring, in the order of arrival. */
static Reply replies[MAX_IN_FLIGHT];
static size_t arrived;
static size_t answered;

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static double
time_done(size_t size)
{
	Limits		current = *limits;
	double		arrival = now();
	double		pieces = current.largest_request > 0 ? ceil((double) size / current.largest_request) : 1;

	requests_paid = fmax(requests_paid, arrival - current.burst) + pieces * current.per_request;
	bytes_paid = fmax(bytes_paid, arrival - current.burst) + (double) size * current.per_byte;
	return fmax(arrival, fmax(requests_paid, bytes_paid)) + current.service_time;
}

static void
answer_oldest(void)
{
	const Reply *reply = &replies[answered++ % MAX_IN_FLIGHT];

	if (reply->bytes_read != NULL)
		(void) fuse_reply_buf(reply->request, reply->bytes_read, reply->size);
	else
		(void) fuse_reply_write(reply->request, reply->size);
}

static void
hold_reply(fuse_req_t request, const char *bytes_read, size_t size)
{
	Reply		reply = {request, bytes_read, size, time_done(size)};

	/* The kernel has been told the limit, and a loop device has far fewer. */
	if (arrived - answered == MAX_IN_FLIGHT)
		abort();
	replies[arrived++ % MAX_IN_FLIGHT] = reply;
}

static struct stat
status_of(fuse_ino_t inode)
{
	struct stat root = {.st_ino = inode,.st_nlink = 1,.st_mode = S_IFDIR | 0700};
	struct stat disk = {.st_ino = inode,.st_nlink = 1,.st_mode = S_IFREG | 0600,.st_size = (off_t) image_size};

	return inode == DISK_INODE ? disk : root;
}

static void
disk_init(void *data, struct fuse_conn_info *connection)
{
	connection->max_background = connection->congestion_threshold = MAX_IN_FLIGHT / 2;
}

static void
disk_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
	struct fuse_entry_param entry = {.ino = DISK_INODE,.attr = status_of(DISK_INODE),.attr_timeout = 1e9};

	if (strcmp(name, DISK_NAME) == 0)
		(void) fuse_reply_entry(request, &entry);
	else
		(void) fuse_reply_err(request, ENOENT);
}

static void
disk_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	struct stat status = status_of(inode);

	(void) fuse_reply_attr(request, &status, 1e9);
}

static void
disk_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
	/* A cache between the loop device and here would hide the limits. */
	file->direct_io = 1;
	(void) fuse_reply_open(request, file);
}

static size_t
part_within_image(size_t size, off_t offset)
{
	size_t		room = (size_t) offset < image_size ? image_size - (size_t) offset : 0;

	return size < room ? size : room;
}

static void
disk_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset, struct fuse_file_info *file)
{
	hold_reply(request, image + offset, part_within_image(size, offset));
}

static void
disk_write(fuse_req_t request, fuse_ino_t inode, const char *bytes, size_t size, off_t offset,
		   struct fuse_file_info *file)
{
	size = part_within_image(size, offset);
	memcpy(image + offset, bytes, size);
	hold_reply(request, NULL, size);
}

/* Send the replies that are due.  True once a request has come. */
static bool
answer_and_wait(struct fuse_session *session)
{
	struct pollfd kernel = {.fd = fuse_session_fd(session),.events = POLLIN};

	while (answered < arrived)
	{
		double		left = replies[answered % MAX_IN_FLIGHT].due - now();
		struct timespec timeout = {(time_t) left, (long) (fmod(left, 1) * 1e9)};

		if (left > 0)
			return ppoll(&kernel, 1, &timeout, NULL) > 0;
		answer_oldest();
	}
	return true;
}

static void
serve(struct fuse_session *session)
{
	struct fuse_buf message = {0};

	/* A real device is not late because the machine's cores are busy. */
	(void) prctl(PR_SET_TIMERSLACK, 1L);
	(void) setpriority(PRIO_PROCESS, 0, -20);

	while (!fuse_session_exited(session))
	{
		if (answer_and_wait(session) && fuse_session_receive_buf(session, &message) > 0)
			fuse_session_process_buf(session, &message);
	}
}

int
main(int argc, char **argv)
{
	static const struct fuse_lowlevel_ops operations = {
		.init = disk_init,
		.lookup = disk_lookup,
		.getattr = disk_getattr,
		.open = disk_open,
		.read = disk_read,
		.write = disk_write,
	};
	struct fuse_args no_options = FUSE_ARGS_INIT(1, argv);
	struct fuse_session *session;

	if (argc != 4)
	{
		(void) fprintf(stderr, "usage: %s BYTES LIMITS_FILE MOUNT_POINT\n", argv[0]);
		return 2;
	}
	image_size = strtoull(argv[1], NULL, 10);
	image = mmap(NULL, image_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	limits = mmap(NULL, sizeof(Limits), PROT_READ, MAP_SHARED, open(argv[2], O_RDONLY), 0);
	if (image == MAP_FAILED || limits == MAP_FAILED)
	{
		perror(argv[0]);
		return 1;
	}

	/*
	 * The caller goes on once it is mounted; a daemon serves until the
	 * unmount.
	 */
	session = fuse_session_new(&no_options, &operations, sizeof(operations), NULL);
	if (session == NULL || fuse_session_mount(session, argv[3]) != 0 || fuse_daemonize(0) != 0)
		return 1;

	/* The first touch of a page is slow, above all in a virtual machine. */
	(void) madvise(image, image_size, MADV_HUGEPAGE);
	memset(image, 0, image_size);
	serve(session);
	return 0;
}
