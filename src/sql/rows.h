/*
 * rows.h
 *	  Building the rows of a set-returning function, column by column.
 */
#ifndef BULK_IO_ROWS_H
#define BULK_IO_ROWS_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "nodes/execnodes.h"
#include "server/compat.h"
#include "stats/records.h"

#define MAX_COLUMNS 56

typedef struct Rows
{
	ReturnSetInfo *result;
	int			column;
	Datum		values[MAX_COLUMNS];
	bool		nulls[MAX_COLUMNS];
} Rows;

extern void require_preload(void);
extern void require_core_hooks(void);

/* Outdated SQL objects get their error here, and so even if there is no row. */
extern Rows rows_begin(FunctionCallInfo fcinfo);
extern void rows_emit(Rows *rows);

/* The whole of a function that has rows for each checkpoint in the history, oldest first. */
extern Datum rows_for_each_checkpoint(FunctionCallInfo fcinfo, void (*emit) (Rows *, const CheckpointRecord *));

/* These put NULL for a negative number, an empty string, and a zero time. */
extern void put_bigint(Rows *rows, int64 value);
extern void put_integer(Rows *rows, int64 value);
extern void put_double(Rows *rows, double value);
extern void put_text(Rows *rows, const char *value);
extern void put_time(Rows *rows, TimestampTz value);

/* These put NULL only for 0. */
extern void put_identifier(Rows *rows, int64 value);
extern void put_oid(Rows *rows, Oid value);

extern void put_bool(Rows *rows, bool value);
extern void put_text_array(Rows *rows, Datum array);

/* Two columns: the oid and the name. */
extern void put_tablespace(Rows *rows, Oid tablespace);

/* The relation that has this file now.  InvalidOid if there is none, or it is in another database. */
extern Oid	relation_of_file(Oid tablespace, Oid database, Oid relfilenode);

/* The same for a relation that is known by its oid, or else by its file. */
extern Oid	relation_here(RelFileLocator file, Oid relation);

/* Six: put_tablespace(), the same for the database, relfilenode and regclass. */
extern void put_relation(Rows *rows, Oid tablespace, Oid database, Oid relfilenode);
extern void put_relation_as(Rows *rows, Oid tablespace, Oid database, Oid relfilenode, Oid relation);

/* Three: the user, the application, and the command's tag if pg_stat_activity would show this user the query. */
extern void put_requester(Rows *rows, const Requester *requester);

#endif							/* BULK_IO_ROWS_H */
