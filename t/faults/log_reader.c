/*
 * log_reader.c
 *	  A library that, like a log shipper, reads each line before it calls the next hook.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

void		_PG_init(void);

static emit_log_hook_type next_hook;

static void
on_log(ErrorData *line)
{
	FILE	   *file = strstr(line->message, "point complete") != NULL ? fopen("shipped.log", "a") : NULL;

	if (file != NULL)
	{
		fprintf(file, "%s\n", line->message);
		fclose(file);
	}
	if (next_hook != NULL)
		next_hook(line);
}

void
_PG_init(void)
{
	next_hook = emit_log_hook;
	emit_log_hook = on_log;
}
