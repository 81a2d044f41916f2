/*
 * no_watches.c
 *	  Preloaded after shim.c, to give it the kinds of call inotify_init1 and
 *	  inotify_add_watch.  The library's trials at start-up are left alone.
 */
#include <stdbool.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

extern bool shim_fails(const char *kind, int fd);

int
inotify_init1(int flags)
{
	return flags >= 0 && shim_fails("inotify_init1", -1) ? -1 : (int) syscall(SYS_inotify_init1, flags);
}

int
inotify_add_watch(int fd, const char *name, uint32_t mask)
{
	return fd >= 0 && shim_fails("inotify_add_watch", -1) ? -1 : (int) syscall(SYS_inotify_add_watch, fd, name, mask);
}
