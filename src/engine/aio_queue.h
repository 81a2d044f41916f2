/*
 * aio_queue.h
 *	  This process's Linux AIO context.
 *
 * Writes and fsyncs never use it at the same time.  The kernel holds on to the
 * file of a submitted request, so its descriptor may be closed at once.
 */
#ifndef BULK_IO_AIO_QUEUE_H
#define BULK_IO_AIO_QUEUE_H

#include <sys/uio.h>

typedef struct AioResult
{
	void	   *tag;
	long		result;			/* bytes written, or a negated errno */
} AioResult;

/* Call the first from _PG_init(). */
extern void aio_queue_init(void);
extern void aio_queue_reserve(void);

/*
 * Make room for "depth" requests.  Nothing may be in flight.  Returns NULL on
 * success, or else a sentence that says why not, which the next failure
 * overwrites.
 */
extern const char *aio_queue_open(int depth);

/*
 * Give the slots back, as all processes of the host share a limit on them.
 * That takes tens of milliseconds, so the checkpointer and the worker keep
 * theirs.  Nothing may be in flight.
 */
extern void aio_queue_close(void);

/*
 * Why it cannot be used on this host, or what went wrong in the last attempt,
 * by any process, to open it; or NULL.
 */
extern const char *aio_queue_problem(void);

/*
 * Submit a request.  The queue must be open and have room for it.  Returns
 * false if the kernel refused the request, which then has had no effect.
 */
extern bool aio_queue_write(int fd, const struct iovec *iov, int iovcnt, off_t offset, void *tag);
extern bool aio_queue_fsync(int fd, void *tag);

extern int	aio_queue_in_flight(void);

/*
 * Take the result of any one request.  Returns false if none is in flight, or
 * if none is ready and "wait" is false.  The wait cannot be interrupted.  No
 * ERROR is raised, so this is safe during clean-up; if the kernel will not
 * report results, that is a PANIC.
 */
extern bool aio_queue_reap(bool wait, uint32 wait_event, AioResult *result);

#endif							/* BULK_IO_AIO_QUEUE_H */
