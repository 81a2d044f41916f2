/*
 * checkpoint_options.h
 *	  Which of a session's settings may govern its CHECKPOINT.
 */
#ifndef BULK_IO_CHECKPOINT_OPTIONS_H
#define BULK_IO_CHECKPOINT_OPTIONS_H

#include "base/settings.h"
#include "datatype/timestamp.h"

/* Equal options have equal bytes, if copied with memcpy(). */
typedef struct CheckpointOptions
{
	Settings	settings;
	Rates		own;			/* as settings_session_rates() */
	bool		has_own_elevator;
	bool		has_own_yield;
	bool		has_own;		/* of any kind */
} CheckpointOptions;

extern void options_reserve(void);

/*
 * Publish this process's settings as the server's, unless a process with a
 * later reload has done so.  Not for a session, whose values may be its own.
 */
extern void options_publish_servers(void);

/* Has a reload after this time left the server's elevator off? */
extern bool options_elevator_went_off(TimestampTz since);

/*
 * Work out what this session asks of its checkpoint.  The caller must be in a
 * transaction.  Warns of each of the database's settings that is not followed.
 */
extern void options_of_session(CheckpointOptions *options);

#endif							/* BULK_IO_CHECKPOINT_OPTIONS_H */
