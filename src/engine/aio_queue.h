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

extern void aio_queue_reserve(void);

/* Make room for "depth" requests.  Returns NULL, or why it cannot. */
extern const char *aio_queue_open(int depth);

/*
 * Give the slots back, as all processes of the host share a limit on them.  That
 * takes tens of milliseconds, so the checkpointer, and a worker that has called
 * aio_queue_keep(), keep theirs.  Nothing may be in flight.
 */
extern void aio_queue_close(void);
extern void aio_queue_keep(void);

/* What went wrong in the last attempt, by any process, to open it; or NULL. */
extern const char *aio_queue_problem(void);

/* False if the kernel refused the request, which then has had no effect. */
extern bool aio_queue_write(int fd, const struct iovec *iov, int iovcnt, off_t offset, void *tag);
extern bool aio_queue_fsync(int fd, void *tag);

extern int	aio_queue_in_flight(void);

/* Take one result.  False if none is in flight, or none is ready and !wait. */
extern bool aio_queue_reap(bool wait, uint32 wait_event, AioResult *result);

#endif							/* BULK_IO_AIO_QUEUE_H */
