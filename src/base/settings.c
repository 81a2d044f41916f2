/*
 * settings.c
 *	  The bulk_io.* settings: their checks, and whose values count where.
 */
#include "postgres.h"

#include <limits.h>

#include "base/core.h"
#include "base/reserve.h"
#include "base/settings.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "lib/stringinfo.h"
#include "server/compat.h"
#include "storage/spin.h"
#include "utils/acl.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#define ELEVATOR_SETTING "bulk_io.elevator"

/* A server with nothing to write takes a good part of this. */
#define SHORTEST_LIMIT_MS 1000

typedef struct IntSetting
{
	const char *name;
	const char *description;
	int		   *variable;
	int			initial;
	int			min;
	int			max;
	int			unit;
	GucIntCheckHook check;
} IntSetting;

/* A setting that a session passes on to its CHECKPOINT. */
typedef struct Field
{
	const char *name;
	size_t		offset;
	size_t		size;
} Field;

/* The server's values, which a session's own may hide from it. */
typedef struct SharedSettings
{
	/*
	 * Set by the postmaster, without the mutex.  A session reloads only
	 * between statements, and one statement can write for hours.
	 */
	volatile bool enabled;

	slock_t		mutex;
	Settings	settings;
	TimestampTz loaded;
} SharedSettings;

Settings	settings;
int			readahead_policy;
int			session_priority;
bool		write_behind;
int			cleaner_mode;
bool		writeback_enabled;
bool		preallocate_wal;
bool		stagger_fpw;
int			history_size;
int			max_shutdown_time;
int			max_recovery_time;
void		(*limit_assign_hook) (void);

static char *elevator_name;
static bool enabled;
static SharedSettings *shared;

static const struct config_enum_entry engine_names[] = {
	{"auto", ENGINE_AUTO, false},
	{"single", ENGINE_SINGLE, false},
	{"vectored", ENGINE_VECTORED, false},
	{"libaio", ENGINE_LIBAIO, false},
	{NULL, 0, false}
};

static const struct config_enum_entry readahead_names[] = {
	{"os", READAHEAD_OS, false},
	{"adaptive", READAHEAD_ADAPTIVE, false},
	{"random", READAHEAD_RANDOM, false},
	{"sequential", READAHEAD_SEQUENTIAL, false},
	{NULL, 0, false}
};

static const struct config_enum_entry priority_names[] = {
	{"auto", PRIORITY_AUTO, false},
	{"bulk", PRIORITY_BULK, false},
	{"client", PRIORITY_CLIENT, false},
	{NULL, 0, false}
};

/* Their small statements would otherwise pass for clients, to which their large ones gave way. */
static const char *const bulk_programs[] = {"pg_dump", "pg_dumpall", "pg_restore", "pg_repack", "vacuumdb", "reindexdb", "clusterdb"};

static const struct config_enum_entry cleaner_names[] = {
	{"auto", CLEANER_AUTO, false},
	{"on", CLEANER_ON, false},
	{"off", CLEANER_OFF, false},
	{"true", CLEANER_ON, true},
	{"false", CLEANER_OFF, true},
	{"t", CLEANER_ON, true},
	{"f", CLEANER_OFF, true},
	{"yes", CLEANER_ON, true},
	{"no", CLEANER_OFF, true},
	{"y", CLEANER_ON, true},
	{"n", CLEANER_OFF, true},
	{"1", CLEANER_ON, true},
	{"0", CLEANER_OFF, true},
	{NULL, 0, false}
};

static const IntSetting session_ints[] = {
	{"bulk_io.combine_limit", "Sets the size of the largest combined write.",
	&settings.combine_limit, MAX_RUN_BLOCKS, 1, MAX_RUN_BLOCKS, GUC_UNIT_BLOCKS},
	{"bulk_io.queue_depth", "Sets the number of asynchronous writes or fsyncs in flight.",
	&settings.queue_depth, 64, 1, MAX_QUEUE_DEPTH, 0},
	{"bulk_io.partitions", "Sets the number of groups of the partitioned elevator.",
	&settings.partitions, 16, 1, PARTITION_SLOTS, 0},
	{"bulk_io.min_write_rate", "Sets the least that a spread checkpoint writes per second; 0 keeps the server's pacing.",
	&settings.rates.min_kb, 1024, 0, INT_MAX, GUC_UNIT_KB, settings_check_rounding},
	{"bulk_io.max_write_rate", "Sets the most that checkpoints, bulk_io_flush(), early writeback and the cleaner together write per second; 0 is no limit.",
	&settings.rates.max_kb, 0, 0, INT_MAX, GUC_UNIT_KB, settings_check_rounding},
	{"bulk_io.max_iops", "Sets the most writes per second of checkpoints, bulk_io_flush(), early writeback and the cleaner together; 0 is no limit.",
	&settings.rates.max_iops, 0, 0, INT_MAX, 0, settings_check_rounding},
};

#define FIELD(name, field) {"bulk_io." name, offsetof(Settings, field), sizeof(settings.field)}

static const Field fields[] = {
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

void
settings_reserve(void)
{
	shared = reserve_memory("bulk_io settings", sizeof(SharedSettings));
	if (shared == NULL)
		return;
	SpinLockInit(&shared->mutex);
	shared->enabled = enabled;
	shared->settings = settings;
}

bool
extension_is_enabled(void)
{
	return shared->enabled;
}

bool
session_is_bulk(void)
{
	for (size_t i = 0; i < lengthof(bulk_programs) && session_priority == PRIORITY_AUTO && application_name != NULL; i++)
	{
		if (strcmp(application_name, bulk_programs[i]) == 0)
			return true;
	}
	return session_priority == PRIORITY_BULK;
}

/* A plain store, as the postmaster must take no lock. */
static void
assign_enabled(bool value, void *extra)
{
	if (!IsUnderPostmaster && shared != NULL)
		shared->enabled = value;
}

static bool
elevator_is_known(const char *name)
{
	return pg_strcasecmp(name, ELEVATOR_OFF) == 0 || registry_find(name) != NULL;
}

static char *
elevator_hint(void)
{
	StringInfoData hint;
	ListCell   *cell;

	initStringInfo(&hint);
	appendStringInfoString(&hint, "Available values: ");
	foreach(cell, registry_list())
		appendStringInfo(&hint, "%s, ", ((const BulkIOElevator *) lfirst(cell))->name);
	appendStringInfoString(&hint, ELEVATOR_OFF ".");
	return hint.data;
}

static bool
check_elevator(char **value, void **extra, GucSource source)
{
	/* A library that is preloaded after this one may yet register the name. */
	if (!process_shared_preload_libraries_in_progress && !elevator_is_known(*value))
	{
		GUC_check_errhint("%s", elevator_hint());
		return false;
	}

	for (char *c = *value; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower((unsigned char) *c);
	return true;
}

static void
assign_elevator(const char *value, void *extra)
{
	settings.elevator = registry_find(value);
}

/* Only for SET: a file's values are checked again in every process. */
static void
warn_without_hooks(const char *name, GucSource source)
{
	if (source == PGC_S_SESSION && core_problem() != NULL)
		ereport(WARNING,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" has no effect on this server", name),
				errdetail_internal("%s", core_problem()),
				errhint(CORE_PATCH_HINT));
}

static bool
check_readahead(int *value, void **extra, GucSource source)
{
	if (*value != READAHEAD_OS)
		warn_without_hooks("bulk_io.readahead", source);
	return true;
}

static bool
check_write_behind(bool *value, void **extra, GucSource source)
{
	if (*value)
		warn_without_hooks("bulk_io.write_behind", source);
	return true;
}

static bool
check_stagger_fpw(bool *value, void **extra, GucSource source)
{
	if (!*value || core_stagger_problem() == NULL)
		return true;

	GUC_check_errcode(ERRCODE_FEATURE_NOT_SUPPORTED);
	GUC_check_errmsg("\"bulk_io.stagger_fpw\" is not supported by this server");
	GUC_check_errdetail("%s", core_stagger_problem());
	GUC_check_errhint(STAGGER_PATCH_HINT);
	return false;
}

static bool
check_limit(int *value, void **extra, GucSource source)
{
	if (*value == 0 || *value >= SHORTEST_LIMIT_MS)
		return settings_check_rounding(value, extra, source);

	GUC_check_errdetail("The smallest limit is %ds, and 0 means none.", SHORTEST_LIMIT_MS / 1000);
	GUC_check_errhint("A number without a unit is taken as milliseconds.");
	return false;
}

/* Core stores the value only after this call. */
static void
assign_shutdown_time(int value, void *extra)
{
	max_shutdown_time = value;
	limit_assign_hook();
}

static void
assign_recovery_time(int value, void *extra)
{
	max_recovery_time = value;
	limit_assign_hook();
}

void
settings_define(void)
{
	DefineCustomBoolVariable("bulk_io.enabled",
							 "Lets the extension write, pace writes and ask for checkpoints.",
							 "When this is off, it only keeps statistics.",
							 &enabled, true,
							 PGC_SIGHUP, 0, NULL, assign_enabled, NULL);
	DefineCustomStringVariable(ELEVATOR_SETTING,
							   "Selects the order in which checkpoints and flushes write.",
							   NULL, &elevator_name, DEFAULT_ELEVATOR->name,
							   PGC_USERSET, 0, check_elevator, assign_elevator, NULL);
	DefineCustomEnumVariable("bulk_io.engine",
							 "Selects how checkpoints and flushes issue their writes.",
							 NULL, &settings.engine, ENGINE_AUTO, engine_names,
							 PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("bulk_io.yield",
							 "Slows background writing and bulk work down while they delay clients.",
							 NULL, &settings.yield, true,
							 PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomEnumVariable("bulk_io.priority",
							 "Selects which of a session's work is bulk work, and gives way to clients.",
							 "With auto, that is maintenance commands, backups, and statements that have done much I/O.",
							 &session_priority, PRIORITY_AUTO, priority_names,
							 PGC_USERSET, 0, NULL, NULL, NULL);

	for (size_t i = 0; i < lengthof(session_ints); i++)
	{
		const IntSetting *s = &session_ints[i];

		DefineCustomIntVariable(s->name, s->description, NULL, s->variable,
								s->initial, s->min, s->max,
								PGC_USERSET, s->unit, s->check, NULL, NULL);
	}

	DefineCustomEnumVariable("bulk_io.readahead",
							 "Selects when the kernel reads ahead.",
							 NULL, &readahead_policy, READAHEAD_OS, readahead_names,
							 PGC_USERSET, 0, check_readahead, NULL, NULL);
	DefineCustomBoolVariable("bulk_io.write_behind",
							 "Writes a ring buffer's dirty neighbours along with it.",
							 NULL, &write_behind, true,
							 PGC_USERSET, 0, check_write_behind, NULL, NULL);
	DefineCustomEnumVariable("bulk_io.cleaner",
							 "Cleans buffers just ahead of the clock sweep.",
							 "With auto, it does so while the background writer's bursts could be felt.",
							 &cleaner_mode, CLEANER_AUTO, cleaner_names,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("bulk_io.writeback",
							 "Sends what is left in the kernel's cache to the disk, before the kernel would send it all at once.",
							 NULL, &writeback_enabled, true,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("bulk_io.preallocate_wal",
							 "Makes WAL files before they are needed.",
							 NULL, &preallocate_wal, true,
							 PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("bulk_io.stagger_fpw",
							 "Spreads full-page images across the checkpoint interval (experimental).",
							 "Needs the partitioned elevator, and core-stagger.patch on every server that replays the WAL.",
							 &stagger_fpw, false,
							 PGC_SIGHUP, 0, check_stagger_fpw, NULL, NULL);
	DefineCustomIntVariable("bulk_io.max_shutdown_time",
							"Sets the time within which a fast shutdown should end; 0 is no limit.",
							NULL, &max_shutdown_time, 0, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MS, check_limit, assign_shutdown_time, NULL);
	DefineCustomIntVariable("bulk_io.max_recovery_time",
							"Sets the time within which a recovery from a crash should end; 0 is no limit.",
							NULL, &max_recovery_time, 0, 0, INT_MAX,
							PGC_SIGHUP, GUC_UNIT_MS, check_limit, assign_recovery_time, NULL);
	DefineCustomIntVariable("bulk_io.history_size",
							"Sets the number of checkpoints, and of flushes, to remember.",
							NULL, &history_size, 256, 1, 4096,
							PGC_POSTMASTER, 0, NULL, NULL, NULL);

	MarkGUCPrefixReserved("bulk_io");
	/* A natural guess, which would otherwise be accepted and do nothing. */
	MarkGUCPrefixReserved("bulk_io_elevator");
}

static GucSource
source_of(const char *name)
{
	return get_config_handle(name)->source;
}

void
settings_check_elevator(void)
{
	if (elevator_is_known(elevator_name))
	{
		assign_elevator(elevator_name, NULL);
		return;
	}

	/* Core treats a bad value for any other setting of a module this way. */
	ereport(WARNING,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for parameter \"%s\": \"%s\"", ELEVATOR_SETTING, elevator_name),
			errdetail("Using \"%s\" instead.", DEFAULT_ELEVATOR->name),
			errhint("%s", elevator_hint()));
	SetConfigOption(ELEVATOR_SETTING, DEFAULT_ELEVATOR->name, PGC_POSTMASTER,
					source_of(ELEVATOR_SETTING));
}

/* Set by SET, the connection, the role or the database? */
static bool
is_sessions_own(const char *name)
{
	return source_of(name) > PGC_S_ARGV;
}

Rates
settings_session_rates(void)
{
	return (Rates)
	{
		.min_kb = is_sessions_own("bulk_io.min_write_rate") ? settings.rates.min_kb : RATE_INHERITED,
			.max_kb = is_sessions_own("bulk_io.max_write_rate") ? settings.rates.max_kb : RATE_INHERITED,
			.max_iops = is_sessions_own("bulk_io.max_iops") ? settings.rates.max_iops : RATE_INHERITED,
	};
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

/*
 * A checkpoint is the whole server's affair, yet any owner can store settings
 * on a database, and they reach whoever connects to it.  So those count only
 * if the owner could run CHECKPOINT too.  Otherwise the server's stand in.
 */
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
		GucSource	source = source_of(fields[i].name);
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
