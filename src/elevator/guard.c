/*
 * guard.c
 *	  Running an elevator, without trusting one from another library.
 *
 * Built-in elevators are simply called.  A plug-in runs with interrupts held
 * off and its errors caught, and a digest of the entries, taken before and
 * after, shows whether it has done anything but reorder them.  If it fails in
 * either way we only warn, so that the caller can collect the entries again
 * and use another elevator.  This guards against mistakes that a plug-in
 * survives, not against one that crashes or never returns.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "elevator/registry.h"

/* A digest that ignores order and ranks. */
static uint64
fingerprint(const BulkIOEntry *entries, size_t count)
{
	uint64		sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += hash_bytes_extended((const unsigned char *) &entries[i],
								   offsetof(BulkIOEntry, rank), 0);
	return sum;
}

/* Run a plug-in; return the message of the error that it raised, or NULL. */
static char *
call_catching(const BulkIOElevator *elevator, BulkIOEntry *entries, size_t count,
			  const BulkIOOrderOptions *options)
{
	MemoryContext caller = CurrentMemoryContext;
	uint32		holdoff = InterruptHoldoffCount;
	char	   *volatile message = NULL;

	/* A cancel must not be taken for the plug-in's error, and swallowed. */
	HOLD_INTERRUPTS();
	PG_TRY();
	{
		elevator->order(entries, count, options);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		message = CopyErrorData()->message;
		if (message == NULL)
			message = pstrdup("unknown error");
		FlushErrorState();
	}
	PG_END_TRY();
	InterruptHoldoffCount = holdoff;
	MemoryContextSwitchTo(caller);

	return message;
}

bool
elevator_order(const BulkIOElevator *elevator, BulkIOEntry *entries, size_t count,
			   BulkIOOrderOptions options)
{
	uint64		before;
	const char *message;

	if (elevator_is_builtin(elevator))
	{
		elevator->order(entries, count, &options);
		return true;
	}

	before = fingerprint(entries, count);
	message = call_catching(elevator, entries, count, &options);
	if (message == NULL && fingerprint(entries, count) == before)
		return true;

	ereport(WARNING,
			errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
			errmsg("elevator \"%s\" failed: %s", elevator->name,
				   message ? message : "it dropped, repeated or changed entries"));
	return false;
}
