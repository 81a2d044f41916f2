/*
 * cleaner.h
 *	  A background worker that cleans buffers just before they are evicted.
 */
#ifndef BULK_IO_CLEANER_H
#define BULK_IO_CLEANER_H

#include "storage/buf.h"

typedef struct CleanerStatus
{
	bool		active;
	int64		demand;
	int			lead;
} CleanerStatus;

extern void cleaner_register(void);
extern void cleaner_reserve(void);

/*
 * A process has taken this buffer from the clock sweep or the free list.
 * Wakes the cleaner if it has fallen behind.  Takes no lock, and never waits.
 */
extern void cleaner_note_victim(Buffer victim, bool dirty);

extern CleanerStatus cleaner_status(void);

extern PGDLLEXPORT void bulk_io_cleaner_main(Datum arg);

#endif							/* BULK_IO_CLEANER_H */
