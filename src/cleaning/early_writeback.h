/*
 * early_writeback.h
 *	  The worker's tasks that send what others leave in the kernel's cache.
 *
 * The pure rules are here, so that they can be tested without a server.
 */
#ifndef BULK_IO_EARLY_WRITEBACK_H
#define BULK_IO_EARLY_WRITEBACK_H

#include "engine/flusher.h"
#include "engine/runs.h"
#include "pace/controller.h"
#include "pace/model.h"

/* A backlog that the device writes in this time is no stall, even all at once. */
#define HARMLESS_BACKLOG_MS 10

/* The pressure is full once the backlog would take this share of the expiry. */
#define PRESSING_SHARE_OF_EXPIRY 0.01

/* Clients' evictions may take this share of the device, at a request each. */
#define AFFORDABLE_SHARE (1 / 3.0)

/* However fast the device, a request costs CPU time. */
#define CHEAPEST_REQUEST_MS 0.1

/* Beyond that, they are left to the kernel if it would save this share. */
#define WORTHWHILE_SAVING 0.25

typedef struct EarlyWritebackStatus
{
	int64		blocks;			/* sent since the server started */
	bool		stands_aside;	/* for early_writeback_is_wasteful() */
	Flusher		flusher;
} EarlyWritebackStatus;

/* Why this process's settings, or the host, rule it out, as a sentence; or NULL. */
extern const char *early_writeback_objection(void);

extern EarlyWritebackStatus early_writeback_status(void);

/* For the worker: would what is now left in the cache soon be sent? */
extern bool early_writeback_is_active(void);

/* For bulk work that has lately left so many blocks in the cache: should it wait for the sweeps? */
extern bool early_writeback_is_behind(double own_blocks);

/* For a backlog of so many blocks, which would take the device so long. */
static inline bool
early_writeback_is_due(const Flusher *flusher, double blocks, double time)
{
	return time > HARMLESS_BACKLOG_MS || blocks > flusher->threshold / 4;
}

/* It never hurries: the clients would feel that, and nobody waits for it. */
static inline double
early_writeback_pressure(const Flusher *flusher, double blocks, double time)
{
	double		urgency = Max(time / (PRESSING_SHARE_OF_EXPIRY * flusher->expiry), 2 * blocks / flusher->threshold);

	return PRESSURE_STEADY * Min(urgency, 1);
}

/*
 * Clients evict "rate" blocks a millisecond, at random among "spread" blocks.
 * Would sending each by itself take much of the device, and much more than the
 * flusher needs for them?  That writes a block once, and with its neighbours.
 */
static inline bool
early_writeback_is_wasteful(const Flusher *flusher, const Terms *costs, double rate, double spread)
{
	double		evicted = Min(rate * flusher->expiry, flusher->threshold);
	double		distinct = -spread * expm1(-evicted / spread);
	Terms		early = disk_work(evicted, evicted);
	Terms		late = disk_work(distinct, likely_runs(distinct, spread));

	return rate * Max(costs->of[DISK_REQUESTS], CHEAPEST_REQUEST_MS) > AFFORDABLE_SHARE &&
		model_time(costs, &late) < (1 - WORTHWHILE_SAVING) * model_time(costs, &early);
}

#endif							/* BULK_IO_EARLY_WRITEBACK_H */
