/*
 * waits.h
 *	  The extension's named wait events.
 */
#ifndef BULK_IO_WAITS_H
#define BULK_IO_WAITS_H

typedef enum Wait
{
	WAIT_NONE,
	WAIT_REQUEST_TURN,
	WAIT_THROTTLE,
	WAIT_ASYNC_WRITE,
	WAIT_ASYNC_SYNC,
	WAIT_CLEANER_MAIN,
	WAIT_YIELD,
	WAIT_WRITEBACK,
	WAIT_WORKER_MAIN,
	WAIT_KEEPER_MAIN,
} Wait;

/*
 * Call whenever shared memory has been set up.  Core has room for a fixed
 * number of events, and registering one later could fail a checkpoint.
 */
extern void waits_register(void);

extern uint32 wait_event_for(Wait wait);

/*
 * Sleep until the time is up or the latch is set, and reset the latch.  Exits
 * if the postmaster has died.  Checking for interrupts is left to the caller.
 */
extern void sleep_on_latch(double ms, uint32 wait_event);

#endif							/* BULK_IO_WAITS_H */
