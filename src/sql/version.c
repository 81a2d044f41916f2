/*
 * version.c
 *	  The library's version, and whether a database's SQL objects suit it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "sql/rows.h"
#include "sql/version.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(bulk_io_version);

/* The last version that changed the columns of a function. */
#define OLDEST_USABLE_VERSION "1.1"

Datum
bulk_io_version(PG_FUNCTION_ARGS)
{
	require_preload();
	PG_RETURN_TEXT_P(cstring_to_text(BULK_IO_VERSION));
}

/* NULL if the extension is not in this database. */
static char *
installed_version(void)
{
	Relation	extensions = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;
	char	   *version = NULL;
	bool		is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ, CStringGetDatum("bulk_io_elevator"));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(extensions), &is_null));
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);
	return version;
}

void
require_usable_objects(void)
{
	const char *installed = installed_version();

	if (installed != NULL && strverscmp(installed, OLDEST_USABLE_VERSION) < 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("extension \"bulk_io_elevator\" must be updated with ALTER EXTENSION bulk_io_elevator UPDATE"),
				errdetail("This database has the SQL objects of version %s, but the library is version %s.",
						  installed, BULK_IO_VERSION));
}
