/*
 * segment.h
 *	  A descriptor for the file that a sync request names.
 */
#ifndef BULK_IO_SEGMENT_H
#define BULK_IO_SEGMENT_H

#include "server/compat.h"

typedef struct SegmentPath
{
	char		str[REL_PATH_STR_MAXLEN + sizeof(".18446744073709551615")];
} SegmentPath;

/* In blocks, within the file. */
typedef struct Range
{
	FileTag		tag;
	int			first;
	int			count;
} Range;

typedef struct Segment
{
	const FileTag *tag;
	SegmentPath path;			/* only if it is transient */
	int			access;
	int			fd;
	bool		is_transient;
} Segment;

/* The file that holds this block. */
extern FileTag segment_tag(RelFileLocator locator, ForkNumber fork, BlockNumber block);

extern SegmentPath segment_path(const FileTag *tag);

/* The length of a relation's main fork, or 0.  This opens no file. */
extern int64 segment_count_blocks(RelFileLocator locator);

/*
 * Get a descriptor for the file, either by borrowing the storage manager's or
 * by opening it with "access"; with O_DIRECT, always the latter.  Returns false
 * with errno set if the file cannot be opened, as when it has been dropped or
 * descriptors have run out.  Until segment_close(), the caller must keep *tag
 * valid, open no other file through fd.c, process no interrupts and raise no
 * error: no abort would close the descriptor.
 */
extern bool segment_open(Segment *segment, const FileTag *tag, int access);

/*
 * Returns 0, or an errno that must be treated as a failed fsync: on NFS it is
 * close() that may get to report a lost write.
 */
extern int	segment_close(const Segment *segment);

#endif							/* BULK_IO_SEGMENT_H */
