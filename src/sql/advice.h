/*
 * advice.h
 *	  The parts of bulk_io_advice().
 *
 * A suggestion that names a setting's value writes it as "name = value", and this
 * server accepts that.  All strings are static, or in the current memory context.
 */
#ifndef BULK_IO_ADVICE_H
#define BULK_IO_ADVICE_H

#include "sql/rows.h"
#include "stats/latency.h"

#define ADVICE_HOURS 24
#define RECENT_CHECKPOINTS 20

/* Of the checkpoints that a finding looks at, how many must show it. */
#define LEAST_CASES 2

#define SUGGEST_ENABLING "Set bulk_io.enabled = on: nothing gives way to clients while it is off."
#define SUGGEST_WORKER "See in the server log why the worker is not running. It needs one of max_worker_processes."

/* Those of a shutdown or a recovery say nothing about the running server, and are left out. */
typedef struct Recent
{
	int			count;
	CheckpointRecord records[RECENT_CHECKPOINTS];	/* newest first */
} Recent;

/* When the last stall of each cause ended, of those that still call for a suggestion; or 0. */
typedef struct Suffering
{
	TimestampTz until[CAUSES];
} Suffering;

/* advice.c.  It returns true. */
extern bool advice_emit(Rows *rows, const char *finding, const char *evidence, const char *suggestion);

/* advice_stalls.c.  Returns false if there was no stall. */
extern bool advice_on_stalls(Rows *rows, const Recent *recent, Suffering *suffering);

/* advice_remedies.c.  What would prevent another such stall; NULL if that has been done since. */
extern const char *advice_remedy(const Stall *stall, const Recent *recent);

/* advice_checkpoints.c.  The second returns false if it has found nothing. */
extern Recent *advice_read_recent(void);
extern bool advice_on_checkpoints(Rows *rows, const Recent *recent, const Suffering *suffering);

/* The same as advice_remedy(), for a checkpoint that gave way and was felt even so. */
extern const char *advice_checkpoint_remedy(const Stall *stall, const Recent *recent);

/* advice_settings.c.  Has the server this value, whatever this session has chosen? */
extern bool advice_server_has(const char *name, const char *value);

/* May the setting have been given its value after this time? */
extern bool advice_was_set_since(const char *name, TimestampTz time);

/* What to set so that background writing, or a checkpoint, can give way at all; or NULL. */
extern const char *advice_to_give_way(void);
extern const char *advice_to_pace_checkpoints(void);

/* The value, or the most that this integer setting takes. */
extern int	advice_within_range(const char *name, double value);

/* The cheapest method that this build has for wal_compression. */
extern const char *advice_compression(void);

#endif							/* BULK_IO_ADVICE_H */
