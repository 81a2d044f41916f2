/*
 * rules.c
 *	  When a limit calls for writing, for a checkpoint, and for an alarm.  Pure.
 *
 * What a limit leaves after the fixed part of its estimate is the room.  A limit
 * that leaves next to none cannot be kept, and is given some all the same, so that
 * the server does what helps and no more.
 *
 * Only a completed checkpoint shortens a recovery, and the estimate goes on rising
 * while one runs.  So it starts when half the room is used, and is spread to end at
 * four fifths.  A rest always follows.  If checkpoints keep ending with half the room
 * used again, the load is too much for the limit, and the rests grow.
 */
#include "postgres.h"

#include <math.h>

#include "deadline/rules.h"

/* Shares of the room.  What is left over is for the estimates' errors. */
#define WRITE_ABOVE 0.8
#define START_AT 0.5
#define FINISH_BY 0.8

/* Of the limit. */
#define LEAST_ROOM 0.25

#define SHORTEST_REST_MS 2000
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
	bool		is_due = estimate >= level(limit, fixed, START_AT);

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
		cadence->began = 0;
	}

	if (!is_due || now < cadence->may_ask_at)
		return false;
	cadence->may_ask_at = now + ASK_AGAIN_MS;
	return true;
}

bool
rules_judge_risk(Risk *risk, double now, bool is_over)
{
	bool		was_raised = risk->is_raised;

	if (is_over)
	{
		if (risk->last_over != 0 && risk->last_over == risk->looked)
			risk->over += now - risk->looked;
		risk->last_over = now;
	}
	else if (now - risk->last_over >= ALL_CLEAR_MS)
		risk->over = 0;

	risk->looked = now;
	risk->is_raised = risk->over >= PATIENCE_MS;
	return risk->is_raised && !was_raised;
}
