/*
 * lsn_totals.h
 *	  Running totals that can tell how much was added after an LSN.  Pure.
 */
#ifndef BULK_IO_LSN_TOTALS_H
#define BULK_IO_LSN_TOTALS_H

#include "access/xlogdefs.h"
#include "pace/model.h"

#define TOTALS_LEVELS 20
#define TOTALS_PER_LEVEL 64

typedef struct Subtotal
{
	XLogRecPtr	lsn;
	Terms		sum;			/* of all additions up to that LSN */
} Subtotal;

/* Starts as zeroes. */
typedef struct LsnTotals
{
	uint64		additions;
	Subtotal	latest;
	Subtotal	levels[TOTALS_LEVELS][TOTALS_PER_LEVEL];
} LsnTotals;

/* An LSN below the last one's is taken to be that. */
extern void lsn_totals_add(LsnTotals *totals, XLogRecPtr lsn, const Terms *amounts);

/*
 * The sum of what was added after "lsn".  It leaves nothing out, and may
 * include one earlier addition for every 31 later ones.
 */
extern Terms lsn_totals_after(const LsnTotals *totals, XLogRecPtr lsn);

#endif							/* BULK_IO_LSN_TOTALS_H */
