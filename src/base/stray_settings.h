/*
 * stray_settings.h
 *	  Lines of the configuration that were meant for us, and set nothing.
 */
#ifndef BULK_IO_STRAY_SETTINGS_H
#define BULK_IO_STRAY_SETTINGS_H

/* Warn of each.  Allocates in the current memory context. */
extern void stray_settings_report(void);

#endif							/* BULK_IO_STRAY_SETTINGS_H */
