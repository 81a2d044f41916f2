/*
 * no_hook.c
 *	  Preloaded last, takes bulk_io_hook away, which leaves every write to core.
 */
#include "postgres.h"

#include "fmgr.h"
#include "storage/bulk_io.h"

PG_MODULE_MAGIC;

void
_PG_init(void)
{
	bulk_io_hook = NULL;
}
