/*
 * overlapped_sync.h
 *	  Several fsyncs at a time.
 */
#ifndef BULK_IO_OVERLAPPED_SYNC_H
#define BULK_IO_OVERLAPPED_SYNC_H

#include "engine/engine.h"

/* The libaio engine's sync(). */
extern const char *overlapped_sync(const SyncBatch *batch);

#endif							/* BULK_IO_OVERLAPPED_SYNC_H */
