/*
 * core_log.h
 *	  Learning from core's log lines: the extension's one log hook.
 */
#ifndef BULK_IO_CORE_LOG_H
#define BULK_IO_CORE_LOG_H

/*
 * Call once every library has set its hooks, so that ours runs first, and theirs
 * see a completed line.  Without the core patch, the tracker is then told of
 * each checkpoint's start, completion and failure.
 */
extern void core_log_install_hook(void);

#endif							/* BULK_IO_CORE_LOG_H */
