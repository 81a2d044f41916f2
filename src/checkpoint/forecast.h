/*
 * forecast.h
 *	  When the running checkpoint will be done, and telling people so.
 */
#ifndef BULK_IO_FORECAST_H
#define BULK_IO_FORECAST_H

#include "checkpoint/timetable.h"
#include "write/pipeline.h"

typedef struct Forecast
{
	Progress	progress;		/* the caller keeps the counts */
	const Timetable *timetable;
	WriteCost	past_cost;
	double		published;
	double		logged;
} Forecast;

/* The timetable must last until the checkpoint ends. */
extern void forecast_begin(Forecast *forecast, const Timetable *timetable);

/* Estimate the end from the writing so far.  "in_groups" if more groups follow. */
extern void forecast_estimate(Forecast *forecast, const Pipeline *pipeline, double written, bool in_groups);

/* Enter a phase, and publish that. */
extern void forecast_enter(Forecast *forecast, Phase phase);

/* Has it been long enough since the last time? */
extern bool forecast_is_due(const Forecast *forecast, double now);

/* To bulk_io_progress, and now and then to the log if nobody can connect. */
extern void forecast_publish(Forecast *forecast);

#endif							/* BULK_IO_FORECAST_H */
