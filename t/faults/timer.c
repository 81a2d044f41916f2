/*
 * timer.c
 *	  Starts timed checkpoints on any version, without waiting 30 seconds for each.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "fmgr.h"
#include "postmaster/bgwriter.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(time_out);

/* Start the checkpoint that checkpoint_timeout would, and do not wait for it. */
Datum
time_out(PG_FUNCTION_ARGS)
{
	RequestCheckpoint(CHECKPOINT_CAUSE_TIME);
	PG_RETURN_VOID();
}
