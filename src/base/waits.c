/*
 * waits.c
 *	  The extension's named wait events.
 */
#include "postgres.h"

#include "base/waits.h"
#include "miscadmin.h"
#include "server/compat.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

static const char *const names[] = {
	[WAIT_REQUEST_TURN] = "BulkIORequestTurn",
	[WAIT_THROTTLE] = "BulkIOThrottle",
	[WAIT_ASYNC_WRITE] = "BulkIOWrite",
	[WAIT_ASYNC_SYNC] = "BulkIOSync",
	[WAIT_CLEANER_MAIN] = "BulkIOCleanerMain",
	[WAIT_YIELD] = "BulkIOYield",
	[WAIT_WRITEBACK] = "BulkIOWriteback",
	[WAIT_WORKER_MAIN] = "BulkIOCheckpointWriterMain",
	[WAIT_KEEPER_MAIN] = "BulkIODeadlineKeeperMain",
};

static uint32 events[lengthof(names)];

void
waits_register(void)
{
	for (size_t i = WAIT_REQUEST_TURN; i < lengthof(names); i++)
		events[i] = WaitEventExtensionNew(names[i]);
}

uint32
wait_event_for(Wait wait)
{
	return events[wait];
}

void
sleep_on_latch(double ms, uint32 wait_event)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 (long) ms, wait_event);
	ResetLatch(MyLatch);
}
