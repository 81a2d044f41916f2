/*
 * clients.c
 *	  How long the server's own clients wait for the disk.
 *
 * None of this needs track_io_timing or a patch, and none of it asks the
 * operating system, which in a container or on a network volume knows little.
 *
 * Commits are timed exactly.  A session reads the clock in the transaction
 * callbacks on either side of its WAL flush, and adds the difference to a slot
 * of its own.  The slot also shows a commit that has not ended, so a stall is
 * seen while it lasts.
 *
 * Nothing surrounds a read in that way, so reads are sampled.  The governor
 * looks at the clients' wait events, while it steers every few milliseconds; the number
 * that are waiting, times the time that has passed, estimates the time spent.
 * The slots count the blocks.  A standby's WAL receiver is sampled likewise,
 * since commits on the primary may be waiting for it.
 *
 * Bulk work is no client, and its reads are left out of all this.  So are its
 * commits, but for those of short loads: see is_short_load().
 *
 * Only a slot's process adds to it, so a commit takes no lock and shares no
 * cache line.  The totals outlive the process, and the next one adds to them.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "base/clock.h"
#include "base/reserve.h"
#include "base/settings.h"
#include "engine/dirty_files.h"
#include "executor/instrument.h"
#include "miscadmin.h"
#include "pace/clients.h"
#include "replication/walreceiver.h"
#include "server/processes.h"
#include "stats/wait_counts.h"
#include "storage/proc.h"
#include "storage/shmem.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

/* So many transactions that commit, or that read, in this period and the last are a load. */
#define PERIOD_USECS (2 * USECS_PER_SEC)
#define ACTIVE_TRANSACTIONS 8
#define BUSY_LIFE_MS 100

/* A commit counts once more for each so long, or a load that is being starved would pass for none. */
#define STARVED_USECS 250000

/* Of WAL in a transaction.  Flushing much more would be a stall by itself. */
#define SHORT_LOAD_BYTES (UINT64CONST(2) * 1024 * 1024)

/* Transactions are counted by the signal that they gave, or else as short loads. */
#define SHORT_LOADS (SIGNAL_READS + 1)

/* Transactions, in the latest period that had any and the one before. */
typedef struct Recent
{
	pg_atomic_uint64 period;
	pg_atomic_uint64 in_period;
	pg_atomic_uint64 in_period_before;
} Recent;

typedef struct Slot
{
	/*
	 * Twice the microseconds spent in commits.  During one, its start is
	 * subtracted and 1 is added, so that a single read gives a true total.
	 */
	pg_atomic_uint64 commit_time;
	pg_atomic_uint64 commits;
	pg_atomic_uint64 longest_commit;
	pg_atomic_uint64 blocks_read;
	volatile uint64 commit_began;	/* 0 outside a commit */
	volatile bool is_bulk;

	Recent		recent[SHORT_LOADS + 1];
} Slot;

typedef union PaddedSlot
{
	Slot		slot;
	char		padding[PG_CACHE_LINE_SIZE];
} PaddedSlot;

/* By process number. */
static PaddedSlot *slots;

static bool stays_away;

/* The start of the last statement that was bulk work. */
static TimestampTz bulk_statement;

static uint64 transaction_weight[SHORT_LOADS + 1];
static uint64 wal_before_transaction;

static Size
slots_size(void)
{
	return mul_size(MaxBackends, sizeof(PaddedSlot));
}

void
clients_reserve(void)
{
	slots = reserve_memory("bulk_io clients", slots_size());
	for (int i = 0; slots != NULL && i < MaxBackends; i++)
	{
		Slot	   *slot = &slots[i].slot;

		pg_atomic_init_u64(&slot->commit_time, 0);
		pg_atomic_init_u64(&slot->commits, 0);
		pg_atomic_init_u64(&slot->longest_commit, 0);
		pg_atomic_init_u64(&slot->blocks_read, 0);
		for (Recent *recent = slot->recent; recent < slot->recent + lengthof(slot->recent); recent++)
		{
			pg_atomic_init_u64(&recent->period, 0);
			pg_atomic_init_u64(&recent->in_period, 0);
			pg_atomic_init_u64(&recent->in_period_before, 0);
		}
	}
}

/* This process's slot.  NULL in auxiliary processes. */
static Slot *
own_slot(void)
{
	return (uint32) MyProcNumber < (uint32) MaxBackends ? &slots[MyProcNumber].slot : NULL;
}

void
clients_leave(void)
{
	bulk_statement = GetCurrentStatementStartTimestamp();
	own_slot()->is_bulk = true;
}

void
clients_stay_away(bool away)
{
	stays_away = away;
	if (away)
		clients_leave();
}

static bool
is_never_client(void)
{
	return AmAutoVacuumWorkerProcess() || AmAutoVacuumLauncherProcess() || session_is_bulk();
}

/* The flag lasts for a transaction, and a statement can have several. */
static bool
is_client(const Slot *own)
{
	return !own->is_bulk && bulk_statement != GetCurrentStatementStartTimestamp() && !is_never_client();
}

/*
 * An application that sends its rows in small COPYs waits for each commit, as it
 * would after an INSERT.  So those are timed, and checkpoints give way to them.
 * No load is to be slowed for its own commits, or for another's.  So they never
 * make the clients busy, and are not timed while the clients are.
 *
 * Under wal_level = minimal, WAL does not show how much a commit has to sync.
 */
static bool
is_short_load(void)
{
	return !stays_away && !is_never_client() && XLogIsNeeded() &&
		pgWalUsage.wal_bytes - wal_before_transaction < SHORT_LOAD_BYTES && !clients_are_busy(true);
}

bool
clients_include(int number)
{
	return !slots[number].slot.is_bulk;
}

double
clients_commit_began(int number)
{
	return (double) slots[number].slot.commit_began / 1000;
}

/* Only for a counter in our own slot: the addition is not atomic. */
static void
add(pg_atomic_uint64 *own, uint64 amount)
{
	pg_atomic_write_u64(own, pg_atomic_read_u64(own) + amount);
}

static uint64
clock_usecs(void)
{
	return (uint64) (clock_ms() * 1000);
}

void
clients_note_read(void)
{
	static int64 counted;
	static double timed;
	int64		blocks = pgBufferUsage.shared_blks_read - counted;
	Slot	   *slot = own_slot();

	if (slot == NULL || blocks <= 0)
		return;
	if (is_client(slot))
	{
		add(&slot->blocks_read, blocks);
		wait_counts_add_reads(blocks, process_read_time() - timed);
		transaction_weight[SIGNAL_READS] = 1;
	}
	counted += blocks;
	timed = process_read_time();
}

static void
begin_commit(Slot *slot)
{
	slot->commit_began = clock_usecs();
	add(&slot->commit_time, 1 - 2 * slot->commit_began);
}

static void
end_commit(Slot *slot)
{
	uint64		began = slot->commit_began;
	uint64		now = clock_usecs();

	add(&slot->commit_time, 2 * now - 1);
	add(&slot->commits, 1);
	if (now - began > pg_atomic_read_u64(&slot->longest_commit))
		pg_atomic_write_u64(&slot->longest_commit, now - began);
	slot->commit_began = 0;
	wait_counts_add_commit((double) began / 1000, (double) now / 1000);
	transaction_weight[is_client(slot) ? SIGNAL_COMMITS : SHORT_LOADS] = 1 + (now - began) / STARVED_USECS;
}

static uint64
transactions_in(Recent *recent, uint64 period)
{
	uint64		latest = pg_atomic_read_u64(&recent->period);

	if (period == latest)
		return pg_atomic_read_u64(&recent->in_period);
	return period + 1 == latest ? pg_atomic_read_u64(&recent->in_period_before) : 0;
}

/* A procedure can commit for hours within one statement. */
static void
count_transaction(Recent *recent, uint64 weight)
{
	uint64		period = Max(GetCurrentStatementStartTimestamp(), GetCurrentTransactionStartTimestamp()) / PERIOD_USECS;

	if (period != pg_atomic_read_u64(&recent->period))
	{
		pg_atomic_write_u64(&recent->in_period_before, transactions_in(recent, period - 1));
		pg_atomic_write_u64(&recent->in_period, 0);
		pg_atomic_write_u64(&recent->period, period);
	}
	add(&recent->in_period, weight);
}

static bool
commit_will_flush(void)
{
	return !XLogRecPtrIsInvalid(XactLastRecEnd) && TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
		synchronous_commit > SYNCHRONOUS_COMMIT_OFF;
}

/*
 * Start timing just before a commit or PREPARE that will flush WAL, and stop
 * at the next event, whichever that is.  This must raise no error, which after
 * the commit record would be a PANIC.
 */
static void
on_transaction(XactEvent event, void *arg)
{
	Slot	   *slot = own_slot();

	if (slot == NULL)
		return;
	if (slot->commit_began != 0)
		end_commit(slot);

	if (event == XACT_EVENT_PRE_PREPARE || event == XACT_EVENT_PRE_COMMIT)
	{
		if ((event == XACT_EVENT_PRE_PREPARE || commit_will_flush()) && (is_client(slot) || is_short_load()))
			begin_commit(slot);
		return;
	}

	dirty_files_note_transaction();
	clients_note_read();
	for (size_t signal = 0; signal < lengthof(transaction_weight); signal++)
	{
		if (transaction_weight[signal] > 0)
			count_transaction(&slot->recent[signal], transaction_weight[signal]);
		transaction_weight[signal] = 0;
	}
	slot->is_bulk = stays_away || is_never_client();
	wal_before_transaction = pgWalUsage.wal_bytes;
}

void
clients_install_hooks(void)
{
	RegisterXactCallback(on_transaction, NULL);
}

Waits
clients_commits(void)
{
	Waits		waits = {0};
	uint64		twice_the_time = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		uint64		time = pg_atomic_read_u64(&slots[i].slot.commit_time);

		waits.ended += (double) pg_atomic_read_u64(&slots[i].slot.commits);
		waits.ongoing += (int) (time & 1);
		twice_the_time += time & ~UINT64CONST(1);
	}

	/* Read last, so that it is later than the start of every ongoing commit. */
	twice_the_time += 2 * clock_usecs() * waits.ongoing;
	waits.time = (double) twice_the_time / 2000;
	return waits;
}

double
clients_take_longest_commit(void)
{
	uint64		longest = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		uint64		taken = pg_atomic_exchange_u64(&slots[i].slot.longest_commit, 0);

		longest = Max(longest, taken);
	}
	return (double) longest / 1000;
}

static bool
are_frequent(int kind, int pid)
{
	uint64		period = GetCurrentTimestamp() / PERIOD_USECS;
	uint64		transactions = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		int			owner = process_pid(GetPGProcByNumber(i));
		Recent	   *recent = &slots[i].slot.recent[kind];

		if (owner != 0 && owner != pid)
			transactions += transactions_in(recent, period) + transactions_in(recent, period - 1);
	}
	return transactions >= ACTIVE_TRANSACTIONS;
}

bool
clients_are_active(Signal signal, int pid)
{
	return are_frequent(signal, pid) || (signal == SIGNAL_COMMITS && are_frequent(SHORT_LOADS, pid));
}

bool
clients_are_busy(bool with_own)
{
	static bool are_busy[2];
	static double expires[2];
	int			pid = with_own ? 0 : MyProcPid;

	if (clock_ms() >= expires[with_own])
	{
		are_busy[with_own] = are_frequent(SIGNAL_COMMITS, pid) || are_frequent(SIGNAL_READS, pid);
		expires[with_own] = clock_ms() + BUSY_LIFE_MS;
	}
	return are_busy[with_own];
}

static void
sample_reads(Watch *watch, double gap)
{
	double		blocks = 0;
	int			reading = 0;

	for (int i = 0; i < MaxBackends; i++)
	{
		uint64		own = pg_atomic_read_u64(&slots[i].slot.blocks_read);

		blocks += (double) own;
		reading += own > 0 && clients_include(i) && process_is_reading(i);
	}
	waits_add_sample(&watch->observation.of[SIGNAL_READS], gap, blocks - watch->blocks_read, reading);
	watch->blocks_read = blocks;
}

static void
sample_receiver(Watch *watch, double gap)
{
	uint32		event = receiver_wait_event();
	XLogRecPtr	received = GetWalRcvFlushRecPtr(NULL, NULL);

	waits_add_sample(&watch->observation.of[SIGNAL_STREAM], gap, received != watch->received,
					 event == WAIT_EVENT_WAL_SYNC || event == WAIT_EVENT_WAL_WRITE);
	watch->received = received;
}

/* A slot costs some 50 ns to look at; this keeps that near 1% of one core. */
double
clients_watch_interval(void)
{
	return Max(2, MaxBackends * 0.005);
}

void
clients_observe(Watch *watch, double now)
{
	double		gap = now - watch->observed;

	watch->observation.of[SIGNAL_COMMITS] = clients_commits();
	if (gap <= 0)
		return;
	sample_reads(watch, gap);
	sample_receiver(watch, gap);
	watch->observed = now;
}
