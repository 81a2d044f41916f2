/*
 * core.c
 *	  What the patches add to the server, looked up at run time.
 *
 * One binary must load into a server with or without the patches, so it finds
 * their symbols with dlsym().  Each patch exports a version number, which must
 * equal the one that core.h mirrors.  The hooks of core-hook.patch are used
 * all together or not at all: if one is missing, or another library has set
 * one, we work as on an unpatched server and keep a sentence that says why.
 * core-stagger.patch is judged separately, but is of no use without the other.
 */
#include "postgres.h"

#include <dlfcn.h>

#include "base/core.h"

#if __has_include("storage/bulk_io.h")
#include "storage/bulk_io.h"
#endif
#if __has_include("access/xlogstagger.h")
#include "access/xlogstagger.h"
#endif

/* Where a patch's header is at hand, let the compiler check our mirror. */
#if defined(BULK_IO_API_VERSION) && BULK_IO_API_VERSION == CORE_API_VERSION
#define CHECK_TYPE(field, symbol) AssertVariableIsOfTypeMacro(core.field, typeof(&(symbol)))
#else
#define CHECK_TYPE(field, symbol) ((void) 0)
#endif

#if defined(BULK_IO_STAGGER_API_VERSION) && BULK_IO_STAGGER_API_VERSION == CORE_STAGGER_API_VERSION
#define CHECK_STAGGER_TYPE(field, symbol) AssertVariableIsOfTypeMacro(core.field, typeof(&(symbol)))
#else
#define CHECK_STAGGER_TYPE(field, symbol) ((void) 0)
#endif

#define FIND(field, symbol) ((core.field = dlsym(RTLD_DEFAULT, #symbol)) != NULL)
#define LOOK_UP(field, symbol) (CHECK_TYPE(field, symbol), FIND(field, symbol))
#define LOOK_UP_STAGGER(field, symbol) (CHECK_STAGGER_TYPE(field, symbol), FIND(field, symbol))

CoreApi		core;

static char problem[128] = "The library is not in \"shared_preload_libraries\".";
static const char *stagger_problem;

static bool
look_up_all(void)
{
	return LOOK_UP(write_hook, bulk_io_hook) &&
		LOOK_UP(request_hook, bulk_io_request_hook) &&
		LOOK_UP(sync_hook, bulk_io_sync_hook) &&
		LOOK_UP(synced_hook, bulk_io_synced_hook) &&
		LOOK_UP(done_hook, bulk_io_done_hook) &&
		LOOK_UP(victim_hook, bulk_io_victim_hook) &&
		LOOK_UP(read_hook, bulk_io_read_hook) &&
		LOOK_UP(checkpoint_is_ahead, CheckpointIsAhead) &&
		LOOK_UP(checkpoint_process_interrupts, CheckpointDoChores);
}

static const char *
connect_stagger(void)
{
	const int  *version = dlsym(RTLD_DEFAULT, "bulk_io_stagger_api_version");

	if (version == NULL)
		return "The server was built without core-stagger.patch.";
	if (*version != CORE_STAGGER_API_VERSION ||
		!LOOK_UP_STAGGER(stagger_hook, bulk_io_stagger_hook) ||
		!LOOK_UP_STAGGER(stagger_raise, StaggerRaise) ||
		!LOOK_UP_STAGGER(stagger_slot_of, StaggerSlotOf))
		return "The server has another version of core-stagger.patch than this library needs.";

	/* Release 1.0's patch has the same version, but lacks this safeguard. */
	if (dlsym(RTLD_DEFAULT, "StaggerCheckRewind") == NULL)
		return "The server has the core-stagger.patch of release 1.0, which can lead to wrong data, and must be rebuilt.";
	return *core.stagger_hook ? "Another library has taken bulk_io_stagger_hook." : NULL;
}

bool
core_connect(void)
{
	const int  *version = dlsym(RTLD_DEFAULT, "bulk_io_api_version");

	if (version == NULL)
		strlcpy(problem, "The server was built without core-hook.patch.", sizeof(problem));
	else if (*version != CORE_API_VERSION)
		snprintf(problem, sizeof(problem),
				 "The server has version %d of core-hook.patch, but this library needs version %d.",
				 *version, CORE_API_VERSION);
	else if (!look_up_all())
		strlcpy(problem, "The server has only part of core-hook.patch.", sizeof(problem));
	else if (*core.write_hook || *core.request_hook || *core.sync_hook || *core.synced_hook ||
			 *core.done_hook || *core.victim_hook || *core.read_hook)
		strlcpy(problem, "Another library has taken the hooks of core-hook.patch.", sizeof(problem));
	else
		problem[0] = '\0';

	stagger_problem = connect_stagger();
	return core_problem() == NULL;
}

const char *
core_problem(void)
{
	return problem[0] != '\0' ? problem : NULL;
}

bool
core_is_patched(void)
{
	return dlsym(RTLD_DEFAULT, "bulk_io_api_version") != NULL;
}

bool
core_is_stagger_patched(void)
{
	return dlsym(RTLD_DEFAULT, "bulk_io_stagger_api_version") != NULL;
}

const char *
core_stagger_problem(void)
{
	return stagger_problem != NULL ? stagger_problem : core_problem();
}
