/*
 * state.h
 *	  How each limit stands, and what it has cost, for every process to see.
 */
#ifndef BULK_IO_DEADLINE_STATE_H
#define BULK_IO_DEADLINE_STATE_H

typedef enum Deadline
{
	DEADLINE_SHUTDOWN,
	DEADLINE_RECOVERY,
	DEADLINES,
} Deadline;

/* All zeroes while the limit is not set, or nobody keeps it. */
typedef struct DeadlineState
{
	double		estimate;
	double		finish_by;		/* as rules_finish_by() says */
	char		obstacle[256];	/* why the estimate would be over the limit */
} DeadlineState;

/* What a limit has caused: alarms, buffers written and checkpoints. */
typedef struct Price
{
	int64		alarms;
	int64		buffers;
	int64		checkpoints;
} Price;

/* The setting's name, and this process's value of it; 0 is no limit. */
extern const char *deadline_setting(Deadline deadline);
extern int	deadline_limit(Deadline deadline);
extern bool deadline_is_set(void);

/*
 * Note, or ask, whether the keeper has ever requested a checkpoint with
 * CHECKPOINT_FORCE.  Until it has, such a request can only be a
 * promotion's.
 */
extern void deadline_note_force(void);
extern bool deadline_has_forced(void);

extern void deadline_post(Deadline deadline, const DeadlineState *state);
extern DeadlineState deadline_state(Deadline deadline);

/*
 * Why a limit that is set is not being kept, in the current memory context; or
 * NULL.  It is not kept while there is no worker, or the estimate is over it.
 * The second form judges a state that the caller has read.
 */
extern const char *deadline_problem(Deadline deadline);
extern const char *deadline_problem_in(Deadline deadline, const DeadlineState *state);

extern void deadline_count_alarm(Deadline deadline);
extern void deadline_charge(Deadline deadline, int64 buffers, int checkpoints);
extern Price deadline_price(Deadline deadline);
extern void deadline_reset_prices(void);

#endif							/* BULK_IO_DEADLINE_STATE_H */
