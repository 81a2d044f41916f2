/*
 * prefetch.h
 *	  Sparing a standby's disk the prefetches that replay has no use for.
 */
#ifndef BULK_IO_PREFETCH_H
#define BULK_IO_PREFETCH_H

/*
 * For the startup process to call with each record.  Allocates nothing, and
 * raises no error.
 */
extern void prefetch_note_record(void);

#endif							/* BULK_IO_PREFETCH_H */
