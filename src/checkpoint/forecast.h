/*
 * forecast.h
 *	  When the running checkpoint will be done, and telling people so.
 */
#ifndef BULK_IO_FORECAST_H
#define BULK_IO_FORECAST_H

#include "checkpoint/schedule.h"
#include "write/pipeline.h"

typedef struct Forecast
{
	Progress	progress;		/* the caller keeps the counts */
	const Schedule *schedule;
	Terms		costs;
	double		sync_time;
	double		published;
	double		logged;
} Forecast;

/* The schedule must last until the checkpoint ends. */
extern void forecast_begin(Forecast *forecast, const Schedule *schedule);

/*
 * Update the estimate, without publishing it.  "written" is the share of the
 * writing that is done.  "in_groups" says that more groups of a staggered
 * checkpoint follow, so that the floor cannot end it early.
 */
extern void forecast_estimate(Forecast *forecast, const Pipeline *pipeline, double written, bool in_groups);

/* Enter a phase, and publish that. */
extern void forecast_enter(Forecast *forecast, Phase phase);

/* Has enough time passed since the last publication to make another? */
extern bool forecast_is_due(const Forecast *forecast, double now);

/*
 * Show the progress in bulk_io_progress.  While the checkpoint keeps the
 * server from stopping or opening, also log it every
 * log_startup_progress_interval.
 */
extern void forecast_publish(Forecast *forecast);

#endif							/* BULK_IO_FORECAST_H */
