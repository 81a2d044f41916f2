/*
 * checkpoint_options.c
 *	  Which of a session's settings may govern its CHECKPOINT.
 *
 * A checkpoint is the whole server's affair, yet any owner can store settings
 * on a database, and they reach whoever connects to it.  So those count only
 * if the owner could run CHECKPOINT too.  Otherwise the server's values stand
 * in.  A session has lost sight of those, so they are kept in shared memory.
 */
#include "postgres.h"

#include "base/reserve.h"
#include "base/checkpoint_options.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "server/compat.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define FIELD(name, field) {"bulk_io." name, offsetof(Settings, field), sizeof(settings.field)}

static const struct
{
	const char *name;
	size_t		offset;
	size_t		size;
}			fields[] =

{
	FIELD("elevator", elevator),	/* NOLINT(bugprone-sizeof-expression) */
	FIELD("engine", engine),
	FIELD("combine_limit", combine_limit),
	FIELD("queue_depth", queue_depth),
	FIELD("partitions", partitions),
	FIELD("yield", yield),
	FIELD("min_write_rate", rates.min_kb),
	FIELD("max_write_rate", rates.max_kb),
	FIELD("max_iops", rates.max_iops),
};

typedef struct SharedServers
{
	slock_t		mutex;
	Settings	settings;
	TimestampTz loaded;
} SharedServers;

static SharedServers *shared;

void
options_reserve(void)
{
	shared = reserve_memory("bulk_io settings", sizeof(SharedServers));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	shared->settings = settings;
}

void
options_publish_servers(void)
{
	SpinLockAcquire(&shared->mutex);
	if (PgReloadTime >= shared->loaded)
	{
		shared->settings = settings;
		shared->loaded = PgReloadTime;
	}
	SpinLockRelease(&shared->mutex);
}

bool
options_elevator_went_off(TimestampTz since)
{
	bool		went_off;

	SpinLockAcquire(&shared->mutex);
	went_off = shared->loaded > since && shared->settings.elevator == NULL;
	SpinLockRelease(&shared->mutex);
	return went_off;
}

static bool
owner_may_checkpoint(void)
{
	HeapTuple	row = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	Oid			owner;

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	owner = ((Form_pg_database) GETSTRUCT(row))->datdba;
	ReleaseSysCache(row);
	return has_privs_of_role(owner, ROLE_PG_CHECKPOINT);
}

void
options_of_session(CheckpointOptions *options)
{
	const Rates inherited = {RATE_INHERITED, RATE_INHERITED, RATE_INHERITED};
	Settings	own = {.rates = inherited};
	Settings	servers;

	SpinLockAcquire(&shared->mutex);
	servers = shared->settings;
	SpinLockRelease(&shared->mutex);

	memset(options, 0, sizeof(*options));
	for (size_t i = 0; i < lengthof(fields); i++)
	{
		GucSource	source = get_config_handle(fields[i].name)->source;
		size_t		at = fields[i].offset;
		const Settings *from = &settings;

		if (source == PGC_S_DATABASE && !owner_may_checkpoint())
		{
			from = &servers;
			ereport(WARNING,
					errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("the checkpoint does not follow this database's value of \"%s\"", fields[i].name),
					errdetail("The database's owner lacks the privileges of the \"%s\" role.", "pg_checkpoint"),
					errhint("Use SET to choose a value for this session."));
		}
		else if (source > PGC_S_ARGV)
		{
			memcpy((char *) &own + at, (const char *) &settings + at, fields[i].size);
			options->has_own_elevator |= at == offsetof(Settings, elevator);
			options->has_own_yield |= at == offsetof(Settings, yield);
			options->has_own = true;
		}
		memcpy((char *) &options->settings + at, (const char *) from + at, fields[i].size);
	}
	options->own = own.rates;
}
