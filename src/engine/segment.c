/*
 * segment.c
 *	  A descriptor for the file that a sync request names.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/shortage.h"
#include "engine/segment.h"
#include "server/files.h"
#include "storage/fd.h"

FileTag
segment_tag(RelFileLocator locator, ForkNumber fork, BlockNumber block)
{
	FileTag		tag;

	/* The tag is hashed whole, padding included. */
	memset(&tag, 0, sizeof(tag));
	tag.handler = SYNC_HANDLER_MD;
	tag.rlocator = locator;
	tag.forknum = (int16) fork;
	tag.segno = block / RELSEG_SIZE;
	return tag;
}

SegmentPath
segment_path(const FileTag *tag)
{
	RelPathStr	fork = relation_path(tag->rlocator, tag->forknum);
	SegmentPath path;

	if (tag->segno == 0)
		strlcpy(path.str, fork.str, sizeof(path.str));
	else
		snprintf(path.str, sizeof(path.str), "%s." UINT64_FORMAT, fork.str, (uint64) tag->segno);
	return path;
}

int64
segment_count_blocks(RelFileLocator locator)
{
	FileTag		tag = segment_tag(locator, MAIN_FORKNUM, 0);
	int64		blocks = 0;
	struct stat status;

	while (blocks == (int64) tag.segno * RELSEG_SIZE && fstatat(AT_FDCWD, segment_path(&tag).str, &status, AT_STATX_DONT_SYNC) == 0)
	{
		blocks += status.st_size / BLCKSZ;
		tag.segno++;
	}
	return blocks;
}

/*
 * As in mdsyncfiletag(), prefer a descriptor that is open already: it reports
 * errors that another process has seen since, and a new one would not.
 *
 * OpenTransientFile() would raise an error when fd.c's table is full.  Ours is
 * one of the few descriptors that fd.c leaves for short uses.
 */
bool
segment_open(Segment *segment, const FileTag *tag, int access)
{
	uint32		offset;

	segment->tag = tag;
	segment->access = access;
	segment->is_transient = (access & O_DIRECT) || !files_has_open(tag);
	if (segment->is_transient)
	{
		segment->path = segment_path(tag);
		segment->fd = BasicOpenFile(segment->path.str, access | PG_BINARY | O_CLOEXEC);
	}
	else
		segment->fd = files_descriptor(tag->rlocator, tag->forknum, tag->segno * RELSEG_SIZE, &offset);
	if (segment->fd < 0)
		shortage_note_errno(errno);
	return segment->fd >= 0;
}

int
segment_close(const Segment *segment)
{
	return segment->is_transient && close(segment->fd) != 0 ? errno : 0;
}
