/*
 * confine.c
 *	  Preloaded into a process, to put it and its descendants under a real
 *	  seccomp filter.  Link it with libseccomp.
 *
 * $BULK_IO_FILTER is "VERDICT only CALL..." or "VERDICT except CALL...".  The
 * verdict is kill, ENOSYS or EPERM, and falls on only those calls or on all
 * others.
 */
#include <errno.h>
#include <seccomp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* libseccomp knows the name only from 2.5.5 on. */
#define CACHESTAT 451

static uint32_t
action_of(const char *verdict)
{
	if (strcmp(verdict, "kill") == 0)
		return SCMP_ACT_KILL_PROCESS;
	return SCMP_ACT_ERRNO(strcmp(verdict, "EPERM") == 0 ? EPERM : ENOSYS);
}

__attribute__((constructor))
static void
confine(void)
{
	char	   *words = getenv("BULK_IO_FILTER");
	char	   *rest;
	uint32_t	action;
	bool		is_only;
	scmp_filter_ctx filter;

	if (words == NULL)
		return;
	rest = words = strdup(words);
	action = action_of(strsep(&rest, " "));
	is_only = strcmp(strsep(&rest, " "), "only") == 0;

	filter = seccomp_init(is_only ? SCMP_ACT_ALLOW : action);
	while (rest != NULL)
	{
		const char *name = strsep(&rest, " ");
		int			call = strcmp(name, "cachestat") == 0 ? CACHESTAT : seccomp_syscall_resolve_name(name);

		if (seccomp_rule_add(filter, is_only ? action : SCMP_ACT_ALLOW, call, 0) != 0)
			abort();
	}

	/* The descendants inherit the filter, and need not add it again. */
	if (seccomp_load(filter) != 0 || unsetenv("BULK_IO_FILTER") != 0)
		abort();
	seccomp_release(filter);
	free(words);
}
