/*
 * flush.h
 *	  Flushes of relations, or of the whole pool.
 */
#ifndef BULK_IO_FLUSH_H
#define BULK_IO_FLUSH_H

#include "server/pool.h"
#include "write/pacer.h"


/*
 * Write these relations' dirty buffers ahead of FlushRelationBuffers() or
 * FlushRelationsAllBuffers(), which must follow: we may leave any of them
 * dirty.  There must be at least one relation.  A failed write is an error,
 * but a shortage of memory or descriptors is not.
 */
extern void flush_for_core(SMgrRelation *relations, int count);

/*
 * bulk_io_flush(), of the whole pool if "locators" is NULL.  Reorders the
 * array.  Returns the number of buffers written.  It is an error if
 * bulk_io.enabled is off, or goes off meanwhile.
 */
extern int64 flush_on_demand(RelFileLocator *locators, int count);

/*
 * Make a further round over the pool for a checkpoint's job, with its pacer.
 * The job's own writing must have ended, since a process has only one writer.
 */
extern void flush_for_checkpoint(Pacer *pacer, const Settings *chosen, Dirt dirt);

#endif							/* BULK_IO_FLUSH_H */
