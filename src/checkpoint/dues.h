/*
 * dues.h
 *	  What a promotion and the time limits ask of a checkpoint.
 */
#ifndef BULK_IO_DUES_H
#define BULK_IO_DUES_H

#include "access/xlogdefs.h"
#include "checkpoint/request.h"

typedef struct Dues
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
} Dues;

extern void dues_begin(Dues *dues);

/*
 * Work out what is due now.  Call this every few milliseconds, with the time
 * since the checkpoint began as "age".
 */
extern void dues_update(Dues *dues, const Request *request, double age);

/* These take the share of its work that the checkpoint has done. */
extern bool dues_allow_sleep(const Dues *dues, double done);
extern double dues_pressure(const Dues *dues, double done);

/* Why the ceilings must give way, as a sentence; or NULL. */
extern const char *dues_overrule_ceilings(const Dues *dues, double done);

#endif							/* BULK_IO_DUES_H */
