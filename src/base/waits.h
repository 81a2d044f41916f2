/*
 * waits.h
 *	  The extension's named wait events.
 */
#ifndef BULK_IO_WAITS_H
#define BULK_IO_WAITS_H

typedef enum Wait
{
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
 * The first use of each event in a process registers it, which takes an
 * LWLock.  If core has no room for it, it shows as "Extension".
 */
extern uint32 wait_event_for(Wait wait);

/*
 * Sleep until the time is up or the latch is set, and reset the latch.  Exits
 * if the postmaster has died.  Checking for interrupts is left to the caller.
 */
extern void sleep_on_latch(double ms, uint32 wait_event);

#endif							/* BULK_IO_WAITS_H */
