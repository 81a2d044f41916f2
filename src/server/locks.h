/*
 * locks.h
 *	  Whom this process holds up.  These read no catalog, and raise no error.
 */
#ifndef BULK_IO_LOCKS_H
#define BULK_IO_LOCKS_H

/*
 * Is a process waiting for one of our heavyweight locks?  That includes the
 * locks on our transaction, by which others wait for our rows and snapshots.
 */
extern bool locks_have_waiter(void);

/*
 * Is a process waiting for something that we may hold, and whose holders
 * cannot be seen?  Those are pins, and snapshots that replay conflicts with.
 */
extern bool locks_may_have_waiter(void);

/*
 * Do we keep writers, or readers too, out of a relation, its end or one of its
 * pages, for which is_private() is false?  That is called with an LWLock held.  The time follows
 * the number of our locks.
 */
extern bool locks_exclude_others(bool (*is_private) (Oid relation));

#endif							/* BULK_IO_LOCKS_H */
