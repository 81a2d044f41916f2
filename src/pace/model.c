/*
 * model.c
 *	  Times as sums of amounts times their costs, and learning those costs.  Pure.
 *
 * One observation cannot tell several costs apart.  So the largest part of the
 * prediction takes the whole correction, and each other part a share that goes
 * by its size.  A cost that played no part stays as it is.
 */
#include "postgres.h"

#include <math.h>

#include "pace/model.h"

/* A correction is repeated so often, as each step leaves part of the error. */
#define STEPS 8

/*
 * Bounds on a cost, beyond those of any hardware.  Corrections multiply, so a
 * cost of 0 could never be corrected.
 */
#define LEAST_COST 1e-6
#define GREATEST_COST 1e3

double
model_time(const Terms *costs, const Terms *amounts)
{
	double		time = 0;

	for (int i = 0; i < MAX_TERMS; i++)
		time += costs->of[i] * amounts->of[i];
	return time;
}

void
model_learn(Terms *costs, const Terms *amounts, double observed, double weight)
{
	double		predicted = model_time(costs, amounts);
	double		goal;

	if (predicted <= 0 || observed <= 0)
		return;
	goal = predicted * pow(observed / predicted, weight);

	for (int step = 0; step < STEPS; step++)
	{
		double		error = goal / model_time(costs, amounts);
		double		largest = 0;

		for (int i = 0; i < MAX_TERMS; i++)
			largest = Max(largest, costs->of[i] * amounts->of[i]);
		for (int i = 0; i < MAX_TERMS; i++)
		{
			double		cost = costs->of[i] * pow(error, costs->of[i] * amounts->of[i] / largest);

			costs->of[i] = Min(Max(cost, LEAST_COST), GREATEST_COST);
		}
	}
}

void
terms_add(Terms *sum, const Terms *more, double times)
{
	for (int i = 0; i < MAX_TERMS; i++)
		sum->of[i] += more->of[i] * times;
}

Terms
disk_work(double pages, double runs)
{
	double		requests = Min(Max(runs, pages / REQUEST_BLOCKS), pages);
	Terms		work = {{[DISK_REQUESTS] = requests,[DISK_FURTHER_PAGES] = pages - requests}};

	return work;
}

double
average_rate(Average *average, double now, double total, double memory)
{
	double		elapsed = now - average->at;

	if (elapsed <= 0)
		return average->rate;
	if (average->at > 0)
		average->rate -= expm1(-elapsed / memory) * ((total - average->total) / elapsed - average->rate);
	average->at = now;
	average->total = total;
	return average->rate;
}
