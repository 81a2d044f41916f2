/*
 * aio_queue.c
 *	  This process's Linux AIO context.  The only file that knows libaio.
 *
 * A process has at most one context.  Each request carries a tag, which comes
 * back with its result, and results come back in any order.  We fetch them
 * from the kernel in batches and hand them out one at a time.  A request
 * counts as in flight until its result has been handed out.
 *
 * Nothing is ever cancelled.  Whoever submits a request must reap it, even
 * after an error, and must keep the memory that it writes from until then.
 */
#include "postgres.h"

#ifdef USE_LIBAIO
#include <libaio.h>
#endif

#include "base/reserve.h"
#include "base/settings.h"
#include "base/system_calls.h"
#include "base/worker.h"
#include "engine/aio_queue.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/wait_event.h"

static pg_atomic_uint32 *setup_errno;
static int	in_flight;

void
aio_queue_reserve(void)
{
	setup_errno = reserve_memory("bulk_io aio", sizeof(*setup_errno));
	if (setup_errno != NULL)
		pg_atomic_init_u32(setup_errno, 0);
}

int
aio_queue_in_flight(void)
{
	return in_flight;
}

#ifdef USE_LIBAIO

static io_context_t context;
static int	capacity;

/* Fetched from the kernel, but not yet reaped. */
static struct io_event ready[MAX_QUEUE_DEPTH];
static int	nready;

/* Why the host does not allow one of the four calls; or NULL. */
static const char *host_problem;

static int
try_io_setup(void)
{
	io_context_t none = NULL;

	return -io_setup(0, &none);
}

static int
try_io_submit(void)
{
	struct iocb request = {0};
	struct iocb *requests = &request;

	return -io_submit(NULL, 1, &requests);
}

static int
try_io_getevents(void)
{
	return -io_getevents(NULL, 1, 1, ready, NULL);
}

static int
try_io_destroy(void)
{
	return -io_destroy(NULL);
}

void
aio_queue_init(void)
{
	host_problem = system_call_problem("io_setup", try_io_setup, EINVAL);
	if (host_problem == NULL)
		host_problem = system_call_problem("io_submit", try_io_submit, EINVAL);
	if (host_problem == NULL)
		host_problem = system_call_problem("io_getevents", try_io_getevents, EINVAL);
	if (host_problem == NULL)
		host_problem = system_call_problem("io_destroy", try_io_destroy, EINVAL);
}

static const char *
describe_setup(int code)
{
	static char sentence[128];

	if (code == 0)
		return NULL;
	snprintf(sentence, sizeof(sentence), "io_setup failed: %s%s.", strerror(code),
			 code == EAGAIN ? "; raise fs.aio-max-nr" : "");
	return sentence;
}

static void
destroy(void)
{
	if (capacity > 0)
		(void) io_destroy(context);
	context = NULL;
	capacity = 0;
}

void
aio_queue_close(void)
{
	Assert(in_flight == 0);
	if (!worker_is_me() && !AmCheckpointerProcess())
		destroy();
}

const char *
aio_queue_open(int depth)
{
	int			code;

	Assert(in_flight == 0);
	if (host_problem != NULL || depth <= capacity)
		return host_problem;

	destroy();
	code = -io_setup(depth, &context);
	capacity = code == 0 ? depth : 0;
	pg_atomic_write_u32(setup_errno, code);
	return describe_setup(code);
}

const char *
aio_queue_problem(void)
{
	return host_problem != NULL ? host_problem : describe_setup((int) pg_atomic_read_u32(setup_errno));
}

/*
 * The kernel copies the request and its vector, so neither need outlive this.
 */
static bool
submit(struct iocb *request, void *tag)
{
	int			result;

	Assert(in_flight < capacity);
	request->data = tag;
	do
		result = io_submit(context, 1, &request);
	while (result == -EINTR);

	in_flight += result == 1;
	return result == 1;
}

bool
aio_queue_write(int fd, const struct iovec *iov, int iovcnt, off_t offset, void *tag)
{
	struct iocb request;

	io_prep_pwritev(&request, fd, iov, iovcnt, offset);
	return submit(&request, tag);
}

bool
aio_queue_fsync(int fd, void *tag)
{
	struct iocb request;

	io_prep_fsync(&request, fd);
	return submit(&request, tag);
}

static void
fetch_events(bool wait, uint32 wait_event)
{
	struct timespec no_time = {0};
	int			result;

	if (wait)
		pgstat_report_wait_start(wait_event);
	do
		result = io_getevents(context, wait ? 1 : 0, lengthof(ready), ready, wait ? NULL : &no_time);
	while (result == -EINTR || (wait && result == 0));
	if (wait)
		pgstat_report_wait_end();

	/* To carry on would leave writes that could land at any later time. */
	if (result < 0)
		elog(PANIC, "could not wait for asynchronous I/O: %s", strerror(-result));
	nready = result;
}

bool
aio_queue_reap(bool wait, uint32 wait_event, AioResult *result)
{
	if (nready == 0 && in_flight > 0)
		fetch_events(wait, wait_event);
	if (nready == 0)
		return false;

	nready--;
	in_flight--;
	result->tag = ready[nready].data;
	result->result = (long) ready[nready].res;
	return true;
}

#else							/* !USE_LIBAIO */

void
aio_queue_init(void)
{
}

const char *
aio_queue_problem(void)
{
	return "The library was built without libaio; install libaio-dev and build it again.";
}

const char *
aio_queue_open(int depth)
{
	return aio_queue_problem();
}

void
aio_queue_close(void)
{
}

bool
aio_queue_write(int fd, const struct iovec *iov, int iovcnt, off_t offset, void *tag)
{
	return false;
}

bool
aio_queue_fsync(int fd, void *tag)
{
	return false;
}

bool
aio_queue_reap(bool wait, uint32 wait_event, AioResult *result)
{
	return false;
}

#endif							/* USE_LIBAIO */
