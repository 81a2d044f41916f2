/*
 * saved_file.h
 *	  Files in pg_stat that carry statistics over a clean restart.  Trouble with them is logged, never raised.
 *
 * Each begins with a magic number and a version, and ends with a CRC-32C of
 * all the rest.  "name" is the path within the data directory.
 */
#ifndef BULK_IO_SAVED_FILE_H
#define BULK_IO_SAVED_FILE_H

#include "port/pg_crc32c.h"

/* Far more than any of them needs. */
#define MAX_FILE_SIZE ((off_t) 64 * 1024 * 1024)

#define TEMPORARY_SUFFIX ".tmp"
#define REJECTED_SUFFIX ".rejected"

/* Read up to MAX_FILE_SIZE into allocated memory.  Returns NULL, with errno set, on failure. */
extern char *saved_file_read(const char *name, size_t *size);

/*
 * The same for a file that is to be used.  "objection_to" says what is wrong
 * with its contents, or returns NULL.  A file that is unsound or unreadable
 * gets a warning, and is renamed out of the way.  Returns NULL then, and if
 * there is no file.
 */
extern char *saved_file_load(const char *name, size_t *size, const char *(*objection_to) (const char *image, size_t size));

/* The image must have room for a checksum. */
extern bool saved_file_has_checksum(const char *image, size_t size);

/* Fill in the checksum, and replace the file in one step, or not at all. */
extern void saved_file_store(const char *name, char *image, size_t size);

extern void saved_file_remove(const char *name);

#endif							/* BULK_IO_SAVED_FILE_H */
