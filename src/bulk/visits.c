/*
 * visits.c
 *	  Having the processes that are busy look at what they are doing.
 *
 * A timer for each statement would wake every session that has since gone idle.
 * So the worker looks at the wait events instead, and asks for a visit only
 * where a process is running or waits for I/O.  A short statement pays nothing
 * unless it happens to be running then.
 *
 * A process that is in a read cannot answer until that is over.  So the time
 * that it takes to answer also shows a read that is stuck.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/kernel_files.h"
#include "base/reserve.h"
#include "base/system_calls.h"
#include "base/worker.h"
#include "bulk/visits.h"
#include "pace/clients.h"
#include "pace/governor.h"
#include "server/safe_point.h"
#include "server/vacuum.h"
#include "stats/wait_counts.h"
#include "storage/ipc.h"
#include "utils/wait_event.h"

#define VISIT_INTERVAL_MS 80

#define MISSED_AFTER_MS 300

#define WAIT_CLASS_MASK 0xFF000000

/* Slowing a vacuum may cost its table so many dead rows, for each live one. */
#define BEARABLE_DEAD_SHARE 0.03
#define BEARABLE_DEAD_ROWS 1000
#define TABLE_CHECK_MS 500

/* Each field has one writer, unless it is atomic. */
typedef struct Slot
{
	/* The process's.  The pid is 0 while it cannot be asked. */
	volatile int pid;
	volatile double answered_at;
	volatile double visited_at;
	volatile int work_slot;

	/* Its parallel workers'. */
	pg_atomic_uint64 workers_usage[USAGES];

	/* Our worker's. */
	double		asked_at;
	bool		was_reading;	/* at each look since then */
	volatile Oid falling_behind;
	TimestampTz vacuum_began;
	double		dead_at_first;
} Slot;

/* By process number. */
static Slot *slots;

static void (*visitor) (void);
static const char *timer_problem;

void
visits_init(void)
{
	timer_problem = system_call_problem("timer_create", safe_point_try_timer, 0);
}

void
visits_reserve(void)
{
	slots = reserve_memory("bulk_io visits", mul_size(MaxBackends, sizeof(Slot)));
	for (int i = 0; slots != NULL && i < MaxBackends; i++)
	{
		for (int kind = 0; kind < USAGES; kind++)
			pg_atomic_init_u64(&slots[i].workers_usage[kind], 0);
	}
}

static void
on_request(void)
{
	slots[MyProcNumber].answered_at = clock_ms();
}

static void
on_visit(void)
{
	slots[MyProcNumber].visited_at = clock_ms();
	visitor();
}

static void
leave(int code, Datum arg)
{
	slots[MyProcNumber].pid = 0;
	slots[MyProcNumber].work_slot = 0;
}

void
visits_install(void (*visit) (void))
{
	visitor = visit;
	if (!safe_point_install(on_visit, on_request, timer_problem == NULL))
		return;
	on_shmem_exit(leave, 0);
	(void) visits_take_from_workers();
	slots[MyProcNumber].visited_at = clock_ms();
	slots[MyProcNumber].pid = MyProcPid;
}

const char *
visits_problem(void)
{
	return slots[MyProcNumber].pid == 0 ? "This build of PostgreSQL has no place where a command could sleep safely." : timer_problem;
}

void
visits_show(const Work *work)
{
	Slot	   *slot = &slots[MyProcNumber];
	int			shown = slot->work_slot;

	if (work != NULL)
		progress_show_work(&shown, work);
	else
		progress_withdraw_work(&shown);
	slot->work_slot = shown;
	slot->visited_at = clock_ms();
}

static Work
work_of(const Slot *slot)
{
	const Work	none = {0};
	int			shown = slot->work_slot;
	Work		work = shown != 0 ? progress_read_work(shown) : none;

	return work.pid == slot->pid ? work : none;
}

static Slot *
leaders_slot(void)
{
	return &slots[MyProc->lockGroupLeader - ProcGlobal->allProcs];
}

Work
visits_leaders_work(void)
{
	return work_of(leaders_slot());
}

bool
visits_miss_leader(void)
{
	return clock_ms() - leaders_slot()->visited_at > MISSED_AFTER_MS;
}

void
visits_give_leader(Usage usage)
{
	for (int kind = 0; kind < USAGES; kind++)
		pg_atomic_fetch_add_u64(&leaders_slot()->workers_usage[kind], (int64) usage.of[kind]);
}

Usage
visits_take_from_workers(void)
{
	Usage		usage;

	for (int kind = 0; kind < USAGES; kind++)
		usage.of[kind] = (double) pg_atomic_exchange_u64(&slots[MyProcNumber].workers_usage[kind], 0);
	return usage;
}

bool
visits_table_falls_behind(Oid relation)
{
	return OidIsValid(relation) && slots[MyProcNumber].falling_behind == relation;
}

/* The process cannot read core's statistics itself, in the middle of who knows what. */
static void
check_table(Slot *slot)
{
	Work		work = work_of(slot);
	TupleCounts counts;

	if (work.traffic != TRAFFIC_VACUUM || !OidIsValid(work.relid))
		return;
	counts = vacuum_count_tuples(work.relation.dbOid, work.relid);
	if (work.started_at != slot->vacuum_began)
	{
		slot->vacuum_began = work.started_at;
		slot->dead_at_first = counts.dead;
		slot->falling_behind = InvalidOid;
	}
	if (counts.dead - slot->dead_at_first > BEARABLE_DEAD_SHARE * counts.live + BEARABLE_DEAD_ROWS)
		slot->falling_behind = work.relid;
}

static double
check_tables(void)
{
	for (Slot *slot = slots; slot < slots + MaxBackends; slot++)
	{
		if (slot->work_slot != 0)
			check_table(slot);
	}
	return TABLE_CHECK_MS;
}

/* Could a process that shows this event be doing bulk work, or have some to withdraw? */
static bool
is_worth_visiting(int number, int pid, uint32 event)
{
	uint32		class = event & WAIT_CLASS_MASK;

	if (event == WAIT_EVENT_CLIENT_READ)
		return slots[number].work_slot != 0;

	/*
	 * A leader can do nothing but wait for its workers, and a backup for its
	 * client.
	 */
	if (class == PG_WAIT_IPC)
		return GetPGProcByNumber(number)->lockGroupLeader != NULL;

	/*
	 * Or it is in a sleep that has no event, such as a PL function's, which
	 * the signal would end.
	 */
	if (event == 0)
		return !kernel_file_process_sleeps(pid);
	return class == PG_WAIT_IO || class == PG_WAIT_LWLOCK || event == WAIT_EVENT_CLIENT_WRITE;
}

static void
look_at(int number, int pid, double now)
{
	Slot	   *slot = &slots[number];
	uint32		event = ((volatile PGPROC *) GetPGProcByNumber(number))->wait_event_info;
	bool		is_reading = event == WAIT_EVENT_DATA_FILE_READ && clients_include(number);
	double		visited_at = slot->visited_at;

	if (is_reading && slot->was_reading && slot->asked_at > slot->answered_at)
		wait_counts_note_ongoing(WAITS_FOR_READS, slot->asked_at, now);
	else if (is_reading || (now - Max(visited_at, slot->asked_at) >= VISIT_INTERVAL_MS && is_worth_visiting(number, pid, event)))
	{
		slot->asked_at = clock_ms();
		safe_point_request(pid);
	}
	slot->was_reading = is_reading;
}

static double
request_visits(void)
{
	double		now = clock_ms();

	for (int i = 0; i < MaxBackends; i++)
	{
		int			pid = slots[i].pid;

		if (pid != 0)
			look_at(i, pid, now);
	}
	return governor_has_clients() ? CLIENTS_LOOK_MS : WORKER_TICK_MS;
}

static Task requesting = {.name = "visits",.step = request_visits};
static Task checking_tables = {.name = "vacuumed tables",.step = check_tables};

WORKER_TASK(requesting)
WORKER_TASK(checking_tables)
