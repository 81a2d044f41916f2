/*
 * hooked.h
 *	  Checkpoints and restartpoints on a server with the core patch.
 */
#ifndef BULK_IO_HOOKED_H
#define BULK_IO_HOOKED_H

#include "storage/sync.h"

extern void checkpoint_reserve(void);

/* Core calls these in this order; core-hook.patch describes them. */
extern bool checkpoint_write(int planned, int flags);
extern void checkpoint_sync(const FileTag *tags, int64 *usecs, int count);
extern void checkpoint_file_synced(const FileTag *tag, const char *path, uint64 usecs);
extern void checkpoint_done(bool restartpoint);

#endif							/* BULK_IO_HOOKED_H */
