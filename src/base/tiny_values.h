/*
 * tiny_values.h
 *	  Values so small that core rounds them to 0, which means no limit.
 */
#ifndef BULK_IO_TINY_VALUES_H
#define BULK_IO_TINY_VALUES_H

/* Refuse them in SET, and in the commands that store a setting. */
extern void tiny_values_install_hook(void);

/* Warn of those in the configuration files. */
extern void tiny_values_report(void);

#endif							/* BULK_IO_TINY_VALUES_H */
