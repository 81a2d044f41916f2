/*
 * compat.c
 *	  The few of compat.h's names that take more than a line.
 */
#include "postgres.h"

#include "server/compat.h"

#if PG_MAJORVERSION_NUM < 17
struct config_generic *
get_config_handle(const char *name)
{
#if PG_MAJORVERSION_NUM < 16
	int			count;
	struct config_generic **all = get_guc_variables(&count);

	for (int i = 0; i < count; i++)
	{
		if (pg_strcasecmp(all[i]->name, name) == 0)
			return all[i];
	}
	elog(ERROR, "unrecognized configuration parameter \"%s\"", name);
#else
	return find_option(name, false, false, ERROR);
#endif
}
#endif

#if PG_MAJORVERSION_NUM < 18
RelPathStr
relation_path(RelFileLocator locator, ForkNumber fork)
{
	char	   *allocated = relpathperm(locator, fork);
	RelPathStr	path;

	strlcpy(path.str, allocated, sizeof(path.str));
	pfree(allocated);
	return path;
}
#endif

/*
 * An extension's own kinds of resource in a resource owner, as from 17 on.
 *
 * Older servers only call back for every owner that they release.  A process
 * holds at most one resource of each of our few kinds, so an array will do.
 */

#if PG_MAJORVERSION_NUM < 17

typedef struct Resource
{
	ResourceOwner owner;		/* NULL if the place is free */
	Datum		value;
	const ResourceOwnerDesc *kind;
} Resource;

static Resource resources[8];

static void
on_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	for (size_t i = 0; i < lengthof(resources); i++)
	{
		Resource   *resource = &resources[i];

		if (resource->owner == CurrentResourceOwner && resource->kind->release_phase == phase)
		{
			resource->owner = NULL;
			resource->kind->ReleaseResource(resource->value);
		}
	}
}

static Resource *
free_place(void)
{
	for (size_t i = 0; i < lengthof(resources); i++)
	{
		if (resources[i].owner == NULL)
			return &resources[i];
	}
	elog(ERROR, "bulk_io holds too many resources");
}

void
ResourceOwnerEnlarge(ResourceOwner owner)
{
	static bool registered;

	if (!registered)
		RegisterResourceReleaseCallback(on_release, NULL);
	registered = true;
	(void) free_place();
}

void
ResourceOwnerRemember(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind)
{
	Resource	resource = {owner, value, kind};

	*free_place() = resource;
}

void
ResourceOwnerForget(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind)
{
	for (size_t i = 0; i < lengthof(resources); i++)
	{
		if (resources[i].value == value && resources[i].kind == kind)
			resources[i].owner = NULL;
	}
}

#endif
