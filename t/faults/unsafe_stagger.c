/*
 * unsafe_stagger.c
 *	  Preloaded first, gives a server the names of release 1.0's core-stagger.patch.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

const int	bulk_io_stagger_api_version = 1;
void	   *bulk_io_stagger_hook;
char		StaggerRaise;
char		StaggerSlotOf;
