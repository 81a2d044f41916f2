/*
 * worker.h
 *	  The extension's one background worker, and the tasks that share it.
 *
 * To add a task, define it in its own file:
 *
 *		static Task my_task = {.name = "mine", .step = my_step};
 *		WORKER_TASK(my_task)
 *
 * An error in any task ends the worker, which the postmaster starts again.  So
 * nothing may depend on a task for its safety.
 */
#ifndef BULK_IO_WORKER_H
#define BULK_IO_WORKER_H

#include <math.h>

#include "base/waits.h"
#include "server/counters.h"

/*
 * A pause of this length or more ends on the nearest multiple of it, so that
 * an idle worker wakes once for all of its tasks.
 */
#define WORKER_TICK_MS 125

/* The pause of a task that needs no turn until it is woken. */
#define UNTIL_WOKEN INFINITY

#define WORKER_IS_MISSING "The worker is not running; see the server log, and leave it one of max_worker_processes."

/*
 * How long a task's turn may be.  A task gets turns within the sleeps and
 * breaks of any task with a longer span, and of no other.
 */
typedef enum TaskSpan
{
	SPAN_INSTANT,				/* neither sleeps nor uses a pacer */
	SPAN_SHORT,					/* writes, and ends after some milliseconds */
	SPAN_BATCH,					/* writes, and ends within about a second */
	SPAN_LONG,					/* writes for as long as it likes */
} TaskSpan;

typedef struct Task
{
	const char *name;			/* shown in the process title while it writes */
	TaskSpan	span;
	WriterRole	role;			/* whose writes core takes them for */
	Wait		wait;			/* shown while the worker waits for its turn */

	/*
	 * Take a turn, and return the milliseconds until the next.  A task also
	 * gets one at the start, after a reload and when it is woken.  The memory
	 * context is reset afterwards.  A writer must leave nothing in flight.
	 */
	double		(*step) (void);

	/*
	 * Any callback may be NULL.  reload() follows start(), and then each
	 * reload of the configuration, which can come in a break of the task's
	 * own turn.  Both run in a short-lived memory context.  exit() runs once
	 * all buffers are given up, after an error too, and even if start() has
	 * not.
	 */
	void		(*start) (void);
	void		(*reload) (void);
	void		(*exit) (void);

	/*
	 * The postmaster hands init_shared() so many bytes of zeroed shared
	 * memory, at start-up and after a crash.
	 */
	Size		shared_size;
	void		(*init_shared) (void *memory);

	/* The rest is the worker's. */
	struct Task *next;
	uint32		bit;
	MemoryContext memory;
	double		due;
	double		ended;			/* its last turn */
	double		took;
} Task;

/* Registers the task when the library is loaded. */
#define WORKER_TASK(task) \
	static void __attribute__((constructor)) add_##task(void) { worker_add_task(&(task)); }

extern void worker_add_task(Task *task);
extern void worker_register(void);
extern void worker_reserve(void);

/*
 * Give the task a turn soon or, if it is having one, end its worker_sleep().
 * For any process, even in a critical section.
 */
extern void worker_wake(const Task *task);

/* Has it started its tasks, and not exited?  For any process. */
extern bool worker_is_running(void);
extern bool worker_is_me(void);

/*
 * Sleep for up to "ms", which may be 0, and return for how long we really
 * slept.  In other processes that is all.  The worker also serves its
 * interrupts, reloads and shorter tasks, and may exit, so no buffer, lock or
 * descriptor may be held.  Before a task that writes it calls settle(), unless
 * NULL, which must wait for all that the caller has in flight.
 */
extern double worker_sleep(double ms, uint32 wait_event, void (*settle) (void *arg), void *arg);

/* Would a worker_sleep() of no time give another task a turn? */
extern bool worker_wants_break(void);

/*
 * Has this turn used up its span, or has a longer task been woken?  The task
 * should then stop writing, and return.
 */
extern bool worker_turn_is_over(void);

/* The second of those alone. */
extern bool worker_is_awaited(void);

/* Let the span begin now, for a task that has so far only prepared. */
extern void worker_renew_turn(void);

/*
 * As clock_ms(), but it stands still while other tasks run within this turn.
 * Compare only readings from one turn.
 */
extern double worker_clock_ms(void);

/*
 * A number that rises when a checkpoint has ended, or failed.  Tasks must use
 * this, as FirstCallSinceLastCheckpoint() can serve only one caller.
 */
extern uint64 worker_checkpoints_ended(void);

extern PGDLLEXPORT void bulk_io_worker_main(Datum arg);

#endif							/* BULK_IO_WORKER_H */
