/*
 * system_calls.h
 *	  Finding out, without risk, whether the host allows a system call.
 */
#ifndef BULK_IO_SYSTEM_CALLS_H
#define BULK_IO_SYSTEM_CALLS_H

/*
 * Every system call that stock PostgreSQL does not make must pass this before
 * its first use.  Call it from _PG_init().
 *
 * "attempt" makes the call in a child process, and returns its errno.  Give it
 * arguments that a kernel with the call rejects as "expected", so that it has
 * no effect.  Returns NULL if the call may be used, and otherwise a sentence
 * on why not, which is never freed.
 */
extern const char *system_call_problem(const char *name, int (*attempt) (void), int expected);

#endif							/* BULK_IO_SYSTEM_CALLS_H */
