/*
 * masks.c
 *	  SQL functions for comparing pages, on a server with core-stagger.patch.
 */
#include "postgres.h"

#include "access/gist.h"
#include "access/xlog_internal.h"
#include "fmgr.h"
#include "storage/bufpage.h"
#include "utils/builtins.h"
#include "varatt.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(masked_page);
PG_FUNCTION_INFO_V1(slot_of);

/* Test libraries are compiled with the default server's headers. */
extern int	StaggerSlotOf(const RelFileLocator *locator, BlockNumber block);

/* (page, block, resource manager): blank what replay need not reproduce; NULL if new. */
Datum
masked_page(PG_FUNCTION_ARGS)
{
	bytea	   *result = PG_GETARG_BYTEA_P_COPY(0);
	const char *name = text_to_cstring(PG_GETARG_TEXT_PP(2));
	PGAlignedBlock page;

	if (VARSIZE(result) != VARHDRSZ + BLCKSZ)
		elog(ERROR, "that is not a page");
	memcpy(page.data, VARDATA(result), BLCKSZ);
	if (PageIsNew(page.data))
		PG_RETURN_NULL();

	for (int id = 0; id <= RM_MAX_BUILTIN_ID; id++)
	{
		if (pg_strcasecmp(RmgrTable[id].rm_name, name) == 0 && RmgrTable[id].rm_mask != NULL)
		{
			RmgrTable[id].rm_mask(page.data, PG_GETARG_INT64(1));

			/* Replay sets this where the primary does not; nothing reads it. */
			if (id == RM_GIST_ID)
				GistClearTuplesDeleted(page.data);
			memcpy(VARDATA(result), page.data, BLCKSZ);
			PG_RETURN_BYTEA_P(result);
		}
	}
	elog(ERROR, "no resource manager \"%s\" has a mask", name);
}

/* (tablespace, database, file, block) */
Datum
slot_of(PG_FUNCTION_ARGS)
{
	RelFileLocator locator = {PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_OID(2)};

	PG_RETURN_INT32(StaggerSlotOf(&locator, PG_GETARG_INT64(3)));
}
