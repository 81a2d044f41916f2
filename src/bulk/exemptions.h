/*
 * exemptions.h
 *	  When bulk work must not be slowed.
 */
#ifndef BULK_IO_EXEMPTIONS_H
#define BULK_IO_EXEMPTIONS_H

#include "stats/progress.h"

/* Why this process's work is not to be slowed just now, as a static sentence; or NULL.  For a visit. */
extern const char *exemption_find(const Work *work);

/* No other session can see this relation until the transaction ends. */
extern void exemptions_note_new_relation(Oid relation);

#endif							/* BULK_IO_EXEMPTIONS_H */
