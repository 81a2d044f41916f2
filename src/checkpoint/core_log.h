/*
 * core_log.h
 *	  Reading and completing an unpatched server's log lines on checkpoints.
 */
#ifndef BULK_IO_CORE_LOG_H
#define BULK_IO_CORE_LOG_H

/*
 * Call while the library is preloaded.  The tracker is then told of each start,
 * completion and failure.
 */
extern void core_log_install_hook(void);

#endif							/* BULK_IO_CORE_LOG_H */
