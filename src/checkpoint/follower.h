/*
 * follower.h
 *	  The worker's tasks that write a checkpoint's pages just ahead of core.
 */
#ifndef BULK_IO_FOLLOWER_H
#define BULK_IO_FOLLOWER_H

/* A checkpoint has begun or ended.  Safe in a critical section. */
extern void follower_wake(void);

#endif							/* BULK_IO_FOLLOWER_H */
