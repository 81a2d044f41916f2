/*
 * safe_point.h
 *	  Running a function in the middle of any command, where core checks for interrupts.
 *
 * The function runs inside CHECK_FOR_INTERRUPTS(), and not in a signal handler.
 * So the process holds no spinlock and no LWLock, and is in no critical
 * section.  It may be anywhere else, though: the function must read no catalog,
 * raise no error and take no heavyweight lock.
 */
#ifndef BULK_IO_SAFE_POINT_H
#define BULK_IO_SAFE_POINT_H

#include "server/compat.h"

/* How another process reaches this one. */
typedef struct Address
{
	int			pid;
	int			number;
} Address;

/*
 * From now on, call "visit" when that has been asked for, and at some other
 * times.  Call it once, where an error may be raised and no parallel operation
 * is under way.
 */
extern Address safe_point_install(void (*visit) (void));

/* Ask that process for a visit.  This sends it a signal. */
extern void safe_point_request(Address address);

/* Ask for one here.  An error that reaches the top level cancels the request. */
extern void safe_point_request_after(int ms);
extern bool safe_point_is_requested(void);

/* Has the signal for such a request cut one of vacuum's naps short, since the last call? */
extern bool safe_point_cut_nap(void);

/* A base backup checks for interrupts only between files.  Have it do so between messages. */
extern void safe_point_add_to_copy_data(void);

/* Call for each message that is logged, which core follows with a check wherever it is. */
extern void safe_point_note_message(void);

/* In a visit: is it certain that the process owns no buffer's I/O, and is not waiting in a queue? */
extern bool safe_point_allows_sleep(void);

/* In such a visit: sleep, unless or until there is an interrupt.  Returns false if there is. */
extern bool safe_point_sleep(double ms, uint32 wait_event);

#endif							/* BULK_IO_SAFE_POINT_H */
