/*
 * stray_settings.c
 *	  Settings that core accepts, though they cannot be what was meant.
 *
 * Those are a name that looks like one of ours and sets nothing, and a limit so
 * small that it rounds to 0, which means none.
 */
#include "postgres.h"

#include "base/settings.h"
#include "server/compat.h"
#include "tcop/pquery.h"

#define INVALID_VALUE "invalid value for parameter \"%s\": \"%s\""
#define ROUNDING_DETAIL "It rounds to 0, which means no limit."
#define ROUNDING_HINT "The smallest limit is %s."

/* A setting for which 0 means no limit. */
typedef struct LimitSetting
{
	const char *name;
	const char *smallest;
} LimitSetting;

static const LimitSetting limits[] = {
	{"bulk_io.max_write_rate", "1kB"},
	{"bulk_io.min_write_rate", "1kB"},
	{"bulk_io.max_iops", "1"},
	{"bulk_io.max_shutdown_time", "1s"},
	{"bulk_io.max_recovery_time", "1s"},
};

/* Is the text not 0, but so small that core rounds it to that? */
static bool
rounds_to_zero(const LimitSetting *limit, const char *text)
{
	int			value;

	return parse_int(text, &value, get_config_handle(limit->name)->flags, NULL) && value == 0 && strtod(text, NULL) != 0;
}

static bool
check_assignment(VariableSetStmt *assignment)
{
	for (const LimitSetting *limit = limits; limit < limits + lengthof(limits); limit++)
	{
		if (assignment->kind != VAR_SET_VALUE || pg_strcasecmp(assignment->name, limit->name) != 0 ||
			!rounds_to_zero(limit, ExtractSetVariableArgs(assignment)))
			continue;
		GUC_check_errmsg("invalid value for parameter \"%s\": \"%s\"", limit->name, ExtractSetVariableArgs(assignment));
		GUC_check_errdetail(ROUNDING_DETAIL);
		GUC_check_errhint(ROUNDING_HINT, limit->smallest);
		return false;
	}
	return true;
}

/* As a check hook, for each assignment that this part of a command holds. */
static bool
check_assignments(Node *node)
{
	ListCell   *cell;

	if (node == NULL)
		return true;
	switch (nodeTag(node))
	{
		case T_AlterSystemStmt:
			return check_assignments((Node *) ((AlterSystemStmt *) node)->setstmt);
		case T_AlterDatabaseSetStmt:
			return check_assignments((Node *) ((AlterDatabaseSetStmt *) node)->setstmt);
		case T_AlterRoleSetStmt:
			return check_assignments((Node *) ((AlterRoleSetStmt *) node)->setstmt);
		case T_CreateFunctionStmt:
			return check_assignments((Node *) ((CreateFunctionStmt *) node)->options);
		case T_AlterFunctionStmt:
			return check_assignments((Node *) ((AlterFunctionStmt *) node)->actions);
		case T_DefElem:
			return check_assignments(((DefElem *) node)->arg);
		case T_List:
			foreach(cell, (List *) node)
			{
				if (!check_assignments(lfirst(cell)))
					return false;
			}
			return true;
		case T_VariableSetStmt:
			return check_assignment((VariableSetStmt *) node);
		default:
			return true;
	}
}

/*
 * Refuse a limit that has become 0, and so no limit, only by rounding.  Core
 * passes just the rounded number, and a setting of another type would read
 * differently in pg_settings.  So we look for the text in the client's
 * command.  A value from anywhere else, such as a function's body, passes.
 */
bool
settings_check_rounding(int *value, void **extra, GucSource source)
{
	PlannedStmt *command = *value == 0 && ActivePortal != NULL ? PortalGetPrimaryStmt(ActivePortal) : NULL;

	return command == NULL || check_assignments(command->utilityStmt);
}

static bool
starts_with(const char *name, const char *prefix)
{
	return pg_strncasecmp(name, prefix, strlen(prefix)) == 0;
}

/*
 * Core keeps any dotted name for a library yet to be loaded, and objects only
 * if it begins with exactly a prefix that we reserved.  That lets through a
 * wrong name in capitals, and a name that follows a byte order mark or a
 * no-break space, which core takes for letters.
 */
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

/* Core has not kept the text of the value, so this reads its line again. */
static void
report_if_rounded(const LimitSetting *limit)
{
	const struct config_generic *setting = get_config_handle(limit->name);
	ConfigVariable *head = NULL;
	ConfigVariable *tail = NULL;

	if (setting->source != PGC_S_FILE || setting->sourcefile == NULL || strcmp(GetConfigOption(limit->name, false, false), "0") != 0)
		return;

	(void) ParseConfigFile(setting->sourcefile, false, NULL, 0, 0, DEBUG1, &head, &tail);
	for (const ConfigVariable *line = head; line != NULL; line = line->next)
	{
		if (line->name != NULL && line->sourceline == setting->sourceline && pg_strcasecmp(line->name, limit->name) == 0 &&
			strcmp(line->filename, setting->sourcefile) == 0 && rounds_to_zero(limit, line->value))
			ereport(WARNING,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg(INVALID_VALUE, limit->name, line->value),
					errdetail(ROUNDING_DETAIL),
					errhint(ROUNDING_HINT, limit->smallest));
	}
	FreeConfigVariables(head);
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
	for (size_t i = 0; i < lengthof(limits); i++)
		report_if_rounded(&limits[i]);
}
