/*
 * simulation.h
 *	  A volume, its clients and its controller's writers, on a simulated clock.
 */
#ifndef BULK_IO_SIMULATION_H
#define BULK_IO_SIMULATION_H

#include "pace/controller.h"

#define TICK_MS 0.1
#define MAX_CLIENTS 32
#define MAX_WRITERS 3
#define MAX_QUEUED 256
#define MAX_LATENCIES 20000

/* As in bench/slow_device.c, in milliseconds. */
typedef struct Volume
{
	double		per_request;
	double		per_unit;		/* for the bytes of one */
	double		service;
	double		burst;
	double		requests_paid;
	double		bytes_paid;
} Volume;

typedef struct Writer
{
	int			weight;
	double		due[MAX_QUEUED];	/* a ring */
	double		units[MAX_QUEUED];
	int			sent;
	int			done;
	double		in_flight;
	double		rest_until;
	double		held;
	double		work;
	uint64		interval;
} Writer;

typedef struct Simulation
{
	/* The scenario, which may change between runs. */
	Volume		volume;
	Signal		signal;
	double		arrivals;		/* clients' requests a millisecond */
	int			clients;		/* the most that wait at once */
	double		penalty;		/* added to a client's wait while we write */
	double		stalls;			/* of the volume, a millisecond; 30 ms at most */
	int			writers;
	bool		dense;
	double		least_units;	/* of a request, as with large folios */
	bool		yields;
	double		pressure;

	double		now;
	Controller	controller;
	Waits		waits;			/* the clients' true totals */
	Observation observation;	/* what the controller is told of them */
	double		observed;
	double		ended_when_observed;
	double		client_began[MAX_CLIENTS];	/* 0 if it is not waiting */
	double		client_due[MAX_CLIENTS];
	double		flush_due;
	Writer		writer[MAX_WRITERS];

	/* Of the current run. */
	double		work;
	int			nlatencies;
	double		latencies[MAX_LATENCIES];
} Simulation;

typedef struct Outcome
{
	double		speed;			/* units a millisecond */
	double		mean;
	double		median;
	double		p99;
} Outcome;

/*
 * A random volume, lightly loaded, with one hurried writer that yields.  The
 * next call overwrites it.
 */
extern Simulation *simulation_create(void);

extern Outcome simulation_run(Simulation *simulation, double ms);

/*
 * Run two devices of one server, whose clients have different signals.  Each
 * controller is told of all the clients.  Returns the first's outcome.
 */
extern Outcome simulation_run_pair(Simulation *first, Simulation *second, double ms);

/* Give the volume credit for so long a burst, all of it unspent. */
extern void simulation_allow_burst(Simulation *simulation, double ms);

/* Writing begins after a break, beside clients. */
extern void simulation_start_writers(Simulation *simulation, int writers);

/* What a copy would give if it did not yield, or did not write. */
extern Outcome simulation_try_flat_out(const Simulation *simulation, double ms);
extern Outcome simulation_try_baseline(const Simulation *simulation, double ms);

#endif							/* BULK_IO_SIMULATION_H */
