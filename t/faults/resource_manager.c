/*
 * resource_manager.c
 *	  Registers a custom WAL resource manager, which never logs anything.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	static const RmgrData silent = {.rm_name = "silent"};

	RegisterCustomRmgr(RM_EXPERIMENTAL_ID, &silent);
}
