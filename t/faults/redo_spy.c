/*
 * redo_spy.c
 *	  Preloaded, to show which entries of the startup process's RmgrTable are the extension's.
 *
 * It lists them in the file "redo_spy" when replay starts, and whenever
 * redo_spy.turn changes.  That setting must be the last in the configuration.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "access/xlog_internal.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

extern void _PG_init(void);

static emit_log_hook_type next_hook;
static int	turn;

static bool
is_extensions(void *function)
{
	Dl_info		place;

	return function != NULL && dladdr(function, &place) != 0 && strstr(place.dli_fname, "/bulk_io_elevator.so") != NULL;
}

static void
list_entries(int number, void *extra)
{
	FILE	   *file = AmStartupProcess() ? fopen("redo_spy", "w") : NULL;

	if (file == NULL)
		return;
	fprintf(file, "%d:", number);
	for (const RmgrData *manager = RmgrTable; manager <= RmgrTable + RM_MAX_ID; manager++)
	{
		if (is_extensions(manager->rm_startup) || is_extensions(manager->rm_cleanup))
			fprintf(file, " start-and-end");
		if (is_extensions(manager->rm_redo))
			fprintf(file, " %s", manager->rm_name);
	}
	fprintf(file, "\n");
	fclose(file);
}

static void
on_log(ErrorData *line)
{
	if (next_hook != NULL)
		next_hook(line);
	if (line->message_id != NULL && strstr(line->message_id, "redo starts at") != NULL)
		list_entries(turn, NULL);
}

void
_PG_init(void)
{
	DefineCustomIntVariable("redo_spy.turn", "", NULL, &turn, 0, 0, 1000, PGC_SIGHUP, 0, NULL, list_entries, NULL);
	next_hook = emit_log_hook;
	emit_log_hook = on_log;
}
