/*
 * rest.h
 *	  Making bulk work wait for the clients.
 */
#ifndef BULK_IO_REST_H
#define BULK_IO_REST_H

#include "stats/progress.h"

/*
 * In a visit: charge the work for what it has used since the last, and sleep
 * for as long as the governor asks and is safe.  This fills in the work's
 * waits, shows it, and asks for the next visit if that is to come soon.
 */
extern void rest_take(Work *work, Usage usage);

/* In any visit: make up for the naps that signals have cut short. */
extern void rest_repeat_naps(void);

#endif							/* BULK_IO_REST_H */
