/*
 * rules.c
 *	  When a limit calls for writing, for a checkpoint, and for an alarm.  Pure.
 *
 * The fixed part of an estimate is what no writing would shorten.  The limit
 * less that part is the room, and every threshold is a share of the room.  A
 * limit that leaves next to no room cannot be kept.  It is given LEAST_ROOM
 * all the same, so that the server does what helps and no more.
 *
 * Only a completed checkpoint shortens a recovery, and the estimate goes on
 * rising while one runs.  So a checkpoint starts when half the room is used,
 * and is spread to end at four fifths.  A rest always follows, but is cut short
 * if the limit needs that.  If checkpoints keep ending with half the room used
 * again, the load is too much for the limit, and the rests grow.
 *
 * An alarm is raised once the estimate has spent PATIENCE_MS over the limit,
 * in one stretch or several.  It ends after ALL_CLEAR_MS without a breach.
 * All times are in milliseconds.
 */
#include "postgres.h"

#include <math.h>

#include "deadline/rules.h"

/* Shares of the room.  What is left over is for the estimates' errors. */
#define WRITE_ABOVE 0.8
#define START_AT 0.5
#define END_REST_AT 0.6
#define FINISH_BY 0.8

/* Of the limit. */
#define LEAST_ROOM 0.25

#define SHORTEST_REST_MS 2000
#define SHORTEST_CUT_REST_MS 250
#define LONGEST_BACK_OFF_MS 60000

/* A standby can do nothing until its primary has made a checkpoint. */
#define ASK_AGAIN_MS 1000

/* So long over the limit raises the alarm, and so long under it ends the episode. */
#define PATIENCE_MS 3000
#define ALL_CLEAR_MS 30000

bool
rules_leave_room(double limit, double fixed)
{
	return limit - fixed >= limit * LEAST_ROOM;
}

/* The estimate at which this share of the room is used. */
static double
level(double limit, double fixed, double share)
{
	return fixed + share * Max(limit - fixed, limit * LEAST_ROOM);
}

double
rules_write_above(double limit, double fixed)
{
	return level(limit, fixed, WRITE_ABOVE);
}

double
rules_finish_by(double limit, double fixed)
{
	return level(limit, fixed, FINISH_BY);
}

bool
rules_checkpoint_is_due(double limit, double fixed, double estimate)
{
	return estimate >= level(limit, fixed, START_AT);
}

/*
 * How long to rest after a checkpoint that ran for "took".  From the second
 * futile one in a row, the rest backs off exponentially.
 */
static double
rest_after(double took, double limit, int futile)
{
	double		rest = Max(Max(took / 2, limit / 4), SHORTEST_REST_MS);

	if (futile < 2)
		return rest;
	return Max(Max(rest, took), Min(SHORTEST_REST_MS * exp2(futile), LONGEST_BACK_OFF_MS));
}

bool
rules_want_checkpoint(Cadence *cadence, double now, bool is_running, double limit, double fixed, double estimate)
{
	bool		is_due = rules_checkpoint_is_due(limit, fixed, estimate);

	if (is_running)
	{
		if (cadence->began == 0)
			cadence->began = now;
		return false;
	}
	if (cadence->began != 0)
	{
		cadence->futile = is_due || !rules_leave_room(limit, fixed) ? Min(cadence->futile + 1, 16) : 0;
		cadence->may_ask_at = now + rest_after(now - cadence->began, limit, cadence->futile);
		cadence->may_hurry_at = cadence->futile < 2 && rules_leave_room(limit, fixed) ?
			now + Max((now - cadence->began) / 2, SHORTEST_CUT_REST_MS) : cadence->may_ask_at;
		cadence->began = 0;
	}

	if (!is_due || now < (estimate >= level(limit, fixed, END_REST_AT) ? cadence->may_hurry_at : cadence->may_ask_at))
		return false;
	cadence->may_ask_at = cadence->may_hurry_at = now + ASK_AGAIN_MS;
	return true;
}

bool
rules_judge_risk(Risk *risk, double now, bool is_over)
{
	bool		was_raised = risk->is_raised;

	if (is_over)
	{
		if (risk->last_over != 0 && risk->last_over == risk->checked)
			risk->over += now - risk->checked;
		risk->last_over = now;
	}
	else if (now - risk->last_over >= ALL_CLEAR_MS)
		risk->over = 0;

	risk->checked = now;
	risk->is_raised = risk->over >= PATIENCE_MS;
	return risk->is_raised && !was_raised;
}
