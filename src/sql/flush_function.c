/*
 * flush_function.c
 *	  bulk_io_flush().
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "cleaning/flush.h"
#include "server/compat.h"
#include "sql/rows.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(bulk_io_flush);

static Relation
open_flushable(Oid id)
{
	Relation	relation = try_relation_open(id, AccessShareLock);
	char		kind;

	if (relation == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", id));

	kind = relation->rd_rel->relkind;
	if (!RELKIND_HAS_STORAGE(kind) && !RELKIND_HAS_PARTITIONS(kind))
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot flush relation \"%s\"", RelationGetRelationName(relation)),
				errdetail_relkind_not_supported(kind));

	if (RelationUsesLocalBuffers(relation))
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot flush temporary relation \"%s\"", RelationGetRelationName(relation)),
				errdetail("Temporary relations do not use shared buffers."));
	return relation;
}

/*
 * The locks last only while the files are looked up.  Writing needs none, and a
 * slow drain should not hold up DDL.
 */
static int64
flush_relation(Oid id)
{
	Relation	named = open_flushable(id);
	List	   *members = RELKIND_HAS_PARTITIONS(named->rd_rel->relkind) ?
		find_all_inheritors(id, NoLock, NULL) : list_make1_oid(id);
	RelFileLocator *locators = palloc_array(RelFileLocator, list_length(members));
	int			count = 0;
	ListCell   *cell;

	foreach(cell, members)
	{
		Relation	member = try_relation_open(lfirst_oid(cell), AccessShareLock);

		if (member == NULL)
			continue;
		if (RELKIND_HAS_STORAGE(member->rd_rel->relkind))
			locators[count++] = member->rd_locator;
		relation_close(member, AccessShareLock);
	}
	relation_close(named, AccessShareLock);

	return flush_on_demand(locators, count);
}

Datum
bulk_io_flush(PG_FUNCTION_ARGS)
{
	require_preload();
	PG_RETURN_INT64(PG_ARGISNULL(0) ? flush_on_demand(NULL, 0) : flush_relation(PG_GETARG_OID(0)));
}
