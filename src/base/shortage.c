/*
 * shortage.c
 *	  Going on without memory or descriptors that only the extension needs.
 *
 * Core follows each of our writes and fsyncs, and does whatever we left.  So
 * where stock would succeed, we must step aside rather than fail.  Core's
 * allocators raise errors from deep inside, which leaves catching those as the
 * one way that covers them all.  Nothing here allocates.
 */
#include "postgres.h"

#include "base/shortage.h"
#include "miscadmin.h"
#include "storage/lwlock.h"
#include "utils/resowner.h"

#define NO_MEMORY "The extension could not get memory, and left the rest to core."
#define NO_DESCRIPTOR "The extension could not open a file, and left it to core."

#define ROOM_BYTES (2 * 1024 * 1024)

static const char *noted;

static void
note(const char *sentence)
{
	if (noted == NULL)
		noted = sentence;
}

bool
shortage_attempt(void (*step) (void *arg), void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	uint32		holdoff = InterruptHoldoffCount;
	uint32		cancel_holdoff = QueryCancelHoldoffCount;
	bool		exits = ExitOnAnyError;
	volatile bool succeeded = true;

	/*
	 * In the shutdown checkpoint, core would make the error FATAL before we
	 * saw it.
	 */
	ExitOnAnyError = false;
	PG_TRY();
	{
		step(arg);
	}
	PG_CATCH();
	{
		int			code = geterrcode();

		/* The last is for core's fixed number of custom wait events. */
		if (code != ERRCODE_OUT_OF_MEMORY && code != ERRCODE_INSUFFICIENT_RESOURCES && code != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		{
			/* With no handler left, it becomes FATAL after all. */
			ExitOnAnyError = exits;
			if (exits)
				PG_exception_stack = NULL;
			PG_RE_THROW();
		}

		MemoryContextSwitchTo(memory);
		CurrentResourceOwner = owner;
		FlushErrorState();

		/*
		 * Each LWLock holds interrupts off, so with none held there were
		 * none.
		 */
		if (holdoff == 0)
			LWLockReleaseAll();
		InterruptHoldoffCount = holdoff;
		QueryCancelHoldoffCount = cancel_holdoff;

		note(code == ERRCODE_INSUFFICIENT_RESOURCES ? NO_DESCRIPTOR : NO_MEMORY);
		succeeded = false;
	}
	PG_END_TRY();
	ExitOnAnyError = exits;
	return succeeded;
}

bool
shortage_has_room(void)
{
	void	   *room = palloc_extended(ROOM_BYTES, MCXT_ALLOC_NO_OOM);

	if (room != NULL)
		pfree(room);
	return room != NULL;
}

void
shortage_note_errno(int error)
{
	if (error == EMFILE || error == ENFILE || error == ENOMEM)
		note(error == ENOMEM ? NO_MEMORY : NO_DESCRIPTOR);
}

const char *
shortage_take(void)
{
	const char *sentence = noted;

	noted = NULL;
	return sentence;
}

int
errcode_for_lost_write(void)
{
	return errcode(errno == ENOSPC ? ERRCODE_DISK_FULL : ERRCODE_IO_ERROR);
}
