/*
 * heaviest.h
 *	  Exact figures for the heaviest tablespaces or relations, in fixed memory.
 */
#ifndef BULK_IO_HEAVIEST_H
#define BULK_IO_HEAVIEST_H

#include "server/compat.h"
#include "stats/records.h"

#define FOLLOWED_KEYS 4096

typedef struct Followed
{
	int64		weight;
	Share		share;
} Followed;

/* A hash table of its own, since core's raise an error if they cannot grow. */
typedef struct Heaviest
{
	int			count;
	uint16		buckets[2 * FOLLOWED_KEYS]; /* an entry's place plus 1, or 0 */
	Followed	entries[FOLLOWED_KEYS];
} Heaviest;

extern void heaviest_init(Heaviest *heaviest);

/*
 * Announce planned pages, so that the heaviest keys get followed.  All such
 * calls must come before the first heaviest_find().
 */
extern void heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers);

/*
 * Where to count for this key.  A new key is followed if there is room;
 * otherwise the result is NULL.
 */
extern Share *heaviest_find(Heaviest *heaviest, RelFileLocator key);

/*
 * Copy out up to "limit" shares, heaviest first, and return how many.  Keys
 * that had neither a write nor an fsync are left out.  No call may follow.
 */
extern int	heaviest_list(Heaviest *heaviest, Share *result, int limit);

#endif							/* BULK_IO_HEAVIEST_H */
