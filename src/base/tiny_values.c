/*
 * tiny_values.c
 *	  Values so small that core rounds them to 0, which means no limit.
 *
 * A check hook is given only the rounded number, and a setting of another type
 * would read differently in pg_settings.  So we look at the text where it can
 * be had: in commands, and in the files.
 */
#include "postgres.h"

#include "base/tiny_values.h"
#include "server/compat.h"
#include "tcop/utility.h"

static const struct
{
	const char *name;
	const char *smallest;
}			limits[] =

{
	{"bulk_io.max_write_rate", "1kB"},
	{"bulk_io.min_write_rate", "1kB"},
	{"bulk_io.max_iops", "1"},
	{"bulk_io.max_shutdown_time", "1s"},
	{"bulk_io.max_recovery_time", "1s"},
};

static ProcessUtility_hook_type next_hook;

/*
 * Report at this level if "text", as a value of limits[limit], is not 0 but
 * rounds to it.  Text that does not parse is left for core to refuse.
 */
static void
check_text(int level, size_t limit, const char *text)
{
	const char *name = limits[limit].name;
	int			value;

	if (parse_int(text, &value, get_config_handle(name)->flags, NULL) && value == 0 && strtod(text, NULL) != 0)
		ereport(level,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for parameter \"%s\": \"%s\"", name, text),
				errdetail("It rounds to 0, which means no limit."),
				errhint("The smallest limit is %s.", limits[limit].smallest));
}

static void
check_assignment(VariableSetStmt *assignment)
{
	for (size_t i = 0; i < lengthof(limits) && assignment->kind == VAR_SET_VALUE; i++)
	{
		if (pg_strcasecmp(assignment->name, limits[i].name) == 0)
			check_text(ERROR, i, ExtractSetVariableArgs(assignment));
	}
}

static void
check_function_options(List *options)
{
	ListCell   *cell;

	foreach(cell, options)
	{
		Node	   *value = lfirst_node(DefElem, cell)->arg;

		if (value != NULL && IsA(value, VariableSetStmt))
			check_assignment((VariableSetStmt *) value);
	}
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
		   ProcessUtilityContext context, ParamListInfo params,
		   QueryEnvironment *environment, DestReceiver *dest, QueryCompletion *completion)
{
	Node	   *command = statement->utilityStmt;

	if (IsA(command, VariableSetStmt))
		check_assignment((VariableSetStmt *) command);
	else if (IsA(command, AlterSystemStmt))
		check_assignment(((AlterSystemStmt *) command)->setstmt);
	else if (IsA(command, AlterDatabaseSetStmt))
		check_assignment(((AlterDatabaseSetStmt *) command)->setstmt);
	else if (IsA(command, AlterRoleSetStmt))
		check_assignment(((AlterRoleSetStmt *) command)->setstmt);
	else if (IsA(command, CreateFunctionStmt))
		check_function_options(((CreateFunctionStmt *) command)->options);
	else if (IsA(command, AlterFunctionStmt))
		check_function_options(((AlterFunctionStmt *) command)->actions);

	(next_hook ? next_hook : standard_ProcessUtility) (statement, text, read_only_tree, context, params, environment, dest, completion);
}

void
tiny_values_install_hook(void)
{
	next_hook = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}

void
tiny_values_report(void)
{
	for (size_t i = 0; i < lengthof(limits); i++)
	{
		const struct config_generic *setting = get_config_handle(limits[i].name);
		ConfigVariable *head = NULL;
		ConfigVariable *tail = NULL;

		if (setting->source != PGC_S_FILE || setting->sourcefile == NULL)
			continue;

		(void) ParseConfigFile(setting->sourcefile, false, NULL, 0, 0, DEBUG1, &head, &tail);
		for (const ConfigVariable *line = head; line != NULL; line = line->next)
		{
			if (line->name != NULL && line->sourceline == setting->sourceline && pg_strcasecmp(line->name, limits[i].name) == 0 &&
				strcmp(line->filename, setting->sourcefile) == 0)
				check_text(WARNING, i, line->value);
		}
		FreeConfigVariables(head);
	}
}
