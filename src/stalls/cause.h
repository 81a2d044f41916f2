/*
 * cause.h
 *	  Which of the things that went on in a stall caused it.  Pure.
 */
#ifndef BULK_IO_CAUSE_H
#define BULK_IO_CAUSE_H

/* Amounts are in the units of pace/controller.h, and times are milliseconds. */
typedef struct Evidence
{
	double		duration;
	double		unit_time;		/* that the device takes for one when all is
								 * calm */

	/* The time that commits were seen waiting, in all and for a standby. */
	double		commit_time;
	double		standby_time;

	double		held_time;		/* for which some commit was seen held up */
	double		wal_file_time;	/* for which one was seen being made */
	double		wal_file_units;

	double		checkpoint_units;	/* that it wrote itself */
	bool		checkpoint_synced;

	double		work_units;		/* of the largest piece of bulk work */
	bool		work_synced;

	double		cache_units;	/* that left the kernel's cache, not by our
								 * doing */
} Evidence;

typedef enum Culprit
{
	CULPRIT_NONE,
	CULPRIT_STANDBY,
	CULPRIT_WAL_FILE,
	CULPRIT_CHECKPOINT,
	CULPRIT_WORK,
	CULPRIT_FLUSHER,
} Culprit;

extern Culprit cause_of(const Evidence *evidence);

#endif							/* BULK_IO_CAUSE_H */
