/*
 * request.h
 *	  Carrying a session's settings and identity to its checkpoint.
 */
#ifndef BULK_IO_REQUEST_H
#define BULK_IO_REQUEST_H

#include "base/settings.h"
#include "stats/records.h"

typedef struct Request
{
	bool		is_statement;	/* a CHECKPOINT command asked for it */
	int			pid;			/* 0 if unknown */
	Requester	requester;
	uint64		serial;			/* 0 unless it has the options of the slot */
	double		asked_at;		/* with a serial: by the first of its commands */
	CheckpointOptions options;
} Request;

extern void request_reserve(void);

/*
 * These two are only for a server with the core patch.  The first has run(call)
 * execute a CHECKPOINT command.  The second is the hook in RequestCheckpoint(),
 * where such a command may wait for its turn.
 */
extern void request_run_command(void (*run) (void *call), void *call);
extern int	request_add_ticket(int flags);

/*
 * Find out who asked for the checkpoint that has these flags, and which
 * settings govern it.  Call once, as it begins, and not from a session: this
 * also publishes the process's settings as the server's.
 */
extern Request request_lookup(int flags);

/*
 * The settings that govern the checkpoint now.  A session's own rates and
 * "yield" apply only while it waits, and the server's take over if it leaves.
 * *waived gets those of its ceilings that have been set aside because somebody
 * else is waiting too.
 */
extern Settings request_current_settings(const Request *request, Rates *waived);

/*
 * Is it under a ceiling that the only session waiting for it has set for
 * itself?
 */
extern bool request_has_own_ceiling(const Request *request);

/*
 * How many milliseconds a CHECKPOINT command has waited for this checkpoint,
 * which began "age" ago.  Returns 0 if no command waits, or only one that is
 * under a ceiling of its own.  Returns INFINITY if a command is queued for the
 * slot, or needs a later checkpoint.
 */
extern double request_waited(const Request *request, double age);

/* Is an end-of-recovery checkpoint queued behind the running one? */
extern bool request_ends_recovery(void);

#endif							/* BULK_IO_REQUEST_H */
