/*
 * shortage.h
 *	  Going on without memory or descriptors that only the extension needs.
 */
#ifndef BULK_IO_SHORTAGE_H
#define BULK_IO_SHORTAGE_H

/* As palloc(), but it notes a shortage and returns NULL instead of failing. */
extern void *shortage_alloc(Size size);

/*
 * Could this process get a few more megabytes just now?  Ask before optional
 * work in a part of core that allocates less, and would raise an error.
 */
extern bool shortage_has_room(void);

/* For a call that has failed with this errno, and raised no error. */
extern void shortage_note_errno(int error);

/* A sentence on the first shortage since the last call, or NULL. */
extern const char *shortage_take(void);

/* Put back what shortage_take() gave, and forget any shortage since. */
extern void shortage_restore(const char *sentence);

#endif							/* BULK_IO_SHORTAGE_H */
