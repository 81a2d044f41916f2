/*
 * flusher.h
 *	  When the kernel writes its cache back by itself.
 */
#ifndef BULK_IO_FLUSHER_H
#define BULK_IO_FLUSHER_H

/* The kernel's default age for writeback. */
#define USUAL_EXPIRY_MS 30000.0

typedef struct Flusher
{
	double		expiry;			/* all of a file goes so long after it was
								 * first dirtied */
	double		threshold;		/* with more dirty blocks, age is ignored */
} Flusher;

/*
 * The rules for this process, from the /proc and /sys under "root", which is
 * empty for the real ones.  What cannot be read is the usual age, or INFINITY.
 */
extern Flusher flusher_read(const char *root);

#endif							/* BULK_IO_FLUSHER_H */
