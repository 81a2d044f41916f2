/*
 * lsn_totals.c
 *	  Running totals that can tell how much was added after an LSN.  Pure.
 *
 * Nobody knows in advance where a redo pointer will fall: a standby hears of
 * one only when that checkpoint has ended.  So we keep subtotals, ever sparser
 * as they age.  Level k is a ring of those after each 2^k-th addition.
 */
#include "postgres.h"

#include "deadline/lsn_totals.h"

void
lsn_totals_add(LsnTotals *totals, XLogRecPtr lsn, const Terms *amounts)
{
	uint64		turn = ++totals->additions;

	totals->latest.lsn = Max(totals->latest.lsn, lsn);
	terms_add(&totals->latest.sum, amounts, 1);
	for (int level = 0; level < TOTALS_LEVELS; level++, turn /= 2)
	{
		totals->levels[level][turn % TOTALS_PER_LEVEL] = totals->latest;
		if (turn % 2 != 0)
			break;
	}
}

Terms
lsn_totals_after(const LsnTotals *totals, XLogRecPtr lsn)
{
	Terms		before = {0};
	Terms		after = totals->latest.sum;

	/* Sums only grow, so the greatest is the latest. */
	for (int level = 0; level < TOTALS_LEVELS; level++)
	{
		for (const Subtotal *one = totals->levels[level]; one < totals->levels[level] + TOTALS_PER_LEVEL; one++)
		{
			for (int i = 0; i < MAX_TERMS && one->lsn <= lsn; i++)
				before.of[i] = Max(before.of[i], one->sum.of[i]);
		}
	}
	terms_add(&after, &before, -1);
	return after;
}
