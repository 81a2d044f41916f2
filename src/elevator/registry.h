/*
 * registry.h
 *	  The known elevators, and the guard around those of other libraries.
 */
#ifndef BULK_IO_REGISTRY_H
#define BULK_IO_REGISTRY_H

#include "elevator/builtin.h"

#define DEFAULT_ELEVATOR (&tablespace_rr_elevator)
#define ELEVATOR_OFF "off"

/* Call once, after every library has been preloaded. */
extern void registry_init(void);

extern const List *registry_list(void);

/* NULL if there is none of that name.  Ignores letter case. */
extern const BulkIOElevator *registry_find(const char *name);

extern bool elevator_is_builtin(const BulkIOElevator *elevator);

/*
 * Order the entries, guarding against a plug-in's mistakes.  False means that a plug-in
 * has failed: a warning has been raised, and the entries must be collected
 * again.
 */
extern bool elevator_order(const BulkIOElevator *elevator, BulkIOEntry *entries,
						   size_t count, BulkIOOrderOptions options);

#endif							/* BULK_IO_REGISTRY_H */
