/*
 * version.h
 *	  The library's version, and whether a database's SQL objects suit it.
 *
 * The build defines BULK_IO_VERSION, from the control file.
 */
#ifndef BULK_IO_VERSION_H
#define BULK_IO_VERSION_H

/* Raise an error if this database's objects are too old for the library. */
extern void require_usable_objects(void);

#endif							/* BULK_IO_VERSION_H */
