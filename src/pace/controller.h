/*
 * controller.h
 *	  The controller: how much background writing may have in flight.
 *
 * Pure: the caller supplies the time and the measurements, and keeps others
 * out of the Controller during a call.  Times are milliseconds.
 */
#ifndef BULK_IO_CONTROLLER_H
#define BULK_IO_CONTROLLER_H

#include <math.h>

#include "pace/allowance.h"

/* Work is counted in units: a request, or so many bytes of a larger one. */
#define UNIT_BYTES 32768

#define MAX_DEPTH 256

/* The depth when there is nobody to yield to. */
#define ANY_DEPTH INFINITY

/*
 * Pressure says how badly a writer needs the disk.  At 0 it has time to spare.
 * Somebody is waiting for a hurried one.  An urgent one takes nearly all of
 * the disk, yet stalls nobody, and an overdue one does not yield.  A steady one
 * has nearly a hurried one's tolerance, but is owed no speed.
 */
#define PRESSURE_STEADY 0.9
#define PRESSURE_HURRIED 1.0
#define PRESSURE_URGENT 3.0
#define PRESSURE_OVERDUE 4.0

/* What clients wait for.  Each has a baseline of its own. */
typedef enum Signal
{
	SIGNAL_COMMITS,
	SIGNAL_READS,
	SIGNAL_STREAM,				/* a standby's flushes of the WAL it receives */
	SIGNALS,
} Signal;

/* Running totals, of which only the differences matter. */
typedef struct Waits
{
	double		ended;
	double		time;			/* including the waits that have not ended */
	int			ongoing;		/* right now */
} Waits;

typedef struct Observation
{
	Waits		of[SIGNALS];
} Observation;

/* What a writer has done since its last report. */
typedef struct Report
{
	double		pressure;
	double		work;			/* units that have reached the device */
	double		held;			/* time for which the depth held it back */
	double		in_flight;		/* units; one large folio can exceed the depth */
	int			weight;			/* its claim to the depth, against others' */
	bool		is_new_work;	/* of another kind, whose top speed may differ */

	/* Bulk work reports only these. */
	double		bulk_work;
	double		bulk_held;		/* by the allowance */
	bool		has_bulk;
} Report;

typedef enum Stage
{
	STAGE_ALONE,				/* no clients */
	STAGE_WRITING,
	STAGE_SETTLING,				/* paused, until our queue has gone */
	STAGE_LISTENING,			/* paused, measuring the baseline */
} Stage;

/* The clients' waits of one kind, over stretches of a second or more. */
typedef struct Window
{
	double		began;
	Waits		at_start;
	double		latency;		/* the mean wait in the stretch before, or 0 */
} Window;

/* All zeroes has learnt nothing; start it with controller_restart(). */
typedef struct Controller
{
	bool		ignores[SIGNALS];	/* waits that are for other devices */
	Stage		stage;
	double		depth;
	double		client_seen;	/* when a client last waited for the disk */
	Observation latest;
	double		observed;

	double		baseline[SIGNALS];	/* a wait's length without us; 0 if
									 * unknown */
	bool		baseline_is_fresh;	/* measured since the writing began */
	double		held_since_baseline;
	double		paused;			/* when the last pause began */
	bool		landed;			/* has any work, since the last observation? */
	double		last_landing;

	/* Kept by controller_watch(), whether or not anybody writes. */
	Window		windows[SIGNALS];
	Observation watched;
	double		client_active;	/* when a client last used the device */

	/* The current interval. */
	uint64		interval;
	double		began;
	Observation at_start;
	Report		sum;			/* but the highest pressure and in_flight */
	int			weight_before;	/* of the writers in the last interval */

	Allowance	allowance;		/* for bulk work */
	double		last_cut;		/* when the clients last asked for less */

	/* For hurried writers; speeds are in units a millisecond. */
	double		top_speed;		/* 0 if unknown */
	double		round_trip;		/* the least depth for each unit of speed */
	double		debt;			/* time at top speed that they are owed */
	double		climbed_from;	/* the speed at half this depth, or 0 */
} Controller;

/*
 * Add a sample to the totals of waits that cannot be timed.  It was taken
 * "gap" after the last; "ended" waits have ended since, and "ongoing" go on.
 * A long gap is scaled down in both the count and the time, which leaves the
 * mean wait as it is.
 */
extern void waits_add_sample(Waits *totals, double gap, double ended, int ongoing);

/* Writing begins after a break.  Keeps only the baselines. */
extern void controller_restart(Controller *controller, double now, const Observation *observation);

/* Clients have lately used the disk: yield before one has suffered. */
extern void controller_expect_clients(Controller *controller, double now);

/*
 * Add a writer's report to the current interval.  *interval is a variable of
 * the writer's own, at first 0, by which it is counted only once in each
 * interval.
 */
extern void controller_report(Controller *controller, uint64 *interval, const Report *report);

/*
 * Take in the clients' latest totals, and end the interval or the stage if
 * that is due.  Call it every few milliseconds while writing, and while
 * paused.
 */
extern void controller_observe(Controller *controller, double now, const Observation *observation);

/*
 * Take in the clients' latest totals for their latency and, while nobody
 * writes, for their baselines.  Call it a few times a second at least.
 */
extern void controller_watch(Controller *controller, double now, const Observation *observation);

/* Has a client used the device in the last few seconds? */
extern bool controller_has_clients(const Controller *controller, double now);

/* The clients' mean wait of late, or 0 if there was none. */
extern double controller_latency(const Controller *controller, Signal signal, double now);

/* The part of the depth for a writer of this weight; 1 if it is alone. */
extern double controller_share(const Controller *controller, int weight);

/*
 * The units that a writer of this weight may have in flight, which is 0 during
 * a pause.  Under 1, it is the share of the time for which it may have one
 * request.
 */
extern double controller_depth(const Controller *controller, int weight);

/* The rest that a writer owes at this depth, having waited for its request. */
extern double controller_rest(double depth, double waited);

/*
 * The pressure on a writer that has done the share "done" of its work, when
 * the share "gone" of its time or WAL has been used.  It is 0 unless the
 * writer is behind, and at most PRESSURE_OVERDUE.
 */
extern double controller_pressure(double done, double gone);

/* Requests and bytes are limited separately: what runs out first counts. */
static inline double
controller_units(double requests, double bytes)
{
	return Max(requests, bytes / UNIT_BYTES);
}

#endif							/* BULK_IO_CONTROLLER_H */
