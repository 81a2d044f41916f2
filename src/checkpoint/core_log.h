/*
 * core_log.h
 *	  Learning of an unpatched server's checkpoints from its log lines.
 */
#ifndef BULK_IO_CORE_LOG_H
#define BULK_IO_CORE_LOG_H

/* From now on, tell the ledger of each start, completion and failure. */
extern void core_log_install_hook(void);

#endif							/* BULK_IO_CORE_LOG_H */
