/*
 * shim.c
 *	  Preloaded into a test server, to make its system calls go wrong.
 *
 * The folder $BULK_IO_FAULTS holds a rule for each kind of call that is to be
 * disturbed: write, fsync, fdatasync, writeback, writeback_wait, io_setup,
 * io_submit, io_getevents or sleep.  The first two cover the asynchronous forms
 * as well.  The writebacks are sync_file_range() without and with a wait.  A
 * sleep is a wait on a latch that ran to its end, and can only be watched.
 * A rule is one line:
 *
 *	  ACTION NUMBER SKIP COUNT PATH-PATTERN PROCESS-TITLE-PATTERN
 *
 * Calls that the library makes only to learn whether they exist are left alone.
 * Each other call that matches is recorded in KIND.calls, by its process's title
 * or, for a sleep, its length.  After SKIP of them, COUNT get the action: "fail"
 * with that errno, "short", "slow", "delay" by that many milliseconds, or
 * "watch", which changes nothing.  "contend" is a delay only while the rule for
 * writeback has lately matched a call, as on a busy disk.  "meter" is a delay of
 * that many milliseconds, and as many for each 64 kB that the process has written
 * to the file just before.
 *
 * The delay of an fdatasync() takes the place of the call, so that the time of
 * a commit does not depend on who else is using the real disk.
 *
 * A disturbed asynchronous request never reaches the kernel.  It takes effect
 * as late as a real one could: when the process waits for it, or exits.
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define RECORD_SIZE 128
#define ALIGNMENT 4096
#define MAX_HELD 1024
#define LATELY_MS 12
#define METERED_BYTES 65536

typedef struct Fault
{
	bool		applies;
	bool		delayed;
	bool		shorten;
	int			error;
} Fault;

typedef struct Held
{
	struct io_event event;
	int			fd;				/* -1 if there is nothing to write */
	void	   *bytes;
	off_t		offset;
} Held;

static const Fault no_fault;
static Held held[MAX_HELD];
static int	nheld;

/* For further shims.  They may take over malloc() and open(), so we use neither. */
extern bool shim_has_rule(const char *kind);
extern bool shim_fails(const char *kind, int fd);

/* libaio's functions, in the kernel's types. */
extern int	io_setup(int depth, aio_context_t * context);
extern int	io_submit(aio_context_t context, long count, struct iocb **requests);
extern int	io_getevents(aio_context_t context, long least, long most,
						 struct io_event *events, struct timespec *timeout);

static int
open_control(const char *kind, const char *suffix, int flags)
{
	char		path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "%s/%s%s", getenv("BULK_IO_FAULTS"), kind, suffix);
	return openat(AT_FDCWD, path, flags | O_CLOEXEC, 0600);
}

/* Returns how many calls came before, in all processes together. */
static long
record_call(const char *kind, const char *note)
{
	int			fd = open_control(kind, ".calls", O_WRONLY | O_CREAT | O_APPEND);
	char		record[RECORD_SIZE + 1];
	long		before;

	(void) snprintf(record, sizeof(record), "%-*.*s\n", RECORD_SIZE - 1, RECORD_SIZE - 1, note);
	if (write(fd, record, RECORD_SIZE) != RECORD_SIZE)
		abort();
	before = lseek(fd, 0, SEEK_CUR) / RECORD_SIZE - 1;
	close(fd);
	return before;
}

static bool
path_matches(int fd, const char *pattern)
{
	char		link[64];
	char		path[PATH_MAX] = "";

	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return fd < 0 || (readlink(link, path, sizeof(path) - 1) > 0 && fnmatch(pattern, path, 0) == 0);
}

static bool
writeback_is_busy(void)
{
	int			fd = open_control("writeback", ".calls", O_RDONLY);
	struct stat status;
	struct timespec now;

	if (fd < 0)
		return false;
	if (fstat(fd, &status) != 0 || clock_gettime(CLOCK_REALTIME, &now) != 0)
		abort();
	close(fd);
	return (now.tv_sec - status.st_mtim.tv_sec) * 1000 + (now.tv_nsec - status.st_mtim.tv_nsec) / 1000000 < LATELY_MS;
}

/* The latest writes, as long as they go to one file. */
static int	metered_fd;
static size_t metered_bytes;

static void
meter(int fd, const struct iovec *iov, int count)
{
	if (fd != metered_fd)
		metered_bytes = 0;
	metered_fd = fd;
	for (int i = 0; i < count; i++)
		metered_bytes += iov[i].iov_len;
}

/* A test can end it with a signal, but the extension's own must wait, as for a disk. */
static void
wait_for(double ms)
{
	sigset_t	visits;
	sigset_t	before;

	sigemptyset(&visits);
	sigaddset(&visits, SIGWINCH);
	sigprocmask(SIG_BLOCK, &visits, &before);
	usleep((useconds_t) (ms * 1000));
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static Fault
apply_rule(const char *kind, int fd, const char *note)
{
	Fault		fault = {0};
	int			saved_errno = errno;
	int			rule = open_control(kind, "", O_RDONLY);
	char		line[1024] = "";
	char	   *rest = line;
	char	   *words[6];
	long		turn;

	errno = saved_errno;
	if (rule < 0)
		return fault;
	if (read(rule, line, sizeof(line) - 1) <= 0)
		abort();
	close(rule);
	for (int i = 0; i < 6; i++)
	{
		words[i] = strsep(&rest, " \n");
		if (words[i] == NULL)
			abort();
	}

	if (!path_matches(fd, words[4]) || fnmatch(words[5], program_invocation_name, 0) != 0)
		return fault;
	turn = record_call(kind, note) - strtol(words[2], NULL, 10);
	if (turn < 0 || turn >= strtol(words[3], NULL, 10) || strcmp(words[0], "watch") == 0)
		return fault;

	if (strcmp(words[0], "meter") == 0)
	{
		wait_for(strtod(words[1], NULL) * (1 + (fd == metered_fd ? (double) metered_bytes / METERED_BYTES : 0)));
		metered_bytes = 0;
		fault.delayed = true;
		return fault;
	}
	if (strcmp(words[0], "delay") == 0 || strcmp(words[0], "contend") == 0)
	{
		if (words[0][0] == 'd' || writeback_is_busy())
			wait_for(strtod(words[1], NULL));
		fault.delayed = true;
		return fault;
	}

	fault.applies = true;
	fault.shorten = strcmp(words[0], "short") == 0;
	fault.error = (int) strtol(words[1], NULL, 10);
	return fault;
}

static Fault
fault_for(const char *kind, int fd)
{
	return apply_rule(kind, fd, program_invocation_name);
}

/* An aligned copy of what is to be written.  A short write ends in mid-page. */
static void *
flatten(const struct iovec *iov, int count, bool shorten, size_t *size)
{
	size_t		total = 0;
	char	   *bytes;

	for (int i = 0; i < count; i++)
		total += iov[i].iov_len;
	bytes = aligned_alloc(ALIGNMENT, (total / ALIGNMENT + 1) * ALIGNMENT);
	if (bytes == NULL)
		abort();

	*size = 0;
	for (int i = 0; i < count; i++)
	{
		memcpy(bytes + *size, iov[i].iov_base, iov[i].iov_len);
		*size += iov[i].iov_len;
	}
	if (shorten && total > ALIGNMENT)
		*size = (total / 2 / ALIGNMENT | 1) * ALIGNMENT;
	return bytes;
}

ssize_t
pwritev(int fd, const struct iovec *iovec, int count, off_t offset)
{
	Fault		fault = fault_for("write", fd);
	size_t		size;
	void	   *bytes;
	ssize_t		result;

	meter(fd, iovec, count);
	if (fault.error != 0)
	{
		errno = fault.error;
		return -1;
	}
	if (!fault.shorten)
		return syscall(SYS_pwritev, fd, iovec, count, offset, 0L);

	bytes = flatten(iovec, count, true, &size);
	result = syscall(SYS_pwrite64, fd, bytes, size, offset);
	free(bytes);
	return result;
}

ssize_t
pwrite(int fd, const void *buf, size_t n, off_t offset)
{
	struct iovec iov = {(void *) buf, n};

	return pwritev(fd, &iov, 1, offset);
}

bool
shim_has_rule(const char *kind)
{
	int			saved_errno = errno;
	int			rule = open_control(kind, "", O_RDONLY);

	if (rule >= 0)
		close(rule);
	errno = saved_errno;
	return rule >= 0;
}

bool
shim_fails(const char *kind, int fd)
{
	Fault		fault = fault_for(kind, fd);

	if (fault.error != 0)
		errno = fault.error;
	return fault.error != 0;
}

int
fsync(int fd)
{
	return shim_fails("fsync", fd) ? -1 : (int) syscall(SYS_fsync, fd);
}

int
fdatasync(int fildes)
{
	Fault		fault = fault_for("fdatasync", fildes);

	if (fault.error != 0)
	{
		errno = fault.error;
		return -1;
	}
	return fault.delayed ? 0 : (int) syscall(SYS_fdatasync, fildes);
}

int
epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	int			ready = epoll_pwait(epfd, events, maxevents, timeout, NULL);
	char		length[16];

	if (ready == 0 && timeout > 0)
	{
		(void) snprintf(length, sizeof(length), "%d", timeout);
		(void) apply_rule("sleep", -1, length);
	}
	return ready;
}

int
sync_file_range(int fd, off64_t offset, off64_t count, unsigned int flags)
{
	if (fd >= 0 && shim_fails(flags == SYNC_FILE_RANGE_WRITE ? "writeback" : "writeback_wait", fd))
		return -1;
	return (int) syscall(SYS_sync_file_range, fd, offset, count, flags);
}

static int
libaio_result(long result)
{
	return result < 0 ? -errno : (int) result;
}

int
io_setup(int depth, aio_context_t * context)
{
	Fault		fault = depth > 0 ? fault_for("io_setup", -1) : no_fault;

	return fault.error != 0 ? -fault.error : libaio_result(syscall(SYS_io_setup, depth, context));
}

static void
hold(const struct iocb *request, Fault fault)
{
	Held		entry = {.event = {.data = request->aio_data,.res = -fault.error},.fd = -1};
	size_t		size;

	if (nheld == MAX_HELD)
		abort();
	if (fault.error == 0)
	{
		const struct iovec *iov;

		memcpy((void *) &iov, &request->aio_buf, sizeof(void *));
		entry.bytes = flatten(iov, (int) request->aio_nbytes, fault.shorten, &size);
		entry.event.res = (long) size;
		entry.offset = request->aio_offset;
		entry.fd = dup((int) request->aio_fildes);
	}
	held[nheld++] = entry;
}

static struct io_event
land_one(void)
{
	const Held *entry = &held[--nheld];

	if (entry->fd >= 0)
	{
		if (syscall(SYS_pwrite64, entry->fd, entry->bytes, entry->event.res, entry->offset) != entry->event.res)
			abort();
		close(entry->fd);
		free(entry->bytes);
	}
	return entry->event;
}

__attribute__((destructor))
static void
land_all(void)
{
	while (nheld > 0)
		(void) land_one();
}

/* Takes the first request only, as the kernel is free to. */
int
io_submit(aio_context_t context, long count, struct iocb **requests)
{
	const struct iocb *request = requests[0];
	Fault		fault = context != 0 ? fault_for("io_submit", (int) request->aio_fildes) : no_fault;

	if (fault.error != 0)
		return -fault.error;

	fault = fault_for(request->aio_lio_opcode == IOCB_CMD_PWRITEV ? "write" : "fsync",
					  (int) request->aio_fildes);
	if (!fault.applies)
		return libaio_result(syscall(SYS_io_submit, context, 1L, requests));
	hold(request, fault);
	return 1;
}

int
io_getevents(aio_context_t context, long least, long most,
			 struct io_event *events, struct timespec *timeout)
{
	Fault		fault = context != 0 ? fault_for("io_getevents", -1) : no_fault;

	if (fault.error != 0)
		return -fault.error;
	if (nheld == 0 || least == 0)
		return libaio_result(syscall(SYS_io_getevents, context, least, most, events, timeout));
	events[0] = land_one();
	return 1;
}
