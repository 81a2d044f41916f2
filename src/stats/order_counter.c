/*
 * order_counter.c
 *	  Counts how each write relates to the one before it.
 *
 * Each tablespace is taken to be a disk of its own.  So seeks and file
 * switches are judged against the last write to the same tablespace, and only
 * tablespace switches against the last write of all.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "stats/order_counter.h"

/* Where a tablespace's last write left its disk's head. */
typedef struct Head
{
	Oid			tablespace;
	char		status;
	BulkIOEntry last;			/* the last block written */
} Head;

#define SH_PREFIX heads
#define SH_ELEMENT_TYPE Head
#define SH_KEY_TYPE Oid
#define SH_KEY tablespace
#define SH_HASH_KEY(table, key) murmurhash32(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void
order_counter_init(OrderCounter *counter)
{
	memset(counter, 0, sizeof(*counter));
	counter->heads = heads_create(CurrentMemoryContext, 8, NULL);
}

void
order_counter_add(OrderCounter *counter, const BulkIOEntry *first, int blocks)
{
	OrderCounts *counts = &counter->counts;
	bool		found;
	Head	   *head = heads_insert(counter->heads, first->tablespace, &found);

	if (counts->writes > 0 && first->tablespace != counter->last_tablespace)
		counts->tablespace_switches++;

	if (found)
	{
		if (!bulk_io_same_file(&head->last, first))
			counts->file_switches++;
		else if (first->block == head->last.block + 1)
			counts->sequential_writes++;
		else if (first->block <= head->last.block)
			counts->backward_seeks++;
	}

	counts->writes++;
	counts->buffers += blocks;
	counter->last_tablespace = first->tablespace;
	head->last = *first;
	head->last.block += blocks - 1;
}
