/*
 * resources.h
 *	  An extension's own kinds of resource in a resource owner, as from 17 on.
 */
#ifndef BULK_IO_RESOURCES_H
#define BULK_IO_RESOURCES_H

#include "utils/resowner.h"

#if PG_MAJORVERSION_NUM < 17

/*
 * Priorities have no effect before 17: within a phase, our resources are
 * released after all of core's.
 */
#define RELEASE_PRIO_FIRST 0
#define RELEASE_PRIO_LAST 0

typedef struct ResourceOwnerDesc
{
	const char *name;
	ResourceReleasePhase release_phase;
	int			release_priority;
	void		(*ReleaseResource) (Datum value);
} ResourceOwnerDesc;

extern void ResourceOwnerEnlarge(ResourceOwner owner);
extern void ResourceOwnerRemember(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind);
extern void ResourceOwnerForget(ResourceOwner owner, Datum value, const ResourceOwnerDesc *kind);
#endif

#endif							/* BULK_IO_RESOURCES_H */
