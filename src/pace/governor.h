/*
 * governor.h
 *	  How much background I/O each device may have, and who gets it.
 *
 * A source of I/O opens an account, and before each write acquires room on the
 * write's device, reporting what has completed there.  write/pacer.h does that,
 * and the waiting, for it.  These functions may wait briefly for the governor's
 * LWLock, but never sleep for a delay.
 */
#ifndef BULK_IO_GOVERNOR_H
#define BULK_IO_GOVERNOR_H

#include "engine/devices.h"
#include "pace/ceiling.h"
#include "pace/controller.h"
#include "pace/model.h"

/* With fewer, fixed overheads swamp the cost of a page. */
#define FEWEST_MEASURED_PAGES 128

/* Processes that write to one device share its depth in these proportions. */
typedef enum IoClass
{
	CLASS_BULK = 0,				/* it has the allowance instead */
	CLASS_BACKGROUND = 1,		/* it can wait */
	CLASS_COMMAND = 2,			/* a session waits for it */
	CLASS_DEADLINE = 4,			/* it must end in time */
} IoClass;

/* One source's standing.  It holds nothing, so an error needs no clean-up. */
typedef struct Account
{
	IoClass		class;
	bool		expects_commits;
	bool		expects_reads;
	bool		presumes_clients;	/* steady ones, even if no sample has
									 * caught them waiting */
	Ceiling		own;
	Amount		ticket;			/* for the server's ceilings */
	uint64		intervals[MAX_DEVICES]; /* for controller_report() */
	double		bulk_tickets[MAX_DEVICES];
} Account;

typedef struct Grant
{
	double		ceiling_delay;
	double		depth;			/* as controller_depth() says */
} Grant;

typedef struct BulkGrant
{
	double		delay;			/* for the allowance */
	bool		is_paused;		/* while the baseline is measured */
	bool		is_contended;	/* the clients have lately asked for less */
} BulkGrant;

/* A copy of what the governor knows of a device.  What it does not is 0. */
typedef struct DeviceState
{
	Device		device;
	bool		is_measured;	/* or else the costs are a guess */
	double		baseline[SIGNALS];
	double		latency[SIGNALS];
	double		depth;			/* ANY_DEPTH unless writers are yielding */
	Terms		costs;			/* by DiskTerm */
} DeviceState;

/* Writing that has been timed until it was on the devices. */
typedef struct Measurement
{
	Terms		work;
	double		time;
	double		pages[MAX_DEVICES]; /* for its shares; zeroes if unknown */
} Measurement;

extern void governor_reserve(void);

/*
 * Make this process's ceilings the server's.  Does nothing if the session has
 * set its own, or if a process that read the configuration later has published
 * already.
 */
extern void governor_publish_ceilings(void);

/* Has a client waited for any device in the last few seconds? */
extern bool governor_has_clients(void);

/*
 * Do clients keep waiting for this device, or for any that holds data?  A lone
 * commit, as before a load on an idle server, does not count.  Nor does a mere
 * heartbeat while bulk work runs, which would otherwise share the device with us.
 */
#define ANY_DEVICE (-1)
extern bool governor_has_steady_clients(int device);

/*
 * Begin a source's account.  "requester" is the pid of the session that waits
 * for this work, and whose activity is no reason to expect clients; or 0.
 */
extern void governor_open(Account *account, IoClass class, int requester);

/*
 * Tell a source under these rates how long the ceilings would have it wait,
 * and how much it may have in flight on the device.  Without a report the
 * source does not yield, and gets ANY_DEPTH.
 */
extern Grant governor_acquire(Account *account, int device, const Rates *rates, const Report *report);

/*
 * Count a write against the source's own ceilings and the server's.  The
 * account must be open if the rates have a ceiling.
 */
extern void governor_charge(Account *account, const Rates *rates, Amount amount);

/*
 * Charge bulk work for the units that it has used on the device, which may be
 * none, and tell it how to go on.  "held" is how long it has slept for the last
 * grant's delay.  The account must be open, in CLASS_BULK.
 */
extern BulkGrant governor_acquire_bulk(Account *account, int device, double units, double held);

extern void governor_close(const Account *account);

/*
 * The costs of writing, by DiskTerm.  Each device counts by its share of what
 * has lately been measured.
 */
extern Terms governor_costs(void);
extern bool governor_has_measured(void);

/* At start-up: the costs of a device until it is measured anew. */
extern void governor_assume_costs(const Terms *costs, bool were_measured);

/*
 * Correct the costs of the devices that took part, with "weight" as for
 * model_learn().  A first measurement replaces a guess outright.
 */
extern void governor_learn(const Measurement *measurement, double weight);

/* Fill an array of MAX_DEVICES, as devices_list() does. */
extern void governor_read(DeviceState *states);

#endif							/* BULK_IO_GOVERNOR_H */
