/*
 * shares.h
 *	  Exact figures for the heaviest tablespaces or relations, in fixed memory.
 */
#ifndef BULK_IO_SHARES_H
#define BULK_IO_SHARES_H

#include "server/compat.h"
#include "stats/records.h"

typedef struct Shares Shares;

extern Shares *shares_create(void);

/* First tell it of all the planned pages, so that it knows whom to follow. */
extern void shares_expect(Shares *shares, RelFileLocator key, int64 buffers);

/* Where to count for this key, or NULL if it is not followed. */
extern Share *shares_find(Shares *shares, RelFileLocator key);

/* Copy out up to "limit", heaviest first; return how many. */
extern int	shares_heaviest(Shares *shares, Share *result, int limit);

#endif							/* BULK_IO_SHARES_H */
