/*
 * bulk_io_elevator.h
 *	  The public elevator API.
 *
 * An elevator decides the order in which dirty pages are written, and nothing
 * else.  A library in shared_preload_libraries, before or after
 * bulk_io_elevator, calls bulk_io_register_elevator() from its _PG_init().
 */
#ifndef BULK_IO_ELEVATOR_H
#define BULK_IO_ELEVATOR_H

#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/block.h"
#include "utils/memutils.h"

#define BULK_IO_ELEVATOR_API_VERSION 1

/* One dirty page.  An elevator may change "rank", and no other field. */
typedef struct BulkIOEntry
{
	Oid			tablespace;
	Oid			database;
	Oid			relfilenode;
	BlockNumber block;
	uint32		fork:2;			/* a ForkNumber */
	uint32		buffer:30;		/* position in the buffer pool, from 0 */
	uint32		rank;			/* scratch space, initially 0 */
} BulkIOEntry;

/* Later versions only add fields at the end. */
typedef struct BulkIOOrderOptions
{
	int			max_run;		/* most blocks that one write takes */
	int			partitions;		/* bulk_io.partitions */
} BulkIOOrderOptions;

typedef struct BulkIOElevator
{
	int			api_version;	/* BULK_IO_ELEVATOR_API_VERSION */
	const char *name;			/* 1 to 63 of a-z, 0-9 and _ */
	const char *description;

	/*
	 * Permute the entries, which arrive in buffer pool order.  This runs in
	 * the checkpointer too: use no catalogs, locks or buffers, and no memory
	 * that grows with "count".  If it raises an error or returns anything but
	 * a permutation, the default elevator takes over.
	 */
	void		(*order) (BulkIOEntry *entries, size_t count,
						  const BulkIOOrderOptions *options);
} BulkIOElevator;

static inline bool
bulk_io_same_file(const BulkIOEntry *a, const BulkIOEntry *b)
{
	return a->relfilenode == b->relfilenode &&
		a->database == b->database &&
		a->tablespace == b->tablespace &&
		a->fork == b->fork;
}

/* Can "next" go out in the same write as "previous", right after it? */
static inline bool
bulk_io_continues_run(const BulkIOEntry *previous, const BulkIOEntry *next)
{
	return next->block == previous->block + 1 &&
		next->block % RELSEG_SIZE != 0 &&
		bulk_io_same_file(previous, next);
}

/* Compare by tablespace, database, relation, fork and block. */
static inline int
bulk_io_compare(const BulkIOEntry *a, const BulkIOEntry *b)
{
	if (a->tablespace != b->tablespace)
		return a->tablespace < b->tablespace ? -1 : 1;
	if (a->database != b->database)
		return a->database < b->database ? -1 : 1;
	if (a->relfilenode != b->relfilenode)
		return a->relfilenode < b->relfilenode ? -1 : 1;
	if (a->fork != b->fork)
		return a->fork < b->fork ? -1 : 1;
	return (a->block > b->block) - (a->block < b->block);
}

/* The rendezvous variable: a List of pointers to BulkIOElevator. */
#define BULK_IO_ELEVATOR_LIST "bulk_io_elevator.elevators"

/* "elevator" must stay valid for ever, so make it static. */
static inline void
bulk_io_register_elevator(const BulkIOElevator *elevator)
{
	List	  **list = (List **) find_rendezvous_variable(BULK_IO_ELEVATOR_LIST);
	MemoryContext caller;

	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("elevator \"%s\" can only be registered at server start",
					   elevator->name),
				errhint("Add its library to \"shared_preload_libraries\" and restart the server."));

	caller = MemoryContextSwitchTo(TopMemoryContext);
	*list = lappend(*list, unconstify(BulkIOElevator *, elevator));
	MemoryContextSwitchTo(caller);
}

#endif							/* BULK_IO_ELEVATOR_H */
