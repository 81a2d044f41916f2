/*
 * rest.c
 *	  Making bulk work wait for the clients.
 *
 * A command runs for a few milliseconds, and then pays for what it has done.
 * Its WAL and its reads are felt at once, since a commit flushes all WAL before
 * it, and so they are charged to the device's allowance.  Its other writes, and
 * the WAL files that it uses up, are felt later.  The worker sees to those, and
 * the command waits only while the worker is behind.
 */
#include "postgres.h"

#include <time.h>

#include "base/clock.h"
#include "base/waits.h"
#include "bulk/exemptions.h"
#include "bulk/rest.h"
#include "bulk/visits.h"
#include "cleaning/early_writeback.h"
#include "cleaning/preallocator.h"
#include "engine/engine.h"
#include "pace/governor.h"
#include "server/safe_point.h"
#include "server/vacuum.h"
#include "utils/timeout.h"

#define SLICE_MS 2
#define LONG_SLICE_MS 100
#define IDLE_CPU_SHARE 0.2

/* Exemptions are looked for between sleeps. */
#define LONGEST_SLEEP_MS 5
#define LEAST_SLEEP_MS 0.2

/* Whatever the clients feel, work sleeps for at most so many times as long as it runs. */
#define REST_PER_RUN 9
#define LONGEST_REST_MS 1000

/* Each visit can lengthen one of vacuum's naps.  That is to cost little unless it rests anyway. */
#define NAPS_PER_SLICE 4
#define NAPS_PER_FREE_SLICE 25

/* A rest counts as recent for so long, and so does the governor's account. */
#define MEMORY_MS 1000

#define CACHED_MEMORY_MS 2000

static Account account;
static double asked_at;
static double ran_from;
static double rested_at;
static double credit;			/* for sleep */

/* Bytes that this process has left in the kernel's cache. */
static double cached;
static Average cached_rate;

typedef struct Demand
{
	bool		is_used[MAX_DEVICES];
	double		units[MAX_DEVICES];
	bool		needs_wal_files;
	double		lately_cached;	/* blocks; 0 if it has added none just now */
} Demand;

/* Which tablespace it was is not known, but one that has room allows a high rate. */
static Demand
demand_of(Usage usage)
{
	double		direct = engine_files_are_direct() ? usage.of[USAGE_EVICTED] : 0;
	double		rate = average_rate(&cached_rate, clock_ms(), cached += usage.of[USAGE_CACHED], CACHED_MEMORY_MS);
	Demand		demand = {.needs_wal_files = usage.of[USAGE_WAL] > 0};
	Device		devices[MAX_DEVICES];

	demand.lately_cached = usage.of[USAGE_CACHED] > 0 ? rate * CACHED_MEMORY_MS / BLCKSZ : 0;
	devices_list(devices);
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		double		bytes = devices[i].has_wal * usage.of[USAGE_WAL] + devices[i].is_read * usage.of[USAGE_READ] + devices[i].has_data * direct;

		demand.units[i] = bytes / UNIT_BYTES;
		demand.is_used[i] = bytes > 0 || (devices[i].has_data && demand.lately_cached > 0);
	}
	return demand;
}

/*
 * Charge the demand once, and return how long to wait.  *device is the one
 * whose allowance asks for that, or -1; "held" is the time slept for the last.
 */
static double
acquire(Demand *demand, int *device, double held)
{
	int			held_by = *device;
	double		delay = 0;
	bool		is_held_up = demand->needs_wal_files && preallocator_is_behind();

	if (clock_ms() - asked_at > MEMORY_MS)
		governor_open(&account, CLASS_BULK, MyProcPid);
	asked_at = clock_ms();

	*device = -1;
	for (int i = 0; i < MAX_DEVICES; i++)
	{
		BulkGrant	grant;

		if (!demand->is_used[i])
			continue;
		grant = governor_acquire_bulk(&account, i, demand->units[i], i == held_by ? held : 0);
		demand->units[i] = 0;
		is_held_up |= grant.is_paused || (grant.is_contended && early_writeback_is_behind(demand->lately_cached));
		if (grant.delay > delay)
		{
			delay = grant.delay;
			*device = i;
		}
	}
	if (!is_held_up)
		return delay;
	*device = -1;
	return LONGEST_SLEEP_MS;
}

/* An idle session's next statement may have arrived in time. */
static bool
may_sleep_here(void)
{
	return safe_point_allows_sleep() &&
		!get_timeout_active(IDLE_IN_TRANSACTION_SESSION_TIMEOUT) && !get_timeout_active(IDLE_SESSION_TIMEOUT);
}

static void
pay_for(Work *work, Usage usage)
{
	Demand		demand = demand_of(usage);
	bool		goes_on = may_sleep_here();
	int			device = -1;
	double		slept = 0;

	while (work->exemption == NULL)
	{
		double		delay = acquire(&demand, &device, slept);
		double		start = clock_ms();

		if (!goes_on || Min(delay, credit) < LEAST_SLEEP_MS)
			break;
		goes_on = safe_point_sleep(fmin(fmin(delay, credit), LONGEST_SLEEP_MS), wait_event_for(WAIT_YIELD));
		rested_at = clock_ms();
		slept = rested_at - start;
		credit -= slept;
		work->waits.yield_time += slept;
		work->exemption = exemption_find(work);
		work->limited_by = BRAKE_CLIENTS;
		visits_show(work);
	}
}

/* How much was left of them is unknown, and vacuum must not get ahead of its cost settings. */
void
rest_repeat_naps(void)
{
	double		time = safe_point_cut_nap_time();

	if (time > 0 && may_sleep_here())
		(void) safe_point_sleep(time, WAIT_EVENT_VACUUM_DELAY);
}

/*
 * A process that has done neither I/O nor work may be in a sleep of its own,
 * such as that in which DROP DATABASE waits for others.  Each signal ends one.
 */
static double
next_slice(Usage usage, double lasted)
{
	static double slice = SLICE_MS;
	static double cpu_before;
	double		cpu = (double) clock() * 1000 / CLOCKS_PER_SEC;
	bool		was_idle = usage_bytes(usage) == 0 && cpu - cpu_before < IDLE_CPU_SHARE * lasted;

	cpu_before = cpu;
	slice = was_idle ? Min(2 * slice, LONG_SLICE_MS) : SLICE_MS;
	return slice;
}

void
rest_take(Work *work, Usage usage)
{
	double		slice = next_slice(usage, clock_ms() - ran_from);
	bool		has_rested;

	credit = Min(credit + REST_PER_RUN * (clock_ms() - ran_from), LONGEST_REST_MS);
	work->exemption = exemption_find(work);
	pay_for(work, usage);
	ran_from = clock_ms();

	has_rested = ran_from - rested_at < MEMORY_MS;
	work->limited_by = has_rested && work->exemption == NULL ? BRAKE_CLIENTS : BRAKE_DISK;
	visits_show(work);

	/*
	 * The worker's requests will do for work that is exempt, or has long been
	 * in what may be a plain sleep, which they spare.  It makes none during a
	 * nap.
	 */
	if (work->exemption == NULL && (slice < LONG_SLICE_MS || safe_point_found_wait()))
		safe_point_request_after(Max(slice, vacuum_nap_time() * (has_rested ? NAPS_PER_SLICE : NAPS_PER_FREE_SLICE)));
	else if (vacuum_nap_time() > 0)
		safe_point_request_after(Max(LONG_SLICE_MS, vacuum_nap_time() * NAPS_PER_FREE_SLICE));
}
