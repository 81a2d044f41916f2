/*
 * ring.c
 *	  Write-behind for the rings of COPY, CREATE TABLE AS, VACUUM and scans.
 *
 * The blocks that follow a ring's victim are its next victims, so they may as
 * well go out with it.  The caller can hold exclusive locks on other buffers:
 * the writer never waits for any page but a run's first, which is the victim,
 * and the write is synchronous.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "cleaning/ring.h"
#include "server/buffer_io.h"
#include "write/pipeline.h"

static void
name_victim(void *arg)
{
	const PageName *name = arg;

	errcontext("writing block %u of relation \"%s\"", name->block, relation_path(name->locator, name->fork).str);
}

/*
 * Flush the WAL that the victim needs.  Core would do so next anyway, and
 * doing it first usually makes the following blocks writable too.
 */
static void
flush_wal_for(int victim, PageName *name)
{
	ErrorContextCallback context = {.previous = error_context_stack,.callback = name_victim,.arg = name};
	XLogRecPtr	lsn = pool_wal_needed(victim);

	if (XLogRecPtrIsInvalid(lsn))
		return;

	/* A damaged LSN fails here, and only the context tells which page has it. */
	error_context_stack = &context;
	XLogFlush(lsn);
	error_context_stack = context.previous;
}

/*
 * Fill "entries" with the victim and the blocks that follow it, for as long as
 * those are dirty, idle and need no further WAL flush.  "victim" counts from
 * 0.  Returns the number of entries, from 1 to "limit".
 */
static int
gather(int victim, BulkIOEntry *entries, int limit)
{
	PageName	name = pool_peek_name(victim);
	int			count = 1;

	flush_wal_for(victim, &name);
	entries[0] = entry_for(&name, victim);
	for (; count < limit; count++)
	{
		int			id;

		name.block++;
		id = pool_look_up(&name);
		if (id < 0 || !pool_is_dirty_and_idle(id) || XLogNeedsFlush(pool_wal_needed(id)))
			break;
		entries[count] = entry_for(&name, id);
	}
	return count;
}

void
ring_write_behind(Buffer victim, BufferAccessStrategy strategy)
{
	/* Or every victim would flush WAL, and ask for the memory, in vain. */
	static bool has_given_up;
	WriterOptions options = {
		.engine = &vectored_engine,
		.max_pins = buffer_ring_limit(strategy),
		.io_context = buffer_ring_context(strategy),
		.flush_after = &backend_flush_after,
		.may_give_up = true,
	};
	BulkIOEntry entries[MAX_RUN_BLOCKS];
	int			count;

	if (!write_behind || settings.elevator == NULL || !extension_is_enabled() || has_given_up)
		return;

	count = gather(victim - 1, entries, pipeline_max_run(&settings, NULL, options.max_pins));
	if (count == 1)
		return;

	writer_begin(&options);
	has_given_up = !writer_is_active();
	if (has_given_up)
		return;
	(void) writer_write(entries, count);
	writer_end();
}
