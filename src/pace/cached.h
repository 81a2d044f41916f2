/*
 * cached.h
 *	  Roughly how much the server has left in the kernel's cache.
 */
#ifndef BULK_IO_CACHED_H
#define BULK_IO_CACHED_H

extern void cached_reserve(void);

/* Count what this process has written since its last call.  Takes no lock. */
extern void cached_note_writes(void);

/* For the worker, of whose writes only some stay in the cache. */
extern void cached_add(int64 blocks);

/*
 * The blocks counted since the last cached_take().  Each checkpoint calls that
 * as it begins, and so gets those of a whole interval.
 */
extern int64 cached_take(void);
extern int64 cached_peek(void);

/* All that were counted since the server started. */
extern int64 cached_total(void);

#endif							/* BULK_IO_CACHED_H */
