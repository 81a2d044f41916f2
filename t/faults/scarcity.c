/*
 * scarcity.c
 *	  Preloaded after shim.c, to deny the extension memory and descriptors.
 *
 * It adds two kinds of call to the shim's: malloc and open.  A call counts only if
 * the extension is behind it, since stock fails too when core is denied its own.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FRAMES 64

extern bool shim_has_rule(const char *kind);
extern bool shim_fails(const char *kind, int fd);

/* The server's, so absent in pg_ctl. */
extern volatile unsigned CritSectionCount __attribute__((weak));

/* The extension passes commands on to core, and processes the checkpointer's interrupts for it. */
static bool
is_cores_own(const char *function)
{
	return function != NULL && (strcmp(function, "standard_ProcessUtility") == 0 || strcmp(function, "CheckpointDoChores") == 0);
}

/* A visit comes at any time, and what it reads in /proc is no part of the work that it interrupts. */
static bool
is_safe_point(const char *function)
{
	return function != NULL && strstr(function, "ParallelMessages") != NULL;
}

static bool
is_for_extension(void)
{
	void	   *frames[MAX_FRAMES];
	int			count = backtrace(frames, MAX_FRAMES);
	bool		found = false;
	Dl_info		place;

	for (int i = 0; i < count && dladdr(frames[i], &place) != 0 && !is_cores_own(place.dli_sname); i++)
	{
		if (is_safe_point(place.dli_sname))
			return false;
		found |= strstr(place.dli_fname, "/bulk_io_elevator.so") != NULL;
	}
	return found;
}

static bool
is_denied(const char *kind)
{
	static bool is_deciding;
	bool		denied;

	if (is_deciding || &CritSectionCount == NULL || CritSectionCount > 0)
		return false;
	is_deciding = true;
	denied = shim_has_rule(kind) && is_for_extension() && shim_fails(kind, -1);
	is_deciding = false;
	return denied;
}

void *
malloc(size_t size)
{
	static void *(*next) (size_t);

	if (next == NULL)
		next = dlsym(RTLD_NEXT, "malloc");
	return is_denied("malloc") ? NULL : next(size);
}

int
open(const char *file, int oflag,...)
{
	va_list		arguments;
	mode_t		mode;

	va_start(arguments, oflag);
	mode = oflag & O_CREAT ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);
	return is_denied("open") ? -1 : openat(AT_FDCWD, file, oflag, mode);
}
