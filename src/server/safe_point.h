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

/*
 * From now on, call "visit" when that has been asked for, and at some other
 * times.  Call it once, where an error may be raised and no parallel operation
 * is under way.  The signal handler calls "answer" as each request arrives, which
 * is not before the process is out of its read or write.  Returns false if this
 * server has no such points.
 */
extern bool safe_point_install(void (*visit) (void), void (*answer) (void), bool may_use_timer);

/* For system_call_problem(): 0 if a timer can be made and set. */
extern int	safe_point_try_timer(void);

/*
 * Ask that process for a visit, with a signal.  One that is waiting goes on
 * waiting, unless it waits for its client or for its parallel workers.  But a
 * plain sleep or poll() ends early.
 */
extern void safe_point_request(int pid);

/* The same for this process, after a time.  It replaces an earlier request. */
extern void safe_point_request_after(double ms);
extern bool safe_point_is_requested(void);

/* Did the last request find the process with a wait event?  A plain sleep has none. */
extern bool safe_point_found_wait(void);

/* The whole length of vacuum's naps that such signals have cut short, since the last call. */
extern double safe_point_cut_nap_time(void);

/* A base backup checks for interrupts only between files.  Have it do so between messages. */
extern void safe_point_add_to_copy_data(void);

/* Call for each message that is logged, which core follows with a check wherever it is. */
extern void safe_point_note_message(void);

/* In a visit: is the process outside a buffer's I/O, and in no queue? */
extern bool safe_point_allows_sleep(void);

/* In such a visit: sleep, unless or until there is an interrupt.  Returns false if there is. */
extern bool safe_point_sleep(double ms, uint32 wait_event);

#endif							/* BULK_IO_SAFE_POINT_H */
