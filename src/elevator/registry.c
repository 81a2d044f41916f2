/*
 * registry.c
 *	  The known elevators.
 *
 * A plug-in may be loaded before this library, so it cannot call us.  Instead
 * it appends its elevator to a list in a rendezvous variable.  Once all
 * libraries are loaded, registry_init() takes the built-in elevators and then
 * each acceptable one from that list.  This happens in the postmaster and the
 * registry never changes again, so a pointer to an elevator is valid in every
 * process.
 */
#include "postgres.h"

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
