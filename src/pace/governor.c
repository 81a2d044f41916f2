/*
 * governor.c
 *	  How much background I/O each device may have, and who gets it.
 *
 * Each device has a controller, which heeds only the clients that wait for
 * that device: commits where the WAL is, and reads where there are any.  It
 * also has a cost model, from which all estimates of time come.  These and the
 * server-wide ceilings live in shared memory, under one lock that is never
 * held across I/O.
 *
 * The worker observes the clients all day.  Steering needs an observation
 * every few milliseconds, which whoever acquires room makes.  So sources yield
 * just the same when there is no worker.
 *
 * Each source keeps to its own rates, and draws on the server's ceilings too.
 * The exception is one whose session has raised or lifted a ceiling: it is
 * outside that one, since its debt would otherwise stop all the others.
 */
#include "postgres.h"

#include <float.h>

#include "access/xlog.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "base/worker.h"
#include "pace/clients.h"
#include "pace/governor.h"
#include "stats/activity.h"
#include "utils/timestamp.h"

/* A source that has not asked for so long has failed, or has nothing to write. */
#define ABSENCE_MS 1000

/* Between the worker's observations while there are no clients. */
#define IDLE_WATCH_MS 500

#define CONTENTION_MEMORY_MS 1000

/* Clients are steady once they have come back over so long. */
#define STEADY_AFTER_MS 1000

typedef struct Governed
{
	Device		device;
	bool		is_measured;	/* its costs */
	Controller	controller;
	double		clients_came;	/* after the device last had none */
	double		asked;			/* by a source that yields; 0 once it has left */
	Terms		costs;
	double		share;			/* of the pages that were lately measured */
} Governed;

typedef struct SharedGovernor
{
	LWLock	   *lock;
	Rates		rates;
	TimestampTz rates_loaded;
	Ceiling		ceiling;
	Watch		watch;
	bool		are_costs_inherited;	/* device 0's, from before the start */
	Governed	fresh;			/* how a device begins */
	Governed	devices[MAX_DEVICES];
} SharedGovernor;

/* The sources of one process take turns, so together they weigh as much as the heaviest. */
typedef struct Claim
{
	uint64		interval;
	int			weight;
	int			weight_before;	/* in the last interval */
} Claim;

static SharedGovernor *shared;
static Claim claims[MAX_DEVICES];

void
governor_reserve(void)
{
	LWLock	   *lock = reserve_lock("BulkIOGovernor");

	shared = reserve_memory("bulk_io governor", sizeof(SharedGovernor));
	if (shared != NULL)
		shared->lock = lock;
}

void
governor_publish_ceilings(void)
{
	Rates		own = settings_session_rates();

	if (own.max_kb != RATE_INHERITED || own.max_iops != RATE_INHERITED)
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	if (PgReloadTime >= shared->rates_loaded)
	{
		shared->rates = settings.rates;
		shared->rates_loaded = PgReloadTime;
	}
	LWLockRelease(shared->lock);
}

static bool
is_in_use(const Device *device)
{
	return device->has_data || device->has_wal;
}

/*
 * Take in the present devices.  What is known of one goes with its name, as its
 * number can change.  The caller holds the lock.
 */
static void
follow_devices(void)
{
	static Governed before[MAX_DEVICES];
	Device		devices[MAX_DEVICES];
	bool		have_moved = false;

	devices_list(devices);
	for (int i = 1; i < MAX_DEVICES; i++)
		have_moved |= strcmp(devices[i].name, shared->devices[i].device.name) != 0;
	if (have_moved)
		memcpy(before, shared->devices, sizeof(before));

	for (int i = 1; i < MAX_DEVICES && have_moved; i++)
	{
		shared->devices[i] = shared->fresh;
		for (int old = 1; old < MAX_DEVICES && is_in_use(&devices[i]); old++)
		{
			if (strcmp(devices[i].name, before[old].device.name) == 0)
				shared->devices[i] = before[old];
		}
	}
	for (int i = 0; i < MAX_DEVICES; i++)
		shared->devices[i].device = devices[i];
}

/* Observe the clients for every device.  The caller holds the lock. */
static void
observe(double now)
{
	follow_devices();
	clients_observe(&shared->watch, now);
	for (Governed *governed = shared->devices; governed < shared->devices + MAX_DEVICES; governed++)
	{
		bool	   *ignores = governed->controller.ignores;

		if (!is_in_use(&governed->device))
			continue;
		ignores[SIGNAL_COMMITS] = ignores[SIGNAL_STREAM] = !governed->device.has_wal;
		ignores[SIGNAL_READS] = !governed->device.is_read;
		if (!controller_has_clients(&governed->controller, now))
			governed->clients_came = now;
		controller_watch(&governed->controller, now, &shared->watch.observation);
	}
}

static void
watch(void)
{
	double		now;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	if (now - shared->watch.observed >= clients_watch_interval())
		observe(now);
	LWLockRelease(shared->lock);
}

bool
governor_has_clients(void)
{
	double		now = clock_ms();
	bool		has_clients = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < MAX_DEVICES; i++)
		has_clients |= controller_has_clients(&shared->devices[i].controller, now);
	LWLockRelease(shared->lock);
	return has_clients;
}

static double
take_turn(void)
{
	devices_refresh();
	watch();
	return governor_has_clients() ? Max(WORKER_TICK_MS, 10 * clients_watch_interval()) : IDLE_WATCH_MS;
}

static Task governor_task = {.name = "governor",.span = SPAN_INSTANT,.step = take_turn,.exit = devices_forget};

WORKER_TASK(governor_task)

static bool
has_steady_clients(const Governed *governed, double now)
{
	return controller_has_clients(&governed->controller, now) && governed->controller.client_active - governed->clients_came >= STEADY_AFTER_MS;
}

static bool
is_bulk_work_running(double now)
{
	static int64 counted;
	static double grew_at;
	int64		bytes = activity_of_traffic(TRAFFIC_STATEMENT) + activity_of_traffic(TRAFFIC_VACUUM);

	if (bytes != counted)
		grew_at = now;
	counted = bytes;
	return now - grew_at < ABSENCE_MS;
}

bool
governor_has_steady_clients(int device)
{
	double		now = clock_ms();
	bool		has_clients = false;

	if (is_bulk_work_running(now) && !RecoveryInProgress() && !clients_are_busy(true))
		return false;
	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		if (device == ANY_DEVICE ? shared->devices[i].device.has_data : device == i)
			has_clients |= has_steady_clients(&shared->devices[i], now);
	}
	LWLockRelease(shared->lock);
	return has_clients;
}

void
governor_open(Account *account, IoClass class, int requester)
{
	memset(account, 0, sizeof(Account));
	account->class = class;
	account->expects_commits = clients_are_active(SIGNAL_COMMITS, requester);
	account->expects_reads = clients_are_active(SIGNAL_READS, requester);

	governor_publish_ceilings();
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	account->ticket = shared->ceiling.charged;
	LWLockRelease(shared->lock);
}

/*
 * The parts of an amount that count against the server's ceilings, for a
 * source under these rates.  A part is 0 if the source's rate for it is
 * unlimited or above the server's.  The caller must hold the lock.
 */
static Amount
servers_part(const Rates *rates, Amount amount)
{
	if (rates->max_kb == 0 || rates->max_kb > shared->rates.max_kb)
		amount.kb = 0;
	if (rates->max_iops == 0 || rates->max_iops > shared->rates.max_iops)
		amount.writes = 0;
	return amount;
}

/*
 * Prepare the controller for a source that has not used the device of late.
 * If the server's clients are busy, and may be so here, it yields before any
 * of them has suffered.
 */
static void
admit(Governed *governed, const Account *account, double now)
{
	Controller *controller = &governed->controller;

	if (now - governed->asked > ABSENCE_MS)
	{
		observe(now);
		controller_restart(controller, now, &shared->watch.observation);
	}
	if ((account->expects_commits && governed->device.has_wal) || (account->expects_reads && governed->device.is_read))
		controller_expect_clients(controller, now);
}

/* Returns what this adds to the process's weight in the controller's interval. */
static int
raise_claim(Claim *claim, uint64 interval, int weight)
{
	int			more;

	if (claim->interval != interval)
	{
		claim->weight_before = claim->interval + 1 == interval ? claim->weight : 0;
		claim->weight = 0;
		claim->interval = interval;
	}
	more = Max(weight - claim->weight, 0);
	claim->weight += more;
	return more;
}

static int
own_weight(int device)
{
	return Max(claims[device].weight, claims[device].weight_before);
}

static void
steer(Governed *governed, Account *account, uint64 *interval, Report report, double now)
{
	Controller *controller = &governed->controller;

	if (*interval == 0)
		admit(governed, account, now);
	if (account->presumes_clients && has_steady_clients(governed, now))
		controller_expect_clients(controller, now);
	report.weight = raise_claim(&claims[governed - shared->devices], controller->interval, account->class);
	controller_report(controller, interval, &report);
	if (now - shared->watch.observed >= clients_watch_interval())
		observe(now);
	if (controller->observed < shared->watch.observed)
		controller_observe(controller, shared->watch.observed, &shared->watch.observation);
	governed->asked = now;
}

Grant
governor_acquire(Account *account, int device, const Rates *rates, const Report *report)
{
	Grant		grant = {.depth = ANY_DEPTH};
	double		now;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	grant.ceiling_delay = ceiling_delay(&account->own, rates, now, account->own.charged);
	grant.ceiling_delay = fmax(grant.ceiling_delay,
							   ceiling_delay(&shared->ceiling, &shared->rates, now, servers_part(rates, account->ticket)));
	if (report != NULL)
	{
		steer(&shared->devices[device], account, &account->intervals[device], *report, now);
		grant.depth = controller_depth(&shared->devices[device].controller, own_weight(device));
	}
	LWLockRelease(shared->lock);
	return grant;
}

BulkGrant
governor_acquire_bulk(Account *account, int device, double units, double held)
{
	Controller *controller = &shared->devices[device].controller;
	Report		report = {.bulk_work = units,.bulk_held = held,.has_bulk = true};
	double	   *ticket = &account->bulk_tickets[device];
	BulkGrant	grant = {0};
	double		now;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	steer(&shared->devices[device], account, &account->intervals[device], report, now);
	if (controller->stage != STAGE_ALONE)
	{
		if (units > 0)
			*ticket = allowance_charge(&controller->allowance, now, units);
		grant.delay = allowance_delay(&controller->allowance, now, Min(*ticket, controller->allowance.charged));
		grant.is_paused = controller->stage != STAGE_WRITING;
		grant.is_contended = now - controller->last_cut < CONTENTION_MEMORY_MS;
	}
	LWLockRelease(shared->lock);
	return grant;
}

void
governor_charge(Account *account, const Rates *rates, Amount amount)
{
	double		now;

	if (!has_ceiling(rates))
		return;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	now = clock_ms();
	ceiling_charge(&account->own, rates, now, amount);
	ceiling_charge(&shared->ceiling, &shared->rates, now, servers_part(rates, amount));
	account->ticket = shared->ceiling.charged;
	LWLockRelease(shared->lock);
}

/*
 * Where this was the only source that yielded, have the next one restart the
 * controller.  Otherwise it would take the commits made in between for clients
 * that are active now.
 */
void
governor_close(const Account *account)
{
	Assert(account->class != CLASS_BULK);
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		if (account->intervals[i] != 0 && controller_share(&shared->devices[i].controller, own_weight(i)) == 1)
			shared->devices[i].asked = 0;
	}
	LWLockRelease(shared->lock);
}

void
governor_assume_costs(const Terms *costs, bool were_measured)
{
	shared->fresh.costs = *costs;
	for (int i = 0; i < MAX_DEVICES; i++)
		shared->devices[i] = shared->fresh;
	shared->devices[0].is_measured = shared->are_costs_inherited = were_measured;
	shared->devices[0].share = 1;
}

Terms
governor_costs(void)
{
	Terms		costs = {0};
	double		total = 0;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < MAX_DEVICES; i++)
		total += shared->devices[i].share;
	for (int i = 0; i < MAX_DEVICES; i++)
		terms_add(&costs, &shared->devices[i].costs, shared->devices[i].share / total);
	LWLockRelease(shared->lock);
	return costs;
}

bool
governor_has_measured(void)
{
	bool		has_measured = false;

	LWLockAcquire(shared->lock, LW_SHARED);
	for (int i = 0; i < MAX_DEVICES; i++)
		has_measured |= shared->devices[i].is_measured;
	LWLockRelease(shared->lock);
	return has_measured;
}

/*
 * One time cannot tell the devices apart.  So as in model_learn(), each takes
 * the correction by its part in the prediction.
 */
void
governor_learn(const Measurement *measurement, double weight)
{
	double		shares[MAX_DEVICES];
	double		parts[MAX_DEVICES];
	double		pages = 0;
	double		predicted = 0;

	for (int i = 0; i < MAX_DEVICES; i++)
		pages += measurement->pages[i];

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	follow_devices();
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		shares[i] = pages > 0 ? measurement->pages[i] / pages : shared->devices[i].share;
		predicted += parts[i] = shares[i] * model_time(&shared->devices[i].costs, &measurement->work);
	}
	for (int i = 0; i < MAX_DEVICES && predicted > 0; i++)
	{
		Governed   *governed = &shared->devices[i];
		double		part = parts[i] / predicted;
		double		time = model_time(&governed->costs, &measurement->work) * measurement->time / predicted;

		model_learn(&governed->costs, &measurement->work, time, part * (governed->is_measured ? weight : 1));
		governed->is_measured |= part >= 0.5;
		shared->are_costs_inherited &= i > 0 || part < 0.5;

		/* Device 0 keeps a trace, so that the shares never add up to nothing. */
		governed->share = Max((governed->share + shares[i]) / 2, i == 0 ? DBL_EPSILON : 0);
	}
	LWLockRelease(shared->lock);
}

void
governor_read(DeviceState *states)
{
	double		now;

	watch();
	LWLockAcquire(shared->lock, LW_SHARED);
	now = clock_ms();
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		const Governed *governed = &shared->devices[i];
		const Controller *controller = &governed->controller;

		states[i].device = governed->device;
		states[i].costs = governed->costs;
		states[i].is_measured = governed->is_measured;
		for (Signal signal = 0; signal < SIGNALS; signal++)
		{
			states[i].baseline[signal] = controller->baseline[signal];
			states[i].latency[signal] = controller_latency(controller, signal, now);
		}
		states[i].depth = now - governed->asked > ABSENCE_MS || controller->stage == STAGE_ALONE ? ANY_DEPTH : controller->depth;

		/* What was saved is a blend of all the devices. */
		if (i > 0 && governed->device.has_data && shared->are_costs_inherited)
			states[0].is_measured = false;
	}
	LWLockRelease(shared->lock);
}
