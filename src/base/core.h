/*
 * core.h
 *	  What the patches add to the server, looked up at run time.
 *
 * Modules load with RTLD_NOW, so a direct reference would keep this one from
 * loading into an unpatched server, or from explaining a mismatch.
 */
#ifndef BULK_IO_CORE_H
#define BULK_IO_CORE_H

#include "server/compat.h"


/* The versions of the patches' declarations that these mirror. */
#define CORE_API_VERSION 1
#define CORE_STAGGER_API_VERSION 1

#define NOT_PRELOADED_MESSAGE "bulk_io_elevator must be loaded via \"shared_preload_libraries\""
#define NOT_PRELOADED_HINT "Add bulk_io_elevator to \"shared_preload_libraries\" and restart the server."
#define CORE_PATCH_HINT \
	"Build PostgreSQL 18 with the core-hook.patch that came with this version of bulk_io_elevator."
#define STAGGER_PATCH_HINT \
	"Build PostgreSQL 18 with the core-hook.patch and core-stagger.patch that came with this version of bulk_io_elevator."

typedef struct CoreApi
{
	bool		(**write_hook) (SMgrRelation *rels, int count, int flags);
	int			(**request_hook) (int flags);
	void		(**sync_hook) (const FileTag *tags, int64 *usecs, int count);
	void		(**synced_hook) (const FileTag *tag, const char *path, uint64 usecs);
	void		(**done_hook) (bool restartpoint);
	void		(**victim_hook) (Buffer victim, bool dirty, BufferAccessStrategy strategy, bool from_ring);
	void		(**read_hook) (const ReadBuffersOperation *operation, BlockNumber first, int count);
	bool		(*checkpoint_is_ahead) (int flags, double progress);
	bool		(*checkpoint_process_interrupts) (int flags);

	/* Only if core_stagger_problem() is NULL. */
	bool		(**stagger_hook) (int flags, const char *obstacle);
	bool		(*stagger_raise) (uint64 slots);
	int			(*stagger_slot_of) (const RelFileLocator *locator, BlockNumber block);
} CoreApi;

extern CoreApi core;

/* Fill in "core".  On false, none of it may be used. */
extern bool core_connect(void);

/* Why the hooks are not in use, as a sentence; NULL if they are. */
extern const char *core_problem(void);

/* Has the server any version of the patch, usable or not? */
extern bool core_is_patched(void);

/* As those two, for core-stagger.patch. */
extern const char *core_stagger_problem(void);
extern bool core_is_stagger_patched(void);

#endif							/* BULK_IO_CORE_H */
