/*
 * deadline_view.c
 *	  The SQL function for the limits on shutdown and recovery.
 */
#include "postgres.h"

#include "deadline/state.h"
#include "sql/rows.h"
#include "stats/records.h"

PG_FUNCTION_INFO_V1(bulk_io_deadlines);

Datum
bulk_io_deadlines(PG_FUNCTION_ARGS)
{
	Rows		rows = rows_begin(fcinfo);

	require_preload();
	for (Deadline deadline = 0; deadline < DEADLINES; deadline++)
	{
		bool		is_set = deadline_limit(deadline) > 0;
		DeadlineState	state = deadline_state(deadline);
		const char *problem = is_set ? deadline_problem_in(deadline, &state) : NULL;
		Price		price = deadline_price(deadline);

		put_text(&rows, deadline_setting(deadline));
		put_double(&rows, is_set ? deadline_limit(deadline) : NOT_OBSERVED);
		put_double(&rows, is_set && state.estimate > 0 ? state.estimate : NOT_OBSERVED);
		put_bool(&rows, problem != NULL);
		put_text(&rows, problem);
		put_bigint(&rows, price.alarms);
		put_bigint(&rows, price.buffers);
		put_bigint(&rows, price.checkpoints);
		rows_emit(&rows);
	}
	PG_RETURN_VOID();
}
