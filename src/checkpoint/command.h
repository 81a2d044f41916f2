/*
 * command.h
 *	  The CHECKPOINT command, and the extension's one utility hook.
 */
#ifndef BULK_IO_COMMAND_H
#define BULK_IO_COMMAND_H

extern void command_install_hook(void);

#endif							/* BULK_IO_COMMAND_H */
