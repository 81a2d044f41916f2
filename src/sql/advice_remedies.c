/*
 * advice_remedies.c
 *	  What would have prevented a stall.
 *
 * That follows from why the extension did not.  A stall says whether it was
 * enabled, and why bulk work was not slowed.  For the rest, the server's present
 * settings stand in, unless they have been set since.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "base/settings.h"
#include "base/worker.h"
#include "cleaning/early_writeback.h"
#include "cleaning/preallocator.h"
#include "postmaster/autovacuum.h"
#include "sql/advice.h"
#include "utils/builtins.h"

#define FOLLOWED NULL

#define MORE_AUTOVACUUM_WORKERS 2

/* The default of max_wal_size, so that pg_wal will seldom need more room for it. */
#define AMPLE_MIN_WAL_MB 1024

typedef struct Remedy
{
	const char *key;
	const char *suggestion;
} Remedy;

/* By a part of the sentence in bulk/exemptions.c.  These are for whoever runs the work. */
static const Remedy for_exemptions[] = {
	{"\"statement_timeout\"", "Run it after SET statement_timeout = 0, since work is never slowed towards a timeout. A lock_timeout does no such harm."},
	{"\"transaction_timeout\"", "Run it without a transaction_timeout, since work is never slowed towards a timeout."},
	{"wraparound", "Run VACUUM (FREEZE) on the table well before its age reaches autovacuum_freeze_max_age. Until then vacuum can give way."},
	{"dead rows", "Lower the table's autovacuum_vacuum_scale_factor, so that each vacuum has less to do, or spread out its updates and deletes."},
	{"one of its locks", "Keep it apart from whatever needs its locks, or have it commit in batches. log_lock_waits shows who waited."},
	{"a pin or a snapshot", "Do not run it beside a concurrent index build or a VACUUM (FREEZE), or on a standby whose replay it holds up."},
	{"No clients are busy", "Run it in a quiet hour, or with a rate limit of its own. Work does not give way to so few transactions."},
	{"Its leader is waiting", "Run it without parallel workers, which are not slowed while their leader waits for something else."},
	{"timer_create", "Allow timer_create and timer_settime in the server's seccomp filter, and restart."},
	{"no place where", "Run it in a quiet hour. With this build of PostgreSQL, commands cannot give way."},
};

/* By the tag of a command that held an exclusive lock. */
static const Remedy for_locks[] = {
	{"VACUUM", "Use VACUUM (TRUNCATE false) or pg_repack instead of VACUUM FULL. They do not lock the table for long, and so can give way."},
	{"CLUSTER", "Use pg_repack instead of CLUSTER. It does not lock the table for long, and so can give way."},
	{"REINDEX", "Use REINDEX with CONCURRENTLY, which locks nobody out, and so can give way."},
	{"CREATE INDEX", "Use CREATE INDEX CONCURRENTLY, which locks nobody out, and so can give way."},
	{"REFRESH MATERIALIZED VIEW", "Refresh it in a quiet hour. Even with CONCURRENTLY it holds a lock that keeps it from giving way."},
	{"ALTER TABLE", "Add a column and fill it in batches instead of rewriting the table; add a constraint as NOT VALID, and validate it afterwards."},
};

static bool
was_set_since(const char *name, const Stall *stall)
{
	return advice_was_set_since(name, stall->finished_at);
}

static bool
was_exempt_for(const Stall *stall, const char *words)
{
	return strstr(stall->exemption, words) != NULL;
}

static const char *
for_standby(const Stall *stall)
{
	if (advice_server_has("synchronous_standby_names", "") || was_set_since("synchronous_standby_names", stall))
		return FOLLOWED;
	return "See in pg_stat_replication whether the standby is missing or lags, and look at its disk and the network. "
		"Name a spare in synchronous_standby_names, as in ANY 1 (a, b), or take out one that is gone for good.";
}

/* Work of the priority "client" is not measured, so it is never blamed. */
static const char *
for_unknown(const Stall *stall)
{
	if (advice_server_has("bulk_io.priority", "client"))
		return "Set bulk_io.priority = auto. While it is client, bulk work neither gives way nor is named as a cause.";
	if (was_set_since("bulk_io.priority", stall))
		return FOLLOWED;
	return "Look outside the server at those times: other users of the disk, a volume's burst credits, snapshots, or a lack of CPU. "
		"Inside it, only a session whose bulk_io.priority is client does bulk work unseen.";
}

static const char *
for_checkpoint(const Stall *stall, const Recent *recent)
{
	if (advice_to_pace_checkpoints() != NULL)
		return advice_to_pace_checkpoints();
	if (was_set_since("bulk_io.yield", stall) || was_set_since("bulk_io.elevator", stall))
		return FOLLOWED;
	return advice_checkpoint_remedy(stall, recent);
}

static const char *
for_writeback(const Stall *stall)
{
	if (!writeback_enabled)
		return "Set bulk_io.writeback = on, so that the kernel's cache goes out in small pieces.";
	if (advice_to_give_way() != NULL)
		return advice_to_give_way();
	if (was_set_since("bulk_io.writeback", stall) || was_set_since("bulk_io.yield", stall) || was_set_since("shared_buffers", stall))
		return FOLLOWED;
	if (early_writeback_status().stands_aside)
		return "Raise shared_buffers. Clients evict the same pages so often that early writeback stands aside.";
	return "Raise shared_buffers if clients evict many pages, or lower the kernel's vm.dirty_background_bytes, so that its bursts are smaller. "
		"The row writeback of bulk_io_status() says whether early writeback can work here.";
}

static const char *
for_wal_file(const Stall *stall)
{
	int			ample = (int) Min(Max(2.0 * min_wal_size_mb, AMPLE_MIN_WAL_MB), max_wal_size_mb);

	/* A standby's files are not made ahead, whatever is set. */
	if (!RecoveryInProgress())
	{
		if (!preallocate_wal)
			return "Set bulk_io.preallocate_wal = on, so that WAL files are made before commits need them.";
		if (advice_to_give_way() != NULL)
			return advice_to_give_way();
	}
	if (!wal_init_zero)
		return was_set_since("wal_init_zero", stall) ? FOLLOWED : "Put pg_wal on a disk of its own, or on a faster one.";
	if (!wal_recycle)
		return "Set wal_recycle = on, so that WAL files are kept ready. On a copy-on-write file system, turn wal_init_zero off instead.";
	if (was_set_since("bulk_io.preallocate_wal", stall) || was_set_since("bulk_io.yield", stall) ||
		was_set_since("wal_recycle", stall) || (min_wal_size_mb >= Min(AMPLE_MIN_WAL_MB, max_wal_size_mb) && was_set_since("min_wal_size", stall)))
		return FOLLOWED;
	if (preallocator_problem() != NULL)
		return psprintf("See to what keeps WAL files from being made ahead. %s", preallocator_problem());
	if (ample > min_wal_size_mb)
		return psprintf("Set min_wal_size = '%dMB', so that more old WAL files are kept for the next burst.", ample);
	return "Put pg_wal on a disk of its own, or on a faster one.";
}

/* From PostgreSQL 18 on, a second setting caps the workers, and only that takes a restart. */
static const char *
for_busy_workers(const Stall *stall)
{
	const char *cap = GetConfigOption("autovacuum_worker_slots", true, false);
	int			slots = cap != NULL ? pg_strtoint32(cap) : INT_MAX;
	int			workers = advice_within_range("autovacuum_max_workers", Min(autovacuum_max_workers, slots) + MORE_AUTOVACUUM_WORKERS);

	if (was_set_since("autovacuum_max_workers", stall) && autovacuum_max_workers <= slots)
		return FOLLOWED;
	return psprintf("Set autovacuum_max_workers = %d%s%s. Vacuum gives way only while a worker is free for other tables.", workers,
					workers > slots ? psprintf(" and autovacuum_worker_slots = %d", workers) : "",
					workers > slots || cap == NULL ? ", and restart" : "");
}

static const char *
for_exclusive_lock(const Stall *stall)
{
	if (stall->cause == CAUSE_AUTOVACUUM)
		return "Turn the table's vacuum_truncate off, since autovacuum locks the table to shorten it.";
	for (size_t i = 0; i < lengthof(for_locks); i++)
	{
		if (strcmp(stall->command, for_locks[i].key) == 0)
			return for_locks[i].suggestion;
	}
	return "Commit the command that takes the lock, such as ALTER TABLE or TRUNCATE, before the bulk work begins, or run both in a quiet hour.";
}

static const char *
for_work(const Stall *stall)
{
	if (was_exempt_for(stall, "\"bulk_io.enabled\""))
		return extension_is_enabled() ? FOLLOWED : SUGGEST_ENABLING;
	if (was_exempt_for(stall, "\"fsync\""))
		return enableFsync ? FOLLOWED : "Set fsync = on: nothing gives way to clients while it is off.";
	if (was_exempt_for(stall, "worker is not running"))
		return worker_is_running() ? FOLLOWED : SUGGEST_WORKER;
	if (was_exempt_for(stall, "\"bulk_io.yield\""))
	{
		if (advice_to_give_way() != NULL)
			return advice_to_give_way();

		/* Autovacuum has only the server's value. */
		return stall->cause == CAUSE_AUTOVACUUM || was_set_since("bulk_io.yield", stall) ? FOLLOWED :
			"Leave bulk_io.yield on in the session that runs it, and for its role and database.";
	}
	if (was_exempt_for(stall, "Every autovacuum worker"))
		return for_busy_workers(stall);
	if (was_exempt_for(stall, "exclusive lock"))
		return for_exclusive_lock(stall);
	for (size_t i = 0; i < lengthof(for_exemptions); i++)
	{
		if (was_exempt_for(stall, for_exemptions[i].key))
			return for_exemptions[i].suggestion;
	}

	/* It was free to give way, and did so too late or too little. */
	if (stall->cause == CAUSE_AUTOVACUUM)
		return "Raise the table's autovacuum_vacuum_cost_delay, since giving way was not enough.";
	if (stall->cause == CAUSE_BACKUP)
		return "Take the backup from a standby, with fewer jobs, or with pg_basebackup's --max-rate, since giving way was not enough.";
	return "Run it after SET bulk_io.priority = bulk, so that it gives way from its start. If that is not enough, run it in batches, or in a quiet hour.";
}

const char *
advice_remedy(const Stall *stall, const Recent *recent)
{
	/* The extension would not have prevented these. */
	if (stall->cause == CAUSE_SYNCHRONOUS_STANDBY)
		return for_standby(stall);
	if (stall->cause == CAUSE_UNKNOWN)
		return for_unknown(stall);

	if (!stall->enabled)
		return extension_is_enabled() ? FOLLOWED : SUGGEST_ENABLING;
	if (stall->cause == CAUSE_CHECKPOINT)
		return for_checkpoint(stall, recent);
	if (stall->cause == CAUSE_KERNEL_WRITEBACK)
		return for_writeback(stall);
	return stall->cause == CAUSE_WAL_FILE ? for_wal_file(stall) : for_work(stall);
}
