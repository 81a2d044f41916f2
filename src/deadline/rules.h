/*
 * rules.h
 *	  When a limit calls for writing, for a checkpoint, and for an alarm.  Pure.
 */
#ifndef BULK_IO_RULES_H
#define BULK_IO_RULES_H

/* All zeroes is a limit that is being kept. */
typedef struct Risk
{
	bool		is_raised;
	double		checked;
	double		over;			/* time spent over the limit, in this episode */
	double		last_over;
} Risk;

/* All zeroes is a server that has had no checkpoint. */
typedef struct Cadence
{
	double		began;			/* the running checkpoint; 0 if there is none */
	double		may_ask_at;
	double		may_hurry_at;	/* the same, with the limit near */
	int			futile;			/* checkpoints in a row that left too much */
} Cadence;

/*
 * Does the limit leave enough room to be kept?  "fixed" is the part of the
 * estimate that no writing would shorten.
 */
extern bool rules_leave_room(double limit, double fixed);

/* The estimate of a stop above which to write. */
extern double rules_write_above(double limit, double fixed);

/* The estimate of a recovery by which a running checkpoint should end. */
extern double rules_finish_by(double limit, double fixed);

/* Does the estimate of a recovery call for a checkpoint, rests apart? */
extern bool rules_checkpoint_is_due(double limit, double fixed, double estimate);

/*
 * True if a checkpoint is to be asked for now.  Call it at every check, since
 * it learns from "is_running" when checkpoints begin and end.  It repeats a
 * request that has had no effect after a second.
 */
extern bool rules_want_checkpoint(Cadence *cadence, double now, bool is_running, double limit, double fixed, double estimate);

/*
 * Note whether the estimate is over its limit; call it at every check.  Returns
 * true only in the call that raises the alarm.
 */
extern bool rules_judge_risk(Risk *risk, double now, bool is_over);

#endif							/* BULK_IO_RULES_H */
