/*
 * command.h
 *	  CHECKPOINT on a server without the core patch.
 */
#ifndef BULK_IO_COMMAND_H
#define BULK_IO_COMMAND_H

extern void command_install_hook(void);

#endif							/* BULK_IO_COMMAND_H */
