/*
 * required_progress.h
 *	  What a promotion and the time limits ask of a checkpoint.
 */
#ifndef BULK_IO_REQUIRED_PROGRESS_H
#define BULK_IO_REQUIRED_PROGRESS_H

#include "access/xlogdefs.h"
#include "checkpoint/request.h"

typedef struct RequiredProgress
{
	TimeLineID	timeline;		/* in pg_control, as the checkpoint began */
	double		recovery_at_start;

	/*
	 * The share of the checkpoint's work that should be done by now, for the
	 * sake of a waiting command and of the limit on recovery.  Either can
	 * exceed 1.
	 */
	double		for_command;
	double		for_recovery;
	bool		is_promoted;
	bool		has_own_ceiling;
} RequiredProgress;

extern void required_begin(RequiredProgress *required);

/*
 * Work out what is due now.  Call this every few milliseconds, with the time
 * since the checkpoint began as "age".
 */
extern void required_update(RequiredProgress *required, const Request *request, double age);

/* These take the share of its work that the checkpoint has done. */
extern bool required_allows_sleep(const RequiredProgress *required, double done);
extern double required_pressure(const RequiredProgress *required, double done);

/* Why the ceilings must give way, as a sentence; or NULL. */
extern const char *required_overrules_ceilings(const RequiredProgress *required, double done);

#endif							/* BULK_IO_REQUIRED_PROGRESS_H */
