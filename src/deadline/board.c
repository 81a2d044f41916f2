/*
 * board.c
 *	  How each limit stands, and what it has cost, for every process to see.
 *
 * The keeper posts a Standing for each limit after every look.  Checkpoints
 * read it to pace themselves, and the SQL functions to report it.  The
 * standings are cleared when the keeper leaves, so nobody acts on an estimate
 * that is no longer updated.  The prices stay until they are reset.
 *
 * One spinlock guards the board, and no function here waits for anything else.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "base/settings.h"
#include "deadline/board.h"
#include "miscadmin.h"
#include "storage/spin.h"

typedef struct SharedBoard
{
	slock_t		mutex;
	int			keeper;			/* a pid, or 0 */
	bool		has_forced;
	Standing	standings[DEADLINES];
	Price		prices[DEADLINES];
} SharedBoard;

static SharedBoard *shared;

void
board_reserve(void)
{
	shared = reserve_memory("bulk_io board", sizeof(SharedBoard));
	if (shared != NULL)
		SpinLockInit(&shared->mutex);
}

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

bool
board_keeper_arrives(void)
{
	bool		is_free;

	SpinLockAcquire(&shared->mutex);
	is_free = shared->keeper == 0;
	if (is_free)
		shared->keeper = MyProcPid;
	SpinLockRelease(&shared->mutex);
	return is_free;
}

void
board_keeper_leaves(void)
{
	SpinLockAcquire(&shared->mutex);
	if (shared->keeper == MyProcPid)
	{
		shared->keeper = 0;
		memset(shared->standings, 0, sizeof(shared->standings));
	}
	SpinLockRelease(&shared->mutex);
}

bool
board_has_keeper(void)
{
	return *(volatile int *) &shared->keeper != 0;
}

void
board_note_force(void)
{
	*(volatile bool *) &shared->has_forced = true;
}

bool
board_has_forced(void)
{
	return *(volatile bool *) &shared->has_forced;
}

void
board_post(Deadline deadline, const Standing *standing)
{
	SpinLockAcquire(&shared->mutex);
	shared->standings[deadline] = *standing;
	SpinLockRelease(&shared->mutex);
}

Standing
board_standing(Deadline deadline)
{
	Standing	standing;

	SpinLockAcquire(&shared->mutex);
	standing = shared->standings[deadline];
	SpinLockRelease(&shared->mutex);
	return standing;
}

const char *
board_problem(Deadline deadline)
{
	Standing	standing = board_standing(deadline);

	return board_problem_in(deadline, &standing);
}

const char *
board_problem_in(Deadline deadline, const Standing *standing)
{
	if (standing->estimate > deadline_limit(deadline))
		return psprintf("The estimate is %.1f s.  %s", standing->estimate / 1000, standing->obstacle);
	if (standing->estimate == 0 && !board_has_keeper())
		return "Its worker is not running; see the server log, and leave it one of max_worker_processes.";
	return NULL;
}

void
board_count_alarm(Deadline deadline)
{
	SpinLockAcquire(&shared->mutex);
	shared->prices[deadline].alarms++;
	SpinLockRelease(&shared->mutex);
}

void
board_charge(Deadline deadline, int64 buffers, int checkpoints)
{
	SpinLockAcquire(&shared->mutex);
	shared->prices[deadline].buffers += buffers;
	shared->prices[deadline].checkpoints += checkpoints;
	SpinLockRelease(&shared->mutex);
}

Price
board_price(Deadline deadline)
{
	Price		price;

	SpinLockAcquire(&shared->mutex);
	price = shared->prices[deadline];
	SpinLockRelease(&shared->mutex);
	return price;
}

void
board_reset_prices(void)
{
	SpinLockAcquire(&shared->mutex);
	memset(shared->prices, 0, sizeof(shared->prices));
	SpinLockRelease(&shared->mutex);
}
