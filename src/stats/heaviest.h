/*
 * heaviest.h
 *	  Exact figures for the heaviest tablespaces or relations, in fixed memory.
 */
#ifndef BULK_IO_HEAVIEST_H
#define BULK_IO_HEAVIEST_H

#include "server/compat.h"
#include "stats/records.h"

#define FOLLOWED_KEYS 4096

typedef struct Heaviest Heaviest;

extern Heaviest *heaviest_create(void);

/*
 * Announce planned pages, so that the heaviest keys get followed.  All such
 * calls must come before the first heaviest_find().
 */
extern void heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers);

/*
 * Where to count for this key.  A new key is followed if there is room, which
 * may allocate; otherwise the result is NULL.  The pointer is good only until
 * the next call.
 */
extern Share *heaviest_find(Heaviest *heaviest, RelFileLocator key);

/*
 * Copy out up to "limit" shares, heaviest first, and return how many.  Keys
 * that had neither a write nor an fsync are left out.
 */
extern int	heaviest_list(Heaviest *heaviest, Share *result, int limit);

#endif							/* BULK_IO_HEAVIEST_H */
