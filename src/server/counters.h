/*
 * counters.h
 *	  Having core's statistics count a write for the process whose work it is.
 */
#ifndef BULK_IO_COUNTERS_H
#define BULK_IO_COUNTERS_H

#include "server/compat.h"

typedef enum WriterRole
{
	WRITES_FOR_ITSELF,
	WRITES_FOR_CHECKPOINTER,	/* ahead of an unpatched one */
	WRITES_FOR_BGWRITER,
} WriterRole;

/* The role of this process's writes from now on. */
extern void counters_set_role(WriterRole role);
extern WriterRole counters_role(void);

/*
 * Call these around writes, and read no buffer between them.  Either may be
 * repeated, and the second must follow an error too.
 */
extern void counters_begin_io(void);
extern void counters_end_io(void);

/* These count under the role. */
extern void counters_add_buffers(int buffers);
extern void counters_add_writeback(instr_time start, int blocks);

/* A write of so many bytes to a new WAL file or, with none, a sync of one. */
extern void counters_add_wal_init(instr_time start, int bytes);

/* Add to the checkpointer's time for writing. */
extern void counters_add_write_time(int64 ms);

/* What the background writer itself has written.  No reset lowers this. */
extern int64 counters_bgwriter_buffers(void);

#endif							/* BULK_IO_COUNTERS_H */
