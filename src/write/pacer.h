/*
 * pacer.h
 *	  Holding one source of I/O to the governor, and to its own schedule.
 *
 * A source begins a pacer, and for each write aims it, waits for it, and tells
 * it what was sent.  write/pipeline.h and write/drain.h do those three for
 * buffers and for the kernel's cache.
 */
#ifndef BULK_IO_PACER_H
#define BULK_IO_PACER_H

#include "engine/writeback.h"
#include "pace/governor.h"
#include "stats/progress.h"

typedef struct Pacer Pacer;

/* A source's say in the pace. */
typedef struct PacerSource
{
	IoClass		class;
	Traffic		traffic;

	/*
	 * Called before each write, possibly with others in flight.  It may set
	 * the pressure and "exceeds_ceilings", and returns how long its schedule
	 * would have it wait.  "throttled" says that a ceiling asks for a wait.
	 * NULL for a source with no schedule.
	 */
	double		(*steer) (Pacer *pacer, bool throttled);

	/*
	 * Process interrupts.  Called after each sleep, and at least ten times a
	 * second, with no buffer or descriptor held.
	 */
	void		(*interrupts) (Pacer *pacer, bool slept);
} PacerSource;

/* A pacer's dealings with one device. */
typedef struct Queue
{
	double		depth;			/* as last granted */
	bool		has_clients;	/* to whom that gave way */
	double		unreported;		/* units started, and not reported as done */
	double		held;			/* since the last report */
	double		last_units;
	double		rest_owed;
} Queue;

struct Pacer
{
	/*
	 * The source sets these before pacer_begin(), and its callbacks may
	 * change them.
	 */
	const PacerSource *source;
	Rates		rates;
	const char *exemption;		/* why it does not yield, as a static
								 * sentence; NULL if it does */
	double		pressure;
	double		max_depth;		/* even with the disk to itself; 0 for none */
	bool		exceeds_ceilings;
	bool		presumes_clients;	/* as in an Account */
	bool		is_new_work;	/* as in a Report; cleared once reported */
	bool		stopped;		/* write no more */

	/* The rest starts as zeroes. */
	int			requester;
	bool		has_account;
	Account		account;
	int			device;			/* that it is aimed at */
	Queue		queues[MAX_DEVICES];
	Work		work;
	int			work_slot;
	double		shown_at;
	double		interrupts_checked;
	double		slept;			/* the part of all waiting that was sleep */
	double		pages[MAX_DEVICES]; /* written; the source may clear them */
	double		disk_time;		/* spent waiting for writes beside clients */
	double		waited[BRAKES]; /* in all, for each reason */
	double		waited_at[BRAKES];	/* when it last began to */
};

/* The exemption of a source that yields as far as these settings allow. */
extern const char *pacer_exemption(const Settings *chosen);

/*
 * Forgets any writeback that this process was tracking.  "kind" is a static
 * name for bulk_io_activity, and "requester" is as for governor_open().
 */
extern void pacer_begin(Pacer *pacer, const char *kind, int requester);

/* Has this process just been writing, or giving way, under a pacer? */
extern bool pacer_is_at_work(void);

/* The next writes are to this relation.  This does not sleep. */
extern void pacer_aim(Pacer *pacer, RelFileLocator relation);

/* They are to pg_wal. */
extern void pacer_aim_at_wal(Pacer *pacer);

/* They may be to any, so keep to the device that allows least. */
extern void pacer_aim_anywhere(Pacer *pacer);

/*
 * Wait until the next write is due and there is room for it, or until
 * "stopped" is set, by the source or because bulk_io.enabled is off.  The
 * caller must check that.  This may sleep, finish writes and run the source's
 * callbacks, and any of their errors pass through.
 */
extern void pacer_wait(Pacer *pacer);

/* Have the next pacer_wait() process interrupts, however lately it did. */
extern void pacer_request_interrupt_check(Pacer *pacer);

/*
 * Report to the governor, bring the depth up to date and let the source steer,
 * but neither sleep nor process interrupts.
 */
extern void pacer_poll(Pacer *pacer);

/* The units that may be in flight on the device, and in its next write. */
extern double pacer_depth(const Pacer *pacer);
extern double pacer_max_units(const Pacer *pacer);

/* Are there clients to yield to, or a ceiling?  If not, the device is ours. */
extern bool pacer_is_binding(const Pacer *pacer);

/* Count blocks that have been written, or started, against the ceilings. */
extern void pacer_charge(Pacer *pacer, int blocks, int requests);

/*
 * Note units that were sent to the device, for the next report.  "waited" is
 * how long the caller itself waited, for room or for the write.
 */
extern void pacer_note_sent(Pacer *pacer, double units, double waited);

/* As writeback_start(), but a long call counts as time held back. */
extern bool pacer_start_writeback(Pacer *pacer, const Range *range);

/* Note a range that has been started as sent, and as in flight. */
extern void pacer_track(Pacer *pacer, const Range *range, double units);

/* Wait for all that is in flight, on any device. */
extern void pacer_finish_all(Pacer *pacer);

/*
 * Leave bulk_io_activity until the next pacer_wait().  After an error, this is
 * all that a pacer needs.
 */
extern void pacer_pause(Pacer *pacer);

/*
 * Leave the governor too, and store the time spent waiting for the clients and
 * for the ceilings.  This does not wait for what is in flight.
 */
extern void pacer_end(Pacer *pacer, WaitTimes *waits);

/* This work took so long, on the devices that the pacer has written to. */
extern Measurement pacer_measurement(const Pacer *pacer, Terms work, double time);

/* What has lately set the pace. */
extern Brake pacer_brake(const Pacer *pacer, double now);

/* The time so far that it has held the source back. */
extern double pacer_sleep_time(const Pacer *pacer);

#endif							/* BULK_IO_PACER_H */
