/*
 * stray_settings.c
 *	  Lines of the configuration that were meant for us, and set nothing.
 *
 * Core keeps any dotted name for a library yet to be loaded, and objects only
 * if it begins with exactly a prefix that we reserved.  That lets through a
 * wrong name in capitals, and a name that follows a byte order mark or a
 * no-break space, which core takes for letters.
 */
#include "postgres.h"

#include "base/stray_settings.h"
#include "base/tiny_values.h"
#include "server/compat.h"

static bool
starts_with(const char *name, const char *prefix)
{
	return pg_strncasecmp(name, prefix, strlen(prefix)) == 0;
}

static void
report_if_ours(const struct config_generic *setting)
{
	const char *name = setting->name;

	while (IS_HIGHBIT_SET(*name))
		name++;
	if (!starts_with(name, "bulk_io.") && !starts_with(name, "bulk_io_elevator."))
		return;

	ereport(WARNING,
			errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("unrecognized configuration parameter \"%s\" in file \"%s\" line %d",
				   name, setting->sourcefile, setting->sourceline),
			name != setting->name ?
			errhint("Remove the byte order mark, or other non-ASCII character, before the name.") :
			errhint("The extension's settings begin with \"bulk_io.\", and pg_settings lists them."));
}

void
stray_settings_report(void)
{
	int			count;
	struct config_generic **all = get_guc_variables(&count);

	for (int i = 0; i < count; i++)
	{
		/* A placeholder outlives its line, but loses its source. */
		if ((all[i]->flags & GUC_CUSTOM_PLACEHOLDER) && all[i]->source == PGC_S_FILE &&
			all[i]->sourcefile != NULL)
			report_if_ours(all[i]);
	}
	tiny_values_report();
}
