/*
 * system_calls.c
 *	  Finding out, without risk, whether the host allows a system call.
 *
 * A seccomp filter may answer a call that it does not know with SIGSYS, which
 * in a process of the server is a crash.  Filters are inherited and cannot be
 * lifted, so one trial in a child of the postmaster holds until that exits.
 */
#include "postgres.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system_calls.h"
#include "utils/memutils.h"

/* Returns the child's wait status, or -1 with errno set. */
static int
run_in_child(int (*attempt) (void))
{
	pid_t		child = fork();
	int			status = -1;

	if (child == 0)
	{
		/* Its death is an answer, and should leave no core dump. */
		(void) prctl(PR_SET_DUMPABLE, 0);
		_exit(attempt());
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status;
}

const char *
system_call_problem(const char *name, int (*attempt) (void), int expected)
{
	int			status = run_in_child(attempt);
	char		sentence[128];

	if (status == -1)
		snprintf(sentence, sizeof(sentence), "%s could not be tried: %m.", name);
	else if (!WIFEXITED(status))
		snprintf(sentence, sizeof(sentence), "A system call filter forbids %s.", name);
	else if (WEXITSTATUS(status) != expected)
		snprintf(sentence, sizeof(sentence), "The host refuses %s: %s.", name, strerror(WEXITSTATUS(status)));
	else
		return NULL;
	return MemoryContextStrdup(TopMemoryContext, sentence);
}
