/*
 * pacer.c
 *	  Holding one source of I/O to the governor, and to its own schedule.
 *
 * Before each write, three things can make a source wait, in this order: a
 * ceiling, its schedule, and the clients.  For the first two it sleeps.  For
 * the clients it waits for one of its own writes to reach the device, until
 * the next one fits within the depth that the governor has granted there.
 * Under direct I/O, what is in flight is the writer's unfinished runs;
 * otherwise it is the ranges under writeback.
 *
 * A depth below one request cannot be kept by waiting alone.  There each wait
 * for a write earns a rest in proportion, which is then slept off.  At a depth
 * of 0 the controller is measuring the clients without us, and we sleep until
 * it has finished.
 *
 * Each time that it acquires room, the pacer reports the work that has been
 * completed and how long the depth has held it back.  No sleep begins with
 * buffers held, and sleeps are short, so that the source can process
 * interrupts and change its mind between them.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/worker.h"
#include "pace/clients.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"
#include "write/pacer.h"
#include "write/writer.h"

/* The longest sleep, and the longest stretch without a check for interrupts. */
#define INTERRUPT_INTERVAL_MS 100

/* A reason to wait counts as current for so long after a wait began. */
#define BRAKE_MEMORY_MS (2 * INTERRUPT_INTERVAL_MS)

/* A shorter wait for a write found it done already. */
#define NOTICEABLE_WAIT_MS 0.05

/* Starting writeback takes far less CPU time than this. */
#define FULL_QUEUE_MS 2

#define SHOW_INTERVAL_MS 10

/* When a pacer of this process last asked the governor. */
static double last_acquired;

const char *
pacer_exemption(const Settings *chosen)
{
	if (!chosen->yield)
		return "\"bulk_io.yield\" is off.";
	return enableFsync ? NULL : "With \"fsync\" off, commits do not wait for the disk.";
}

void
pacer_begin(Pacer *pacer, const char *kind, int requester)
{
	writeback_forget();
	pacer->work.pid = MyProcPid;
	pacer->work.kind = kind;
	pacer->work.traffic = pacer->source->traffic;
	pacer->requester = requester;
	pacer->interrupts_checked = clock_ms();
	for (int device = 0; device < MAX_DEVICES; device++)
		pacer->queues[device].depth = ANY_DEPTH;
}

bool
pacer_is_at_work(void)
{
	return writer_is_active() || clock_ms() - last_acquired < BRAKE_MEMORY_MS;
}

static Queue *
queue_of(Pacer *pacer)
{
	return &pacer->queues[pacer->device];
}

double
pacer_depth(const Pacer *pacer)
{
	return pacer->queues[pacer->device].depth;
}

/* Units are whole quarters, so the sums that this reads are exact. */
static double
in_flight(const Pacer *pacer)
{
	return writer_in_flight(pacer->device) + writeback_in_flight(pacer->device);
}

static const char *
exemption_of(const Pacer *pacer)
{
	return pacer->exemption == NULL && pacer->pressure >= PRESSURE_OVERDUE ? "It is overdue." : pacer->exemption;
}

static WaitTimes
waits_of(const Pacer *pacer)
{
	WaitTimes	waits = {.yield_time = pacer->waited[BRAKE_CLIENTS],.throttle_time = pacer->waited[BRAKE_CEILING]};

	return waits;
}

/* Bring the source's row of bulk_io_activity up to date. */
static void
show(Pacer *pacer, double now)
{
	Work	   *work = &pacer->work;

	if (pacer->work_slot == 0)
		work->started_at = GetCurrentTimestamp();
	else if (now - pacer->shown_at < SHOW_INTERVAL_MS)
		return;

	work->device = pacer->device;
	work->waits = waits_of(pacer);
	work->limited_by = pacer_brake(pacer, now);
	work->exemption = exemption_of(pacer);
	if (work->exemption == NULL && !queue_of(pacer)->has_clients)
		work->exemption = "No client is waiting for this device.";
	progress_show_work(&pacer->work_slot, work);
	pacer->shown_at = now;
}

/* Count a wait for the next report, and add the rest that it earns. */
static void
note_held(Pacer *pacer, double waited)
{
	Queue	   *queue = queue_of(pacer);

	queue->held += waited;
	queue->rest_owed += controller_rest(queue->depth, waited);
	if (queue->depth != ANY_DEPTH)
		pacer->disk_time += waited;
}

/*
 * Wait for one write or range; the device must have one in flight.  The wait is put
 * down to "brake", but only if a depth is in force.
 */
static void
finish_one(Pacer *pacer, Brake brake)
{
	double		start = clock_ms();
	double		waited;

	if (writer_in_flight(pacer->device) > 0)
		writer_finish_one();
	else
		writeback_finish_one(pacer->device);

	waited = clock_ms() - start;
	if (pacer_depth(pacer) == ANY_DEPTH || waited < NOTICEABLE_WAIT_MS)
		return;
	if (brake == BRAKE_CLIENTS)
		note_held(pacer, waited);
	else
		pacer->disk_time += waited;
	pacer->waited[brake] += waited;
	pacer->waited_at[brake] = start;
}

/* Wait for the writer's runs, and perhaps for writeback, on each device. */
static void
finish_everywhere(Pacer *pacer, Brake brake, bool with_writeback)
{
	int			aimed_at = pacer->device;

	for (pacer->device = 0; pacer->device < MAX_DEVICES; pacer->device++)
	{
		while (writer_in_flight(pacer->device) > 0 || (with_writeback && writeback_is_busy(pacer->device)))
			finish_one(pacer, brake);
	}
	pacer->device = aimed_at;
}

void
pacer_finish_all(Pacer *pacer)
{
	finish_everywhere(pacer, BRAKE_CLIENTS, true);
}

/*
 * Report to the governor, and take the device's depth from its answer.  Returns
 * how long the ceilings would have us wait.  A source that neither yields nor
 * has a ceiling takes no lock.
 */
static double
acquire(Pacer *pacer)
{
	Queue	   *queue = queue_of(pacer);
	bool		yields = exemption_of(pacer) == NULL;
	Grant		grant = {.depth = ANY_DEPTH};
	Report		report = {
		.pressure = pacer->pressure,
		.work = Max(queue->unreported - in_flight(pacer), 0),
		.held = queue->held,
		.in_flight = in_flight(pacer),
		.is_new_work = pacer->is_new_work,
	};

	if (yields || has_ceiling(&pacer->rates))
	{
		if (!pacer->has_account)
			governor_open(&pacer->account, pacer->source->class, pacer->requester);
		pacer->has_account = true;
		pacer->account.presumes_clients = pacer->presumes_clients;
		grant = governor_acquire(&pacer->account, pacer->device, &pacer->rates, yields ? &report : NULL);
		last_acquired = clock_ms();
	}

	pacer->is_new_work = false;
	queue->unreported -= report.work;
	queue->held = 0;
	queue->has_clients = grant.depth != ANY_DEPTH;
	queue->depth = pacer->max_depth > 0 ? Min(grant.depth, pacer->max_depth) : grant.depth;

	/* One long stall must not be paid for sixteen times over. */
	queue->rest_owed = grant.depth < 1 ? Min(queue->rest_owed, INTERRUPT_INTERVAL_MS) : 0;
	return grant.ceiling_delay;
}

static void
turn_to(Pacer *pacer, int device)
{
	if (device == pacer->device)
		return;
	pacer->device = device;
	(void) acquire(pacer);
}

void
pacer_aim(Pacer *pacer, RelFileLocator relation)
{
	pacer->work.relation = relation;
	turn_to(pacer, device_of(relation.spcOid));
}

void
pacer_aim_at_wal(Pacer *pacer)
{
	turn_to(pacer, device_of_wal());
}

void
pacer_aim_anywhere(Pacer *pacer)
{
	Device		devices[MAX_DEVICES];
	int			strictest = 0;

	memset(&pacer->work.relation, 0, sizeof(pacer->work.relation));
	devices_list(devices);
	for (int device = 0; device < MAX_DEVICES; device++)
	{
		if (!devices[device].has_data)
			continue;
		pacer->device = device;
		(void) acquire(pacer);
		if (pacer_depth(pacer) < pacer->queues[strictest].depth)
			strictest = device;
	}
	pacer->device = strictest;
}

/*
 * Would the next write fit within the depth, if it is as large as the last?
 * With nothing in flight, one always does.
 */
static bool
has_room(Pacer *pacer)
{
	return in_flight(pacer) == 0 || in_flight(pacer) + Min(queue_of(pacer)->last_units, pacer_max_units(pacer)) <= pacer_depth(pacer);
}

/*
 * How long to sleep now for the clients' sake, during the controller's pause
 * or to pay off rest.  The sleeps are short, as nobody may be observing the
 * clients during one.
 */
static double
clients_delay(const Queue *queue)
{
	if (queue->depth == 0)
		return clients_watch_interval();
	return queue->rest_owed >= 1 ? Min(queue->rest_owed, 2 * clients_watch_interval()) : 0;
}

static uint32
wait_event_of(Brake brake)
{
	if (brake == BRAKE_SCHEDULE)
		return WAIT_EVENT_CHECKPOINT_WRITE_DELAY;
	return wait_event_for(brake == BRAKE_CEILING ? WAIT_THROTTLE : WAIT_YIELD);
}

static void
settle(void *pacer)
{
	pacer_finish_all(pacer);
}

/*
 * Finish the writer's runs, sleep for part or all of the delay, which may be
 * 0, and process interrupts.  Writeback holds no buffers, and so can stay in
 * flight, unless another of the worker's tasks is to write meanwhile.
 */
static void
take_a_break(Pacer *pacer, Brake brake, double delay)
{
	double		start = clock_ms();
	bool		has_time = brake == BRAKE_SCHEDULE && delay > 0;
	double		slept;

	/*
	 * Others may be waiting for these buffers.  With time to spare we wait
	 * for writeback too, which shows how busy we keep the disk.  Both count
	 * towards the delay.
	 */
	finish_everywhere(pacer, has_time ? BRAKE_SCHEDULE : BRAKE_CLIENTS, has_time);
	if (brake != BRAKE_CLIENTS)
		delay = Min(delay - (clock_ms() - start), INTERRUPT_INTERVAL_MS);

	slept = worker_sleep(delay, wait_event_of(brake), settle, pacer);
	pacer->slept += slept;
	pacer->waited[brake] += slept;
	if (brake == BRAKE_CLIENTS)
		queue_of(pacer)->held += slept;
	for (int device = 0; device < MAX_DEVICES; device++)
		pacer->queues[device].rest_owed = Max(pacer->queues[device].rest_owed - slept, 0);

	pacer->source->interrupts(pacer, delay >= 1);
	pacer->interrupts_checked = clock_ms();
}

static bool
is_stopped(Pacer *pacer)
{
	pacer->stopped |= !extension_is_enabled();
	return pacer->stopped;
}

void
pacer_wait(Pacer *pacer)
{
	while (!is_stopped(pacer))
	{
		double		ceiling = acquire(pacer);
		double		delay = pacer->source->steer != NULL ? pacer->source->steer(pacer, ceiling > 0) : 0;
		double		now = clock_ms();
		Brake		brake = BRAKE_SCHEDULE;

		if (ceiling > 0 && !pacer->exceeds_ceilings)
		{
			brake = BRAKE_CEILING;
			delay = ceiling;
		}
		else if (delay <= 0 && has_room(pacer))
		{
			brake = BRAKE_CLIENTS;
			delay = clients_delay(queue_of(pacer));
		}

		if (delay > 0)
			pacer->waited_at[brake] = now;
		show(pacer, now);
		if (delay > 0 || now - pacer->interrupts_checked >= INTERRUPT_INTERVAL_MS || worker_wants_break())
			take_a_break(pacer, brake, delay);
		else if (!has_room(pacer))
			finish_one(pacer, BRAKE_CLIENTS);
		else
			return;
	}
}

void
pacer_request_interrupt_check(Pacer *pacer)
{
	pacer->interrupts_checked = 0;
}

void
pacer_poll(Pacer *pacer)
{
	(void) acquire(pacer);
	if (pacer->source->steer != NULL)
		(void) pacer->source->steer(pacer, false);
}

bool
pacer_is_binding(const Pacer *pacer)
{
	return pacer_depth(pacer) != ANY_DEPTH || has_ceiling(&pacer->rates);
}

/*
 * This is half of the depth, so that the device has one write to work on while
 * we prepare the next.  A write that is a little over the largest request would
 * cost the device two.
 */
double
pacer_max_units(const Pacer *pacer)
{
	double		request = REQUEST_BLOCKS * BLCKSZ / UNIT_BYTES;
	double		half = pacer_depth(pacer) / 2;

	return half > request ? floor(half / request) * request : Max(half, 1);
}

void
pacer_charge(Pacer *pacer, int blocks, int requests)
{
	Amount		amount = {(double) blocks * BLCKSZ / 1024, requests};

	pacer->pages[pacer->device] += blocks;
	activity_count_traffic(pacer->work.traffic, (int64) blocks * BLCKSZ);
	if (!pacer->exceeds_ceilings)
		governor_charge(&pacer->account, &pacer->rates, amount);
}

void
pacer_note_sent(Pacer *pacer, double units, double waited)
{
	queue_of(pacer)->unreported += units;
	queue_of(pacer)->last_units = units;
	note_held(pacer, waited);
}

bool
pacer_start_writeback(Pacer *pacer, const Range *range)
{
	double		start = clock_ms();
	bool		started = writeback_start(range);

	/* It waits only when somebody else has filled the device's queue. */
	if (clock_ms() - start >= FULL_QUEUE_MS)
		queue_of(pacer)->held += clock_ms() - start;
	return started;
}

void
pacer_track(Pacer *pacer, const Range *range, double units)
{
	writeback_track(range, pacer->device, units);
	pacer_note_sent(pacer, units, 0);
}

void
pacer_pause(Pacer *pacer)
{
	progress_withdraw_work(&pacer->work_slot);
}

void
pacer_end(Pacer *pacer, WaitTimes *waits)
{
	*waits = waits_of(pacer);
	pacer_pause(pacer);
	if (pacer->has_account)
		governor_close(&pacer->account);
}

Measurement
pacer_measurement(const Pacer *pacer, Terms work, double time)
{
	Measurement measurement = {work, time};

	memcpy(measurement.pages, pacer->pages, sizeof(measurement.pages));
	return measurement;
}

/*
 * A recent sleep for a ceiling or the schedule takes precedence over the
 * clients: a source that has time to sleep is not held up by short waits
 * between its sleeps.
 */
Brake
pacer_brake(const Pacer *pacer, double now)
{
	const double *at = pacer->waited_at;
	Brake		slept_for = at[BRAKE_CEILING] > at[BRAKE_SCHEDULE] ? BRAKE_CEILING : BRAKE_SCHEDULE;

	if (now - at[slept_for] < BRAKE_MEMORY_MS)
		return slept_for;
	return now - at[BRAKE_CLIENTS] < BRAKE_MEMORY_MS ? BRAKE_CLIENTS : BRAKE_DISK;
}

double
pacer_sleep_time(const Pacer *pacer)
{
	return pacer->waited[BRAKE_SCHEDULE] + pacer->waited[BRAKE_CEILING] + pacer->waited[BRAKE_CLIENTS];
}
