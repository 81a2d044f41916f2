/*
 * runs.h
 *	  How scattered pages fall into runs.  Pure.
 */
#ifndef BULK_IO_RUNS_H
#define BULK_IO_RUNS_H

/*
 * The runs of adjacent pages that so many form, if they lie at random in a
 * range.
 */
static inline double
likely_runs(double pages, double range)
{
	return pages > 0 ? pages * (Max(range - pages, 0) + 1) / Max(range, pages) : 0;
}

#endif							/* BULK_IO_RUNS_H */
