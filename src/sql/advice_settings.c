/*
 * advice_settings.c
 *	  What the server is set to, since when, and what it would accept.
 */
#include "postgres.h"

#include <sys/stat.h>

#include "access/xlog.h"
#include "base/settings.h"
#include "sql/advice.h"
#include "utils/timestamp.h"

/* A value for the role or the database hides the server's, which then passes for another. */
bool
advice_server_has(const char *name, const char *value)
{
	return get_config_handle(name)->reset_source <= PGC_S_ARGV && strcmp(GetConfigOptionResetString(name), value) == 0;
}

/*
 * Core keeps no earlier values.  But a new one must have been loaded, and the
 * file that holds it must have been written, so a mere reload or restart does
 * not pass for a change.  An edit to another line of that file does.
 */
bool
advice_was_set_since(const char *name, TimestampTz time)
{
	const struct config_generic *setting = get_config_handle(name);
	struct stat file;

	if (setting->reset_source == PGC_S_ARGV)
		return PgStartTime > time;
	if (setting->reset_source != PGC_S_FILE || (setting->context == PGC_POSTMASTER ? PgStartTime : PgReloadTime) <= time)
		return false;
	return setting->sourcefile != NULL && stat(setting->sourcefile, &file) == 0 &&
		time_t_to_timestamptz(file.st_mtim.tv_sec) + file.st_mtim.tv_nsec / 1000 > time;
}

const char *
advice_to_give_way(void)
{
	if (!extension_is_enabled())
		return SUGGEST_ENABLING;
	if (advice_server_has("bulk_io.yield", "off"))
		return "Set bulk_io.yield = on: nothing gives way to clients while it is off.";
	return NULL;
}

const char *
advice_to_pace_checkpoints(void)
{
	if (advice_to_give_way() != NULL || !advice_server_has("bulk_io.elevator", ELEVATOR_OFF))
		return advice_to_give_way();
	return psprintf("Set bulk_io.elevator = %s: checkpoints do not give way to clients while it is off.", DEFAULT_ELEVATOR->name);
}

int
advice_within_range(const char *name, double value)
{
	return (int) Min(value, ((const struct config_int *) get_config_handle(name))->max);
}

/* The server's own list, as it may have been built otherwise than the headers that we were built with. */
const char *
advice_compression(void)
{
	static const char *const optional[] = {"lz4", "zstd"};
	const struct config_enum *setting = (const struct config_enum *) get_config_handle("wal_compression");

	for (size_t i = 0; i < lengthof(optional); i++)
	{
		for (const struct config_enum_entry *option = setting->options; option->name != NULL; option++)
		{
			if (strcmp(option->name, optional[i]) == 0)
				return optional[i];
		}
	}
	return "pglz";
}
