/*
 * request.h
 *	  Carrying a session's settings, and its pid, to the checkpoint it asks for.
 */
#ifndef BULK_IO_REQUEST_H
#define BULK_IO_REQUEST_H

#include "base/wishes.h"
#include "stats/records.h"

typedef struct Request
{
	bool		is_statement;	/* a CHECKPOINT command asked for it */
	int			pid;			/* 0 if unknown */
	Requester	requester;
	uint64		serial;			/* 0 unless it has the wishes of the slot */
	double		asked_at;		/* with a serial: by the first of its commands */
	Wishes		wishes;
} Request;

extern void request_reserve(void);

/* Only with the core patch.  Without it, no request carries anything. */
extern void request_install_hooks(void);

/* Who asked for the checkpoint that has these flags, and what governs it? */
extern Request request_lookup(int flags);

/*
 * Its settings now.  The rates and "yield" are the session's own only while it
 * waits.  *waived gets those of its ceilings that have given way to another waiter.
 */
extern Settings request_current_settings(const Request *request, Rates *waived);

/* Is it under a ceiling that the only session waiting for it has set for itself? */
extern bool request_has_own_ceiling(const Request *request);

/*
 * How long a CHECKPOINT command with no ceiling of its own has waited for it, given
 * its age.  INFINITY if any command is queued behind it, and 0 if there is none.
 */
extern double request_waited(const Request *request, double age);

/* Is an end-of-recovery checkpoint queued behind the running one? */
extern bool request_ends_recovery(void);

#endif							/* BULK_IO_REQUEST_H */
