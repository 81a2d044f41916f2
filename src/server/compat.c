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
