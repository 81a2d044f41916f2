/*
 * vacuum.h
 *	  How urgent vacuum is, and how it naps.
 */
#ifndef BULK_IO_VACUUM_H
#define BULK_IO_VACUUM_H

typedef struct TupleCounts
{
	double		live;
	double		dead;
} TupleCounts;

/* Is this process an autovacuum to prevent wraparound, or is one due anywhere? */
extern bool vacuum_must_prevent_wraparound(void);

/* Would a table that needs autovacuum now have to wait for a worker? */
extern bool vacuum_workers_are_all_busy(void);

/* The cost delay that this process is under; 0 for none. */
extern double vacuum_nap_time(void);

/* In a nap: how long it is to last, at most.  A signal handler may call these two. */
extern double vacuum_this_nap_time(void);

/* As core's statistics have them; zeroes if they have none.  Not at a safe point. */
extern TupleCounts vacuum_count_tuples(Oid database, Oid relation);

#endif							/* BULK_IO_VACUUM_H */
