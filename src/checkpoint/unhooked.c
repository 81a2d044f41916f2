/*
 * unhooked.c
 *	  The steps of a job that runs outside the checkpointer.
 *
 * Such a job is a background writer as far as core knows: it cleans buffers
 * and files sync requests, at any time and with no effect on the checkpoint
 * but that core finds less to do.  It must never touch a buffer's checkpoint
 * mark.
 */
#include "postgres.h"

#include "base/shortage.h"
#include "checkpoint/unhooked.h"
#include "engine/dirty_files.h"

BulkIOEntry *
unhooked_plan(Job *job, Dirt dirt)
{
	PoolScan	scan = scan_pool(dirt);
	int			planned = scan_count(&scan);

	job->record.write.buffers_planned = job->forecast.progress.buffers_total = planned;
	return shortage_alloc(mul_size(planned, sizeof(BulkIOEntry)));
}

void
unhooked_write(Job *job, Dirt dirt, BulkIOEntry *entries, double from)
{
	PoolScan	scan = scan_pool(dirt);

	if (entries == NULL)
	{
		job_give_up(job);
		return;
	}
	job_begin_writing(job, dirt);
	job_leave_time(job);
	job_write(job, &scan, entries, (int) job->record.write.buffers_planned, from, 1);
	job_end_writing(job);
	pfree(entries);
}

void
unhooked_drain(Job *job)
{
	FileList	files;

	pacer_aim_anywhere(&job->pacer);
	pacer_wait(&job->pacer);
	if (!job_may_work(job) || job->pacer.stopped || !pacer_is_binding(&job->pacer) || !enableFsync || engine_files_are_direct())
		return;

	files = dirty_files_list();
	if (files.tags == NULL)
		return;
	job_drain(job, files.tags, files.count);
	pfree(files.tags);
}
