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

/* First tell it of all the planned pages, so that it knows whom to follow. */
extern void heaviest_expect(Heaviest *heaviest, RelFileLocator key, int64 buffers);

/* Where to count for this key, or NULL if it is not followed. */
extern Share *heaviest_find(Heaviest *heaviest, RelFileLocator key);

/* Copy out up to "limit", heaviest first; return how many. */
extern int	heaviest_list(Heaviest *heaviest, Share *result, int limit);

#endif							/* BULK_IO_HEAVIEST_H */
