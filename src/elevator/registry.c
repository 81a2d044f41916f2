/*
 * registry.c
 *	  The known elevators, and the guard around those of other libraries.
 *
 * A plug-in may be loaded before this library, so it cannot call us.  Instead
 * it appends its elevator to a list in a rendezvous variable.  Once all
 * libraries are loaded, registry_init() takes the built-in elevators and then
 * each acceptable one from that list.  This happens in the postmaster and the
 * registry never changes again, so a pointer to an elevator is valid in every
 * process.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "elevator/registry.h"

static const BulkIOElevator *const builtins[] = {
	&fifo_elevator, &sorted_elevator, &tablespace_rr_elevator, &partitioned_elevator,
};

static List *elevators;

/* Why this elevator cannot be accepted, or NULL. */
static const char *
objection_to(const BulkIOElevator *elevator)
{
	const char *name = elevator->name;

	if (elevator->api_version != BULK_IO_ELEVATOR_API_VERSION)
		return "It was built for another version of the elevator API.";
	if (name == NULL || name[0] == '\0' || strlen(name) >= NAMEDATALEN ||
		name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
		return "A name consists of 1 to 63 lower-case letters, digits and underscores.";
	if (registry_find(name) != NULL || strcmp(name, ELEVATOR_OFF) == 0)
		return "The name is taken.";
	if (elevator->order == NULL)
		return "It has no ordering function.";
	return NULL;
}

void
registry_init(void)
{
	List	   *offered = *find_rendezvous_variable(BULK_IO_ELEVATOR_LIST);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	ListCell   *cell;

	for (size_t i = 0; i < lengthof(builtins); i++)
		elevators = lappend(elevators, unconstify(BulkIOElevator *, builtins[i]));

	foreach(cell, offered)
	{
		BulkIOElevator *elevator = lfirst(cell);
		const char *objection = objection_to(elevator);

		if (objection == NULL)
			elevators = lappend(elevators, elevator);
		else
			ereport(WARNING,
					errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("ignoring elevator \"%s\"", elevator->name ? elevator->name : ""),
					errdetail_internal("%s", objection));
	}
	MemoryContextSwitchTo(caller);
}

const List *
registry_list(void)
{
	return elevators;
}

const BulkIOElevator *
registry_find(const char *name)
{
	ListCell   *cell;

	foreach(cell, elevators)
	{
		const BulkIOElevator *elevator = lfirst(cell);

		if (pg_strcasecmp(elevator->name, name) == 0)
			return elevator;
	}
	return NULL;
}

bool
elevator_is_builtin(const BulkIOElevator *elevator)
{
	for (size_t i = 0; i < lengthof(builtins); i++)
	{
		if (elevator == builtins[i])
			return true;
	}
	return false;
}

/*
 * Running an elevator, without trusting one from another library.
 *
 * Built-in elevators are simply called.  A plug-in runs with interrupts held
 * off and its errors caught, and a digest of the entries, taken before and
 * after, shows whether it has done anything but reorder them.  If it fails in
 * either way we only warn, so that the caller can collect the entries again
 * and use another elevator.  This guards against mistakes that a plug-in
 * survives, not against one that crashes or never returns.
 */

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
