/*
 * shortage.h
 *	  Going on without memory or descriptors that only the extension needs.
 */
#ifndef BULK_IO_SHORTAGE_H
#define BULK_IO_SHORTAGE_H

/*
 * Run the step.  If it raises an error for want of memory or descriptors, note
 * that and return false; any other error passes through.
 *
 * No transaction is aborted, so the caller must release what the step held.
 * The exception is LWLocks, but only if the caller had none of its own.
 */
extern bool shortage_attempt(void (*step) (void *arg), void *arg);

/* Could this process get a few more megabytes just now? */
extern bool shortage_has_room(void);

/* For a call that has failed with this errno, and raised no error. */
extern void shortage_note_errno(int error);

/* A sentence on the first shortage since the last call, or NULL. */
extern const char *shortage_take(void);

/*
 * Use in place of errcode_for_file_access() when a write may have been lost.
 * It never gives a code that shortage_attempt() would take for a shortage.
 */
extern int	errcode_for_lost_write(void);

#endif							/* BULK_IO_SHORTAGE_H */
