/*
 * shortage.c
 *	  Going on without memory or descriptors that only the extension needs.
 *
 * Core follows each of our writes and fsyncs, and does whatever we left.  So
 * where stock would succeed, we must step aside rather than fail.  Code that
 * runs in a checkpoint, in one of core's flushes or in an eviction therefore
 * raises no error for what it cannot get.  It uses memory that was set aside
 * at start-up or comes from here, and opens files with BasicOpenFile().  The
 * one exception is the write itself; see abort_writes() in write/writer.c.
 *
 * The first shortage is remembered, for the row of the work that met it.
 */
#include "postgres.h"

#include "base/shortage.h"
#include "utils/memutils.h"

/* Several times what a reader of WAL takes for its longest usual record. */
#define ROOM_BYTES (2 * 1024 * 1024)

static const char *noted;

void
shortage_note_errno(int error)
{
	if (noted == NULL && error == ENOMEM)
		noted = "The extension could not get memory, and left the rest to core.";
	else if (noted == NULL && (error == EMFILE || error == ENFILE))
		noted = "The extension could not open a file, and left it to core.";
}

void *
shortage_alloc(Size size)
{
	void	   *memory = palloc_extended(size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);

	if (memory == NULL)
		shortage_note_errno(ENOMEM);
	return memory;
}

bool
shortage_has_room(void)
{
	void	   *room = palloc_extended(ROOM_BYTES, MCXT_ALLOC_NO_OOM);

	if (room != NULL)
		pfree(room);
	return room != NULL;
}

const char *
shortage_take(void)
{
	const char *sentence = noted;

	noted = NULL;
	return sentence;
}

void
shortage_restore(const char *sentence)
{
	noted = sentence;
}
