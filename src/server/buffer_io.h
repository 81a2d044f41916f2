/*
 * buffer_io.h
 *	  Pinning a buffer, and seeing it through a write.
 *
 * Pins and I/O belong to the current resource owner, which must be one that
 * holds nothing else.  After an error, buffer_release_all() gives them up and
 * leaves the buffers dirty.  The caller must see to that even if it exits.
 */
#ifndef BULK_IO_BUFFER_IO_H
#define BULK_IO_BUFFER_IO_H

#include "server/pool.h"
#include "utils/resowner.h"

/*
 * May we write copies of pages?  Before 17 one call could not write several
 * anyway, so there core does each write, in buffer_flush().
 */
#define CAN_WRITE_COPIES (PG_MAJORVERSION_NUM >= 17)

/*
 * Pin the buffer if it still holds this page.  Its usage count stays as it is.
 */
extern bool buffer_pin(int id, const PageName *name);
extern void buffer_unpin(int id);

/*
 * Take a pinned buffer's I/O and copy its page.  *lsn gets the position up to
 * which WAL must be flushed before the copy is written, which is invalid for
 * an unlogged page.  The content lock is held only within this call.
 *
 * Returns false if the buffer is clean or, unless "wait" is set, if its lock
 * or its I/O is busy.  The pin is kept either way.  A caller that owns any I/O
 * already must not wait.
 */
extern bool buffer_begin_write(int id, bool wait, void *copy, XLogRecPtr *lsn);

/*
 * Give up the I/O, but not the pin.  The copy must have been written and its
 * sync request filed.  The buffer becomes clean, and loses a checkpoint's
 * mark, unless it has changed since the copy.
 */
extern void buffer_end_write(int id);

/*
 * Tell the running checkpoint to pass over a buffer that may be dirty.  Only
 * the process that runs checkpoints may: any other could be clearing the mark
 * of the next checkpoint, which would then leave out a change that it must
 * have.
 */
extern void buffer_unmark(int id);

/*
 * Have core write a pinned buffer.  This may wait for the content lock, for
 * another's I/O and for a WAL flush.  Returns false if the buffer was clean.
 */
extern bool buffer_flush(int id);

/*
 * Give up all the owner's I/O and pins after an error.  No write of these
 * buffers may still be in flight.
 */
extern void buffer_release_all(ResourceOwner owner);

/* How many more pins this session may take now; at least 1. */
extern int	buffer_session_limit(void);

/* How many of a ring's buffers the session may pin for a moment. */
extern int	buffer_ring_limit(BufferAccessStrategy strategy);

/* Where pg_stat_io counts a ring's writes. */
extern IOContext buffer_ring_context(BufferAccessStrategy strategy);

/*
 * Core's batching of writeback hints, one batch to a process.  Adding returns
 * how many blocks are in the batch.
 */
extern void hints_begin(void);
extern int	hints_add(PageName first, int count, IOContext context);
extern void hints_issue(IOContext context);

#endif							/* BULK_IO_BUFFER_IO_H */
