/*
 * stagger.h
 *	  Whether a checkpoint is staggered, and in which groups.
 */
#ifndef BULK_IO_STAGGER_H
#define BULK_IO_STAGGER_H

/* A run of slots, and the part of the checkpoint's schedule that is theirs. */
typedef struct StaggerGroup
{
	int			next_slot;		/* the first that is not yet raised */
	uint64		slots;
	double		from;
	double		to;
} StaggerGroup;

/* For bulk_io_stagger_hook. */
extern bool stagger_decide(int flags, const char *obstacle);

/*
 * Why the running checkpoint is not staggered, as a sentence; NULL if it is.
 */
extern const char *stagger_objection(void);

/*
 * Raise the group after this one, which is all zeros at first, and have core
 * mark its buffers.  In a hurry, that is all remaining slots.  No write may be
 * in flight: its end would clear a mark that is newer than its copy.
 */
extern void stagger_raise_next(StaggerGroup *group, int partitions, bool hurried);

extern bool stagger_is_last(const StaggerGroup *group);

#endif							/* BULK_IO_STAGGER_H */
