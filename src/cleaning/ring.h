/*
 * ring.h
 *	  Write-behind for the rings of COPY, CREATE TABLE AS, VACUUM and scans.
 */
#ifndef BULK_IO_RING_H
#define BULK_IO_RING_H

#include "storage/buf.h"

/*
 * Write a ring's victim together with the dirty blocks that follow it.  The
 * victim must be dirty, pinned and share-locked, and stays pinned and locked.
 * This may wait for a WAL flush and for the write, or may write nothing, so
 * the caller must still write the victim if it is dirty.
 */
extern void ring_write_behind(Buffer victim, BufferAccessStrategy strategy);

#endif							/* BULK_IO_RING_H */
