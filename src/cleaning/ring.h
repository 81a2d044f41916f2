/*
 * ring.h
 *	  Write-behind for the rings of COPY, CREATE TABLE AS, VACUUM and scans.
 */
#ifndef BULK_IO_RING_H
#define BULK_IO_RING_H

#include "storage/buf.h"

/* The victim is dirty, pinned and share-locked; it stays pinned and locked. */
extern void ring_write_behind(Buffer victim, BufferAccessStrategy strategy);

#endif							/* BULK_IO_RING_H */
