/*
 * overlapped_sync.h
 *	  Several fsyncs at a time.
 */
#ifndef BULK_IO_OVERLAPPED_SYNC_H
#define BULK_IO_OVERLAPPED_SYNC_H

#include "storage/sync.h"

/*
 * How many fsyncs may be in flight?  At most what aio_queue_open() was given.
 * "waited" is the time spent waiting for one since the last call.  With none in
 * flight it may sleep, and must allow one, or leave the remaining files to core.
 * It must not absorb sync requests.
 */
typedef int (*AdmitCallback) (double waited);

#define ADMIT_NO_MORE (-1)

typedef void (*SyncedCallback) (const FileTag *tag, const char *path, uint64 usecs);

/*
 * Fsync those of the files that belong to relations, and set usecs[i] for
 * each success.  aio_queue_open() must have succeeded.
 */
extern void overlapped_sync(const FileTag *tags, int64 *usecs, int count, AdmitCallback admit,
							SyncedCallback synced);

#endif							/* BULK_IO_OVERLAPPED_SYNC_H */
