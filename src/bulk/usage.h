/*
 * usage.h
 *	  The I/O that this process has caused.
 */
#ifndef BULK_IO_USAGE_H
#define BULK_IO_USAGE_H

#include "stats/progress.h"

/* Since the last call.  This makes a system call or several, and raises no error. */
extern Usage usage_take(void);

#endif							/* BULK_IO_USAGE_H */
