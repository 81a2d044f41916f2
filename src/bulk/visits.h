/*
 * visits.h
 *	  Having the processes that are busy look at what they are doing.
 */
#ifndef BULK_IO_VISITS_H
#define BULK_IO_VISITS_H

#include "stats/progress.h"

/* Call the first from _PG_init(). */
extern void visits_init(void);
extern void visits_reserve(void);

/* Call in each process that may do bulk work; as safe_point_install(). */
extern void visits_install(void (*visit) (void));

/* Why this process cannot be slowed on this host, as a lasting sentence; or NULL. */
extern const char *visits_problem(void);

/*
 * Show this process's bulk work in bulk_io_activity and to its parallel
 * workers, or with NULL withdraw it.  While any is shown, the visits go on.
 */
extern void visits_show(const Work *work);

/* In a parallel worker: its leader's bulk work, which has no pid if there is none. */
extern Work visits_leaders_work(void);

/* Has the leader had no visit for so long that this may be out of date? */
extern bool visits_miss_leader(void);

/* A parallel worker's I/O goes to its leader's account. */
extern void visits_give_leader(Usage usage);
extern Usage visits_take_from_workers(void);

/* Has this table gained many dead rows since this process began to vacuum it? */
extern bool visits_table_falls_behind(Oid relation);

#endif							/* BULK_IO_VISITS_H */
