/*
 * pacer.h
 *	  Holding one writer to the budget, and to its source's schedule.
 */
#ifndef BULK_IO_PACER_H
#define BULK_IO_PACER_H

#include "engine/writeback.h"
#include "pace/budget.h"
#include "stats/progress.h"

typedef struct Pacer Pacer;

/* A source's say in the pace. */
typedef struct PacerSource
{
	/*
	 * Called before each write, possibly with others in flight.  It may set
	 * the pressure and "exceeds_ceilings", and returns how long its schedule
	 * would have it wait.  "throttled" says that a ceiling asks for a wait.
	 * NULL for a source with no schedule.
	 */
	double		(*steer) (Pacer *pacer, bool throttled);

	/*
	 * See to the process's other duties.  Called after each sleep, and at
	 * least ten times a second, with no buffer or descriptor held.
	 */
	void		(*interrupts) (Pacer *pacer, bool slept);
} PacerSource;

struct Pacer
{
	/*
	 * The source sets these before pacer_begin(), and its callbacks may
	 * change them.
	 */
	const PacerSource *source;
	Rates		rates;
	bool		yields;
	double		pressure;
	double		max_depth;		/* even with the disk to itself; 0 for none */
	bool		exceeds_ceilings;
	bool		is_new_work;	/* as in a Report; cleared once reported */
	bool		stopped;		/* write no more */

	/* The rest starts as zeroes. */
	int			requester;
	bool		has_account;
	Account		account;
	double		depth;
	double		unreported;		/* units started, and not reported as done */
	double		held;			/* since the last report */
	double		last_units;
	double		rest_owed;
	double		interrupts_checked;

	double		slept;			/* the part of all waiting that was sleep */
	double		waited[BRAKES]; /* in all, for each reason */
	double		waited_at[BRAKES];	/* when it last began to */
};

/*
 * Forgets any writeback that this process was tracking.  "requester" is as for
 * budget_open().
 */
extern void pacer_begin(Pacer *pacer, int requester);

/*
 * Wait until the next write is due and there is room for it, or until
 * "stopped" is set, by the source or because bulk_io.enabled is off.  The
 * caller must check that.  This may sleep, finish writes and run the source's
 * callbacks, and any of their errors pass through.
 */
extern void pacer_wait(Pacer *pacer);

/* Have the next pacer_wait() process the interrupts, however recent the last were. */
extern void pacer_request_interrupt_check(Pacer *pacer);

/*
 * Report to the budget, bring the depth up to date and let the source steer,
 * but do not sleep or do interrupts.
 */
extern void pacer_poll(Pacer *pacer);

/*
 * Are there clients to yield to, or a ceiling?  If not, the device is all
 * ours.
 */
extern bool pacer_is_binding(const Pacer *pacer);

/* The most units that the next write should have. */
extern double pacer_max_units(const Pacer *pacer);

/* Count blocks that have been written, or started, against the ceilings. */
extern void pacer_charge(Pacer *pacer, int blocks, int requests);

/*
 * Note units that were sent to the device, for the next report to the controller.
 * "waited" is how long the caller itself waited, for room or for the write.
 */
extern void pacer_note_sent(Pacer *pacer, double units, double waited);

/* As writeback_start(), but a long call counts as time held back. */
extern bool pacer_start_writeback(Pacer *pacer, const Range *range);

/* Wait for all that is in flight. */
extern void pacer_finish_all(Pacer *pacer);

/*
 * Leave the budget, and store the time spent waiting for the clients and for
 * the ceilings.  This does not wait for what is in flight.
 */
extern void pacer_end(Pacer *pacer, WaitTimes *waits);

/* What has lately set the pace. */
extern Brake pacer_brake(const Pacer *pacer, double now);

/* The time so far that it has held the writer back. */
extern double pacer_sleep_time(const Pacer *pacer);

#endif							/* BULK_IO_PACER_H */
