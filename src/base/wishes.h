/*
 * wishes.h
 *	  Which of a session's settings may govern its CHECKPOINT.
 */
#ifndef BULK_IO_WISHES_H
#define BULK_IO_WISHES_H

#include "base/settings.h"

/* Equal wishes have equal bytes, if copied with memcpy(). */
typedef struct Wishes
{
	Settings	settings;
	Rates		own;			/* as settings_session_rates() */
	bool		has_own_yield;
	bool		has_own;		/* of any kind */
} Wishes;

extern void wishes_reserve(void);

/* For a process with no session, after a reload: let sessions know the server's values. */
extern void wishes_publish_servers(void);

/* Needs a transaction.  Warns of each setting that it passes over. */
extern void wishes_of_session(Wishes *wishes);

#endif							/* BULK_IO_WISHES_H */
