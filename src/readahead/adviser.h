/*
 * adviser.h
 *	  Applies the readahead policy to the buffer manager's reads.
 */
#ifndef BULK_IO_ADVISER_H
#define BULK_IO_ADVISER_H

#include "server/compat.h"


/* Why advice is of no use on this server, or NULL. */
extern const char *adviser_problem(void);

/*
 * Call just before "count" blocks are read from "first" on.  Gives the kernel
 * whatever advice the policy decides on, judging by this process's reads
 * alone.
 */
extern void adviser_before_read(const ReadBuffersOperation *operation, BlockNumber first, int count);

#endif							/* BULK_IO_ADVISER_H */
