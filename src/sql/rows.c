/*
 * rows.c
 *	  Building the rows of a set-returning function, column by column.
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "base/core.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "commands/dbcommands.h"
#include "commands/tablespace.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "server/compat.h"
#include "sql/rows.h"
#include "stats/history.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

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

/* Raise an error if this database's objects are too old for the library. */
static void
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

void
require_preload(void)
{
	if (!history_is_ready())
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(NOT_PRELOADED_MESSAGE),
				errhint(NOT_PRELOADED_HINT));
}

/* An empty result would claim that nothing had happened. */
void
require_core_hooks(void)
{
	require_preload();
	if (core_problem() != NULL)
		ereport(ERROR,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("these statistics need the hooks of core-hook.patch"),
				errdetail_internal("%s", core_problem()),
				errhint(CORE_PATCH_HINT));
}

Rows
rows_begin(FunctionCallInfo fcinfo)
{
	Rows		rows = {.result = (ReturnSetInfo *) fcinfo->resultinfo};

	require_usable_objects();
	InitMaterializedSRF(fcinfo, 0);
	return rows;
}

static void
refuse_columns(void)
{
	ereport(ERROR,
			errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("the function's columns do not match version %s of the bulk_io_elevator library", BULK_IO_VERSION),
			errhint("Install the newest library, restart the server, and run ALTER EXTENSION bulk_io_elevator UPDATE."));
}

void
rows_emit(Rows *rows)
{
	if (rows->column != rows->result->setDesc->natts)
		refuse_columns();

	tuplestore_putvalues(rows->result->setResult, rows->result->setDesc, rows->values, rows->nulls);
	rows->column = 0;
	CHECK_FOR_INTERRUPTS();
}

Datum
rows_for_each_checkpoint(FunctionCallInfo fcinfo, void (*emit) (Rows *, const CheckpointRecord *))
{
	Rows		rows = rows_begin(fcinfo);
	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "bulk_io rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	IdRange		ids;
	CheckpointRecord record;

	require_preload();
	ids = history_read_summary().checkpoints;
	for (int64 id = ids.first; id < ids.next; id++)
	{
		if (history_read_checkpoint(id, &record))
			emit(&rows, &record);
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
	PG_RETURN_VOID();
}

static void
put(Rows *rows, Oid type, Datum value, bool is_null)
{
	TupleDesc	columns = rows->result->setDesc;

	Assert(rows->column < MAX_COLUMNS);
	if (rows->column >= columns->natts || TupleDescAttr(columns, rows->column)->atttypid != type)
		refuse_columns();
	rows->values[rows->column] = value;
	rows->nulls[rows->column++] = is_null;
}

void
put_bigint(Rows *rows, int64 value)
{
	put(rows, INT8OID, Int64GetDatum(value), value < 0);
}

void
put_integer(Rows *rows, int64 value)
{
	put(rows, INT4OID, Int32GetDatum((int32) value), value < 0);
}

/* Times are rounded to microseconds, the clock's own precision in SQL. */
void
put_double(Rows *rows, double value)
{
	put(rows, FLOAT8OID, Float8GetDatum(rint(value * 1000) / 1000), value < 0);
}

void
put_text(Rows *rows, const char *value)
{
	bool		is_null = value == NULL || value[0] == '\0';

	put(rows, TEXTOID, is_null ? 0 : CStringGetTextDatum(value), is_null);
}

void
put_identifier(Rows *rows, int64 value)
{
	put(rows, INT8OID, Int64GetDatum(value), value == 0);
}

void
put_oid(Rows *rows, Oid value)
{
	put(rows, OIDOID, ObjectIdGetDatum(value), !OidIsValid(value));
}

void
put_time(Rows *rows, TimestampTz value)
{
	put(rows, TIMESTAMPTZOID, TimestampTzGetDatum(value), value == 0);
}

void
put_bool(Rows *rows, bool value)
{
	put(rows, BOOLOID, BoolGetDatum(value), false);
}

void
put_text_array(Rows *rows, Datum array)
{
	put(rows, TEXTARRAYOID, array, false);
}

void
put_tablespace(Rows *rows, Oid tablespace)
{
	put_oid(rows, tablespace);
	put_text(rows, OidIsValid(tablespace) ? get_tablespace_name(tablespace) : NULL);
}

Oid
relation_of_file(Oid tablespace, Oid database, Oid relfilenode)
{
	/* A shared relation has no database. */
	if (OidIsValid(relfilenode) && (database == MyDatabaseId || !OidIsValid(database)))
		return RelidByRelfilenumber(tablespace, relfilenode);
	return InvalidOid;
}

Oid
relation_here(RelFileLocator file, Oid relation)
{
	if (!OidIsValid(relation))
		return relation_of_file(file.spcOid, file.dbOid, file.relNumber);
	return file.dbOid == MyDatabaseId ? relation : InvalidOid;
}

void
put_relation_as(Rows *rows, Oid tablespace, Oid database, Oid relfilenode, Oid relation)
{
	put_tablespace(rows, tablespace);
	put_oid(rows, database);
	put_text(rows, OidIsValid(database) ? get_database_name(database) : NULL);
	put_oid(rows, relfilenode);
	put(rows, REGCLASSOID, ObjectIdGetDatum(relation), !OidIsValid(relation));
}

void
put_relation(Rows *rows, Oid tablespace, Oid database, Oid relfilenode)
{
	put_relation_as(rows, tablespace, database, relfilenode, relation_of_file(tablespace, database, relfilenode));
}

/* A conversion could fail, and would then take the whole view with it. */
static void
put_foreign_text(Rows *rows, const char *value, int encoding)
{
	char	   *copy = pstrdup(value);

	for (char *at = copy; *at != '\0' && encoding != GetDatabaseEncoding(); at++)
	{
		if (IS_HIGHBIT_SET(*at))
			*at = '?';
	}
	put_text(rows, copy);
}

void
put_requester(Rows *rows, const Requester *requester)
{
	bool		may_see = !OidIsValid(requester->role) || has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		has_privs_of_role(GetUserId(), requester->role);

	put_foreign_text(rows, requester->user, requester->encoding);
	put_foreign_text(rows, requester->application, requester->encoding);
	put_foreign_text(rows, may_see ? requester->command : "<insufficient privilege>", requester->encoding);
}
