/*
 * flush.h
 *	  Flushes that a session does itself.
 */
#ifndef BULK_IO_FLUSH_H
#define BULK_IO_FLUSH_H

#include "server/pool.h"
#include "write/pacer.h"


/* Ahead of FlushRelationBuffers() or FlushRelationsAllBuffers(). */
extern void flush_for_core(SMgrRelation *relations, int count);

/*
 * bulk_io_flush(), of the whole pool if "locators" is NULL.  Reorders the
 * array.  Returns the number of buffers written.
 */
extern int64 flush_on_demand(RelFileLocator *locators, int count);

/* A further round over the pool, for a checkpoint's job and at its pace. */
extern void flush_for_checkpoint(Pacer *pacer, const Settings *chosen, Dirt dirt);

#endif							/* BULK_IO_FLUSH_H */
