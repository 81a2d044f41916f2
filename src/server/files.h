/*
 * files.h
 *	  What the storage manager offers for relations' files.
 */
#ifndef BULK_IO_FILES_H
#define BULK_IO_FILES_H

#include "port/pg_iovec.h"
#include "server/compat.h"

/* The most blocks that one system call writes. */
#define BLOCKS_PER_CALL (PG_MAJORVERSION_NUM >= 17 ? PG_IOV_MAX : 1)

/* Can files_descriptor() ever succeed? */
#define FILES_LEND_DESCRIPTORS (PG_MAJORVERSION_NUM >= 18)

/* What the core patch reports of a read. */
typedef struct ReadSource
{
	SMgrRelation relation;
	ForkNumber	fork;
	bool		has_strategy;
	bool		is_streamed;
} ReadSource;

/*
 * Write adjacent blocks of one segment, and file its sync request; or raise an
 * error.
 */
extern void files_write(RelFileLocator locator, ForkNumber fork, BlockNumber first, void **pages, int count);

/* Does this process have the segment open, so that it can be lent? */
extern bool files_has_open(const FileTag *tag);

/*
 * Borrow the storage manager's descriptor for the block's segment, and set
 * *offset to the block's position there.  Returns -1 if none can be lent, and
 * raises an error if the storage manager cannot open the segment.  The caller
 * must not close it.  An interrupt, or opening another file, may do so.
 */
extern int	files_descriptor(RelFileLocator locator, ForkNumber fork, BlockNumber block, uint32 *offset);

extern ReadSource files_read_source(const ReadBuffersOperation *operation);

#endif							/* BULK_IO_FILES_H */
