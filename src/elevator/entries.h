/*
 * entries.h
 *	  Reading a list of entries, whichever elevator ordered it.
 */
#ifndef BULK_IO_ENTRIES_H
#define BULK_IO_ENTRIES_H

#include "elevator/bulk_io_elevator.h"
#include "server/compat.h"

static inline RelFileLocator
locator_of(const BulkIOEntry *entry)
{
	RelFileLocator locator = {entry->tablespace, entry->database, entry->relfilenode};

	return locator;
}

/* How many of the entries, at least one, go into the first write? */
static inline int
run_length(const BulkIOEntry *entries, size_t count, int max_run)
{
	size_t		limit = Min(count, (size_t) max_run);
	size_t		length = 1;

	while (length < limit && bulk_io_continues_run(&entries[length - 1], &entries[length]))
		length++;
	return (int) length;
}

#endif							/* BULK_IO_ENTRIES_H */
