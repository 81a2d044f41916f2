/*
 * evidence.h
 *	  What has lately gone on in the server that could stall its clients.
 *
 * For the worker alone.  Moments are readings of clock_ms().
 */
#ifndef BULK_IO_EVIDENCE_H
#define BULK_IO_EVIDENCE_H

#include "stats/latency.h"

/* How far back it goes. */
#define EVIDENCE_MS 30000

/* Look at the processes.  This also notes the commits that are going on. */
extern void evidence_gather(double now);

/* Has the kernel's cache been counted since this moment, or is it no use to wait for that? */
extern bool evidence_is_complete(double since);

/*
 * Fill in the cause of a stall between these moments, with whom it concerns and
 * the evidence.  "baseline" is the clients' usual wait.
 */
extern void evidence_explain(Stall *stall, double began, double ended, double baseline);

#endif							/* BULK_IO_EVIDENCE_H */
