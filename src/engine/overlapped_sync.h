/*
 * overlapped_sync.h
 *	  Several fsyncs at a time.
 */
#ifndef BULK_IO_OVERLAPPED_SYNC_H
#define BULK_IO_OVERLAPPED_SYNC_H

#include "storage/sync.h"

/*
 * Asked before each fsync, with the time that the last one waited for its turn:
 * how many may be in flight?  At least 1, and at most what aio_queue_open() was
 * given.  It may sleep, but must not absorb sync requests.
 */
typedef int (*AdmitCallback) (double waited);

typedef void (*SyncedCallback) (const FileTag *tag, const char *path, uint64 usecs);

/*
 * Fsync those of the files that belong to relations, and set usecs[i] for
 * each success.  aio_queue_open() must have succeeded.
 */
extern void overlapped_sync(const FileTag *tags, int64 *usecs, int count, AdmitCallback admit,
							SyncedCallback synced);

#endif							/* BULK_IO_OVERLAPPED_SYNC_H */
