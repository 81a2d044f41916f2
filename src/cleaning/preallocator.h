/*
 * preallocator.h
 *	  The worker's tasks that make WAL files before they are needed.
 */
#ifndef BULK_IO_PREALLOCATOR_H
#define BULK_IO_PREALLOCATOR_H

/*
 * Sentences for bulk_io_status().  The first says why no files are to be made,
 * and the second what has gone wrong with the last; either may be NULL.
 */
extern const char *preallocator_objection(void);
extern const char *preallocator_problem(void);

/* Since the server started. */
extern int64 preallocator_files_made(void);

/* For bulk work that has written WAL: should it wait for the next file? */
extern bool preallocator_is_behind(void);

#endif							/* BULK_IO_PREALLOCATOR_H */
