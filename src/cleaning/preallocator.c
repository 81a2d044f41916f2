/*
 * preallocator.c
 *	  The worker's tasks that make WAL files before they are needed.
 *
 * When WAL reaches a segment that no checkpoint has recycled a file for, core
 * fills a new one with zeroes, all at once, while every commit waits.  So as
 * long as there are clients, we see to it that the next few seconds of WAL have
 * their files, and write those that are missing at the governor's pace.
 *
 * The lead is short on purpose.  For each file of ours that a checkpoint would
 * have supplied in time, that checkpoint removes one that it could have recycled.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/clock.h"
#include "base/worker.h"
#include "cleaning/preallocator.h"
#include "engine/wal_file.h"
#include "storage/spin.h"
#include "write/pacer.h"

/* The lead is so long at the present rate, and two files of the usual size at least. */
#define LEAD_MS 5000
#define LEAST_LEAD_BYTES (32 * 1024 * 1024)
#define RATE_MEMORY_MS 1000

#define HURRY_WITHIN_MS 1000
#define RETRY_MS 10000

/* Bulk work leaves this much of the last file to the clients. */
#define RESERVE_BYTES (4 * 1024 * 1024)

/* Bulk work that has asked so lately would wait.  It needs no hurry, and only a short lead. */
#define PATIENCE_MS 1000
#define PATIENT_LEAD_MS 250

typedef struct SharedPreallocator
{
	slock_t		mutex;
	int64		files_made;
	WalFailure	failure;		/* of the last attempt */
	XLogRecPtr	ready_until;	/* where the file that is being made begins,
								 * or 0 */
	double		asked_at;		/* by bulk work */
} SharedPreallocator;

static SharedPreallocator *shared;
static Task checking;
static Task filling;

static Pacer pacer;
static double retry_at;

/* The last segment that is to have a file.  It does not fall while one is being made. */
static XLogSegNo last_wanted;

static void
init_shared(void *memory)
{
	shared = memory;
	SpinLockInit(&shared->mutex);
}

static SharedPreallocator
read_shared(void)
{
	SharedPreallocator copy;

	SpinLockAcquire(&shared->mutex);
	copy = *shared;
	SpinLockRelease(&shared->mutex);
	return copy;
}

const char *
preallocator_objection(void)
{
	if (!preallocate_wal)
		return "Set bulk_io.preallocate_wal to on.";
	if (RecoveryInProgress())
		return "A standby makes its own WAL files.";
	if (!wal_init_zero)
		return "Not needed: with \"wal_init_zero\" off, a new WAL file is not filled.";
	if (!wal_recycle)
		return "With \"wal_recycle\" off, no WAL files are kept ready.";
	return pacer_exemption(&settings) != NULL ? pacer_exemption(&settings) : wal_file_problem();
}

const char *
preallocator_problem(void)
{
	WalFailure	failure = read_shared().failure;

	if (!wal_file_has_room())
		return "The disk of pg_wal is nearly full.";
	return failure.action != NULL ? psprintf("Could not %s: %s.", failure.action, strerror(failure.error)) : NULL;
}

int64
preallocator_files_made(void)
{
	return read_shared().files_made;
}

bool
preallocator_is_behind(void)
{
	double		now = clock_ms();
	XLogRecPtr	ready_until;

	SpinLockAcquire(&shared->mutex);
	ready_until = shared->ready_until;
	shared->asked_at = now;
	SpinLockRelease(&shared->mutex);
	return ready_until != 0 && GetXLogInsertRecPtr() + RESERVE_BYTES > ready_until;
}

static void
publish_missing(XLogSegNo segment)
{
	SpinLockAcquire(&shared->mutex);
	shared->ready_until = segment * wal_segment_size;
	SpinLockRelease(&shared->mutex);
}

static bool
is_allowed(void)
{
	return extension_is_enabled() && preallocator_objection() == NULL;
}

static bool
bulk_work_would_wait(void)
{
	return clock_ms() - read_shared().asked_at < PATIENCE_MS;
}

/* With so many bytes of WAL to go until a file is missing.  Core would not give way at all. */
static double
pressure_for(double bytes, double rate)
{
	return bytes < rate * HURRY_WITHIN_MS && !bulk_work_would_wait() ? PRESSURE_HURRIED : PRESSURE_STEADY * Min(rate * LEAD_MS / bytes, 1);
}

/* Set the lead and the pressure, and have a file begun if one is missing. */
static double
check(void)
{
	static Average rate;
	double		now = clock_ms();
	bool		is_filling = wal_file_bytes_left() >= 0;
	XLogRecPtr	position;
	XLogSegNo	missing;
	XLogSegNo	last;
	double		lead;

	if (!is_allowed() || !governor_has_steady_clients(device_of_wal()))
	{
		memset(&rate, 0, sizeof(rate));
		pacer.pressure = 0;
		publish_missing(0);
		return 2 * WORKER_TICK_MS;
	}

	position = GetXLogInsertRecPtr();
	lead = average_rate(&rate, now, (double) position, RATE_MEMORY_MS) * (bulk_work_would_wait() ? PATIENT_LEAD_MS : LEAD_MS);
	lead = Max(lead, Max(LEAST_LEAD_BYTES, wal_segment_size));
	last = (position + (uint64) lead) / wal_segment_size;
	missing = wal_file_first_missing(last);
	if (missing == 0)
	{
		pacer.pressure = 0;
		publish_missing(0);
		return WORKER_TICK_MS;
	}

	last_wanted = Min(is_filling ? Max(last, last_wanted) : last, wal_file_last_allowed());
	pacer.pressure = pressure_for((double) missing * wal_segment_size - (double) position, rate.rate);
	if (!is_filling && missing <= last_wanted && now >= retry_at && wal_file_has_room())
		worker_wake(&filling);
	else if (!is_filling)
		last_wanted = 0;
	publish_missing(missing <= last_wanted ? missing : 0);
	return WORKER_TICK_MS;
}

/* Note how an attempt has ended.  A failure is logged unless the last one was the same. */
static double
end_attempt(WalFailure failure, bool is_installed)
{
	WalFailure	before = read_shared().failure;

	SpinLockAcquire(&shared->mutex);
	shared->failure = failure;
	shared->files_made += is_installed;
	SpinLockRelease(&shared->mutex);

	if (failure.action != NULL && (failure.action != before.action || failure.error != before.error))
		ereport(LOG,
				errmsg("bulk_io could not %s: %s", failure.action, strerror(failure.error)),
				errdetail("PostgreSQL goes on making WAL files when it needs them."));
	retry_at = failure.action != NULL ? clock_ms() + RETRY_MS : 0;
	last_wanted = 0;
	pacer_pause(&pacer);
	worker_wake(&checking);
	return UNTIL_WOKEN;
}

/* One piece at a time is in flight, so it may be as large as the depth. */
static WalFailure
write_piece(void)
{
	int			units = (int) Min(Max(pacer_depth(&pacer), 1), (double) WAL_PIECE_BYTES / UNIT_BYTES);
	int			bytes = Min(units * UNIT_BYTES, wal_file_bytes_left());
	double		start = clock_ms();
	WalFailure	failure = wal_file_fill(bytes);

	pacer_note_sent(&pacer, units, clock_ms() - start);
	return failure;
}

static double
fill(void)
{
	WalFailure	failure = {0};
	bool		is_installed = false;

	if (!is_allowed() || last_wanted == 0)
	{
		wal_file_abandon();
		last_wanted = 0;
		pacer_pause(&pacer);
		return UNTIL_WOKEN;
	}

	if (wal_file_bytes_left() < 0)
		failure = wal_file_begin();
	pacer.stopped = false;
	pacer_aim_at_wal(&pacer);
	while (wal_file_bytes_left() > 0)
	{
		pacer_wait(&pacer);
		if (pacer.stopped)
			return 0;
		failure = write_piece();
		if (wal_file_bytes_left() > 0 && worker_turn_is_over())
			return 0;
	}
	if (failure.action == NULL)
		failure = wal_file_install(last_wanted, &is_installed);
	return end_attempt(failure, is_installed);
}

static void
pacer_interrupts(Pacer *own, bool slept)
{
	own->stopped = slept && worker_turn_is_over();
}

static void
begin_pacer(void)
{
	static const PacerSource source = {.class = CLASS_DEADLINE,.interrupts = pacer_interrupts};

	pacer.source = &source;
	pacer_begin(&pacer, "WAL file", 0);
}

static void
allow_retry(void)
{
	retry_at = 0;
}

static Task checking = {
	.name = "WAL file check",
	.step = check,
	.reload = allow_retry,
	.shared_size = sizeof(SharedPreallocator),
	.init_shared = init_shared,
};

static Task filling = {
	.name = "WAL file",
	.span = SPAN_SHORT,
	.step = fill,
	.start = begin_pacer,
	.exit = wal_file_abandon,
};

WORKER_TASK(checking)
WORKER_TASK(filling)
