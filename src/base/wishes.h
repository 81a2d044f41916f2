/*
 * wishes.h
 *	  Which of a session's settings may govern its CHECKPOINT.
 */
#ifndef BULK_IO_WISHES_H
#define BULK_IO_WISHES_H

#include "base/settings.h"
#include "datatype/timestamp.h"

/* Equal wishes have equal bytes, if copied with memcpy(). */
typedef struct Wishes
{
	Settings	settings;
	Rates		own;			/* as settings_session_rates() */
	bool		has_own_elevator;
	bool		has_own_yield;
	bool		has_own;		/* of any kind */
} Wishes;

extern void wishes_reserve(void);

/*
 * Publish this process's settings as the server's, unless a process with a
 * later reload has done so.  Not for a session, whose values may be its own.
 */
extern void wishes_publish_servers(void);

/* Has a reload after this time left the server's elevator off? */
extern bool wishes_elevator_went_off(TimestampTz since);

/*
 * Work out what this session asks of its checkpoint.  The caller must be in a
 * transaction.  Warns of each of the database's settings that is not followed.
 */
extern void wishes_of_session(Wishes *wishes);

#endif							/* BULK_IO_WISHES_H */
