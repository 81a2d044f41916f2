/*
 * checkpoint_delay.h
 *	  Keeping checkpoints from completing, and holding up nobody else.
 */
#ifndef BULK_IO_CHECKPOINT_DELAY_H
#define BULK_IO_CHECKPOINT_DELAY_H

/* False for as long as a restartpoint may be running, as those ignore it. */
extern bool checkpoint_delay_is_heeded(void);

/*
 * No checkpoint that syncs a file after the first call completes before the
 * second.  For sessions and workers, in a transaction or not.  The first may
 * sleep briefly.  The caller must make the second call after an error, too.
 */
extern void checkpoint_delay_begin(void);
extern void checkpoint_delay_end(void);

#endif							/* BULK_IO_CHECKPOINT_DELAY_H */
