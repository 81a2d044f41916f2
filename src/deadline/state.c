/*
 * state.c
 *	  How each limit stands, and what it has cost, for every process to see.
 *
 * The keeper posts a DeadlineState for each limit after every check.
 * Checkpoints read it to pace themselves, and the SQL functions to report it.
 * The states are cleared when the worker exits, so nobody acts on an estimate
 * that is no longer updated.  The prices stay until they are reset.
 *
 * One spinlock guards all this, and no function here waits for anything else.
 */
#include "postgres.h"

#include "base/settings.h"
#include "base/worker.h"
#include "deadline/state.h"
#include "storage/spin.h"

typedef struct SharedDeadlines
{
	slock_t		mutex;
	bool		has_forced;
	DeadlineState states[DEADLINES];
	Price		prices[DEADLINES];
} SharedDeadlines;

static SharedDeadlines *shared;

static void
init_shared(void *memory)
{
	shared = memory;
	SpinLockInit(&shared->mutex);
}

static void
clear_states(void)
{
	SpinLockAcquire(&shared->mutex);
	memset(shared->states, 0, sizeof(shared->states));
	SpinLockRelease(&shared->mutex);
}

static Task posting = {
	.name = "deadline states",
	.exit = clear_states,
	.shared_size = sizeof(SharedDeadlines),
	.init_shared = init_shared,
};

WORKER_TASK(posting)

const char *
deadline_setting(Deadline deadline)
{
	return deadline == DEADLINE_SHUTDOWN ? "bulk_io.max_shutdown_time" : "bulk_io.max_recovery_time";
}

int
deadline_limit(Deadline deadline)
{
	return deadline == DEADLINE_SHUTDOWN ? max_shutdown_time : max_recovery_time;
}

bool
deadline_is_set(void)
{
	return max_shutdown_time > 0 || max_recovery_time > 0;
}

void
deadline_note_force(void)
{
	*(volatile bool *) &shared->has_forced = true;
}

bool
deadline_has_forced(void)
{
	return *(volatile bool *) &shared->has_forced;
}

void
deadline_post(Deadline deadline, const DeadlineState *state)
{
	SpinLockAcquire(&shared->mutex);
	shared->states[deadline] = *state;
	SpinLockRelease(&shared->mutex);
}

DeadlineState
deadline_state(Deadline deadline)
{
	DeadlineState state;

	SpinLockAcquire(&shared->mutex);
	state = shared->states[deadline];
	SpinLockRelease(&shared->mutex);
	return state;
}

const char *
deadline_problem(Deadline deadline)
{
	DeadlineState state = deadline_state(deadline);

	return deadline_problem_in(deadline, &state);
}

const char *
deadline_problem_in(Deadline deadline, const DeadlineState *state)
{
	if (state->estimate > deadline_limit(deadline))
		return psprintf("The estimate is %.1f s.  %s", state->estimate / 1000, state->obstacle);
	if (!worker_is_running())
		return WORKER_IS_MISSING;
	return NULL;
}

void
deadline_count_alarm(Deadline deadline)
{
	SpinLockAcquire(&shared->mutex);
	shared->prices[deadline].alarms++;
	SpinLockRelease(&shared->mutex);
}

void
deadline_charge(Deadline deadline, int64 buffers, int checkpoints)
{
	SpinLockAcquire(&shared->mutex);
	shared->prices[deadline].buffers += buffers;
	shared->prices[deadline].checkpoints += checkpoints;
	SpinLockRelease(&shared->mutex);
}

Price
deadline_price(Deadline deadline)
{
	Price		price;

	SpinLockAcquire(&shared->mutex);
	price = shared->prices[deadline];
	SpinLockRelease(&shared->mutex);
	return price;
}

void
deadline_reset_prices(void)
{
	SpinLockAcquire(&shared->mutex);
	memset(shared->prices, 0, sizeof(shared->prices));
	SpinLockRelease(&shared->mutex);
}
