/*
 * overlapped_sync.h
 *	  Several fsyncs at a time.
 */
#ifndef BULK_IO_OVERLAPPED_SYNC_H
#define BULK_IO_OVERLAPPED_SYNC_H

#include "storage/sync.h"

typedef void (*SyncedCallback) (const FileTag *tag, const char *path, uint64 usecs);

/*
 * Fsync those of the files that belong to relations, and set usecs[i] for
 * each success.  aio_queue_open(depth) must have succeeded.
 */
extern void overlapped_sync(const FileTag *tags, int64 *usecs, int count, int depth,
							SyncedCallback synced);

#endif							/* BULK_IO_OVERLAPPED_SYNC_H */
