/*
 * work.h
 *	  Telling bulk work from the clients' work.
 */
#ifndef BULK_IO_WORK_H
#define BULK_IO_WORK_H

#include "tcop/utility.h"

extern void work_install_hooks(void);

/* For the utility hook: call run(), which is bulk work if the command is of such a kind. */
extern void work_run_command(const Node *command, ProcessUtilityContext context, void (*run) (void *call), void *call);

#endif							/* BULK_IO_WORK_H */
