/*
 * files.c
 *	  What the storage manager offers for relations' files.
 */
#include "postgres.h"

#include "server/files.h"
#include "storage/md.h"

/* md.c resumes a short write, and fsyncs by itself if the queue is full. */
void
files_write(RelFileLocator locator, ForkNumber fork, BlockNumber first, void **pages, int count)
{
	const bool	skip_fsync = false;
	SMgrRelation relation = smgropen(locator, INVALID_PROC_NUMBER);

	/* A barrier would close the segment under md.c, and only 18 sees to that. */
	HOLD_INTERRUPTS();
	for (int i = 0; i < count; i += BLOCKS_PER_CALL)
	{
#if PG_MAJORVERSION_NUM >= 17
		smgrwritev(relation, fork, first + i, (const void **) pages + i, Min(count - i, BLOCKS_PER_CALL), skip_fsync);
#else
		smgrwrite(relation, fork, first + i, pages[i], skip_fsync);
#endif
	}
	RESUME_INTERRUPTS();
}

bool
files_has_open(const FileTag *tag)
{
	return FILES_LEND_DESCRIPTORS &&
		tag->segno < (uint64) smgropen(tag->rlocator, INVALID_PROC_NUMBER)->md_num_open_segs[tag->forknum];
}

int
files_descriptor(RelFileLocator locator, ForkNumber fork, BlockNumber block, uint32 *offset)
{
#if FILES_LEND_DESCRIPTORS
	return mdfd(smgropen(locator, INVALID_PROC_NUMBER), fork, block, offset);
#else
	return -1;
#endif
}

ReadSource
files_read_source(const ReadBuffersOperation *operation)
{
#if PG_MAJORVERSION_NUM >= 18
	ReadSource	source = {operation->smgr, operation->forknum, operation->strategy != NULL, !(operation->flags & READ_BUFFERS_SYNCHRONOUSLY)};

	return source;
#else
	elog(ERROR, "core-hook.patch is for PostgreSQL 18");
#endif
}
