/*
 * reserve.h
 *	  Reserving shared memory and locks at start-up.
 *
 * Core wants the sizes in one round of calls, and hands out the memory in a
 * second.  Each module has one function, named <module>_reserve(), that is
 * called in both rounds and uses only these.  They return NULL in the first.
 */
#ifndef BULK_IO_RESERVE_H
#define BULK_IO_RESERVE_H

#include "storage/lwlock.h"
#include "utils/hsearch.h"

/*
 * Zeroed.  After a crash the server has new memory, and the second round comes
 * again.
 */
extern void *reserve_memory(const char *name, Size size);

/* For a large area, of which the kernel should supply only what gets used. */
extern void *reserve_untouched(const char *name, Size size);

/* A hash table that has room for just so many entries, and needs a lock. */
extern HTAB *reserve_table(const char *name, int entries, Size key_size, Size entry_size);

extern LWLock *reserve_lock(const char *name);

#endif							/* BULK_IO_RESERVE_H */
